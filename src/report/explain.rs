//! The text of `tagpin explain`: each site's outcome, and the policies, tags, gates and changes
//! that led to it.

use std::fmt::{self, Write};

use serde_yaml::Value;

use super::ending_command::EndingCommand;
use super::text::{BOLD, DIM, change, place, style};
use crate::decide::reasoning::Reasoning;
use crate::decide::signers::SignerAdvice;
use crate::decide::tags::Explanation;
use crate::decide::{Outcome, PlanEntry, Verdict};
use crate::image::{Pin, Tag};
use crate::text::{counted, one_line};

/// A setting's value is cut after this many characters.
const MAX_VALUE_CHARS: usize = 100;

/// Displays these sites with their reasoning. Sites whose explanations read the same are listed
/// together above one copy of it.
pub struct ExplainText<'a>(pub &'a [(&'a PlanEntry, &'a Reasoning)]);

/// One explanation, and the sites to which it applies.
struct SharedExplanation<'a> {
    text: String,
    entries: Vec<&'a PlanEntry>,
}

impl fmt::Display for ExplainText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut explanations: Vec<SharedExplanation> = Vec::new();
        for (entry, reasoning) in self.0 {
            let mut text = String::new();
            write_explanation(&mut text, entry, reasoning)?;
            match explanations.iter_mut().find(|shared| shared.text == text) {
                Some(shared) => shared.entries.push(entry),
                None => explanations.push(SharedExplanation {
                    text,
                    entries: vec![entry],
                }),
            }
        }
        for explanation in explanations {
            for entry in &explanation.entries {
                write_site(f, entry)?;
            }
            let mut text = explanation.text;
            if let Some(command) = EndingCommand::of_all(&explanation.entries) {
                write_section(&mut text, "next", &[command.advice()])?;
            }
            writeln!(f, "{text}")?;
        }
        Ok(())
    }
}

fn write_site(out: &mut impl Write, entry: &PlanEntry) -> fmt::Result {
    write!(
        out,
        "{BOLD}{}{BOLD:#}  {DIM}{}",
        place(entry),
        entry.site.format
    )?;
    if let Some(workload) = &entry.site.workload {
        write!(out, ", {}", one_line(workload))?;
    }
    writeln!(out, "{DIM:#}")
}

fn write_explanation(out: &mut String, entry: &PlanEntry, reasoning: &Reasoning) -> fmt::Result {
    let outcome = entry.decision.outcome;
    let colour = style(outcome);
    writeln!(
        out,
        "  {colour}{:<9}{colour:#} {}",
        outcome.word(),
        change(entry)
    )?;
    writeln!(out, "            {}", one_line(&entry.decision.reason))?;

    write_section(out, "policies", &policy_lines(entry, reasoning))?;
    if let Some(tags) = &reasoning.tags {
        write_section(out, "tags", &tag_lines(tags, entry))?;
    }
    write_section(out, "gates", &gate_lines(&reasoning.gates))?;
    if let Some(advice) = &reasoning.signer {
        write_section(out, "signer", &signer_lines(advice))?;
    }
    if let Some(comparison) = &reasoning.comparison {
        write_section(out, "changes", &comparison.lines())?;
    }
    Ok(())
}

/// Writes the lines in a column, with the title to the left of the first.
fn write_section(out: &mut String, title: &str, lines: &[String]) -> fmt::Result {
    let mut margin = title;
    for line in lines {
        writeln!(out, "  {DIM}{margin:<9}{DIM:#} {}", one_line(line))?;
        margin = "";
    }
    Ok(())
}

/// The policies that apply to the site, any way in which `run` would differ, and each setting.
fn policy_lines(entry: &PlanEntry, reasoning: &Reasoning) -> Vec<String> {
    let mut lines = Vec::new();
    if reasoning.policies.is_empty() {
        lines.push("none".into());
    } else {
        lines.push(reasoning.policies.join(", "));
    }
    if let Some(difference) = how_run_differs(entry, reasoning) {
        lines.push(difference.into());
    }
    if let Some(why) = entry.why_reviewed() {
        lines.push(format!(
            "{why}, so `run` opens a pull request for it and goes on with smaller updates"
        ));
    }
    for (key, setting) in &reasoning.settings {
        let value = shortened(&inline_yaml(&setting.value));
        let policy = &setting.policy;
        lines.push(match &setting.from {
            Some(place) => format!("{key}: {value}  (set by {policy} in {place})"),
            None => format!("{key}: {value}  (set by {policy})"),
        });
    }
    lines
}

fn how_run_differs(entry: &PlanEntry, reasoning: &Reasoning) -> Option<&'static str> {
    if entry.decision.outcome == Outcome::Skipped {
        None
    } else if !reasoning.selected {
        Some("`run` skips this site, so the above is what `pin` would do")
    } else {
        None
    }
}

/// How many tags the registry has, which are better than the site's, and why the others lost.
fn tag_lines(tags: &Explanation, entry: &PlanEntry) -> Vec<String> {
    let current = match entry.image() {
        Some(image) => image.tag_or_latest().to_string(),
        None => String::new(),
    };
    let mut lines = vec![format!("{} listed", counted(tags.listed, "tag"))];
    if tags.better.is_empty() {
        lines.push(format!("no tag is better than {current}"));
    } else {
        let better = tag_list(&tags.better);
        lines.push(format!("better than {current}, best first: {better}"));
    }
    for lost in &tags.lost {
        let mut line = format!("{}: {}", lost.reason, tag_list(&lost.examples));
        let not_shown = lost.count.saturating_sub(lost.examples.len());
        if not_shown > 0 {
            line += &format!(" and {not_shown} more");
        }
        lines.push(line);
    }
    lines
}

fn tag_list(tags: &[Tag]) -> String {
    let tags: Vec<&str> = tags.iter().map(Tag::as_str).collect();
    tags.join(", ")
}

/// Each candidate pin, followed by what each gate said of it.
fn gate_lines(verdicts: &[Verdict]) -> Vec<String> {
    let mut candidates: Vec<&Pin> = Vec::new();
    for verdict in verdicts {
        if !candidates.contains(&&verdict.pin) {
            candidates.push(&verdict.pin);
        }
    }
    let mut lines = Vec::new();
    for pin in candidates {
        lines.push(format!("{}@{}", pin.tag, pin.digest.short()));
        for verdict in verdicts.iter().filter(|verdict| verdict.pin == *pin) {
            let result = if verdict.passed { "pass" } else { "HOLD" };
            lines.push(format!("  {result}  {}: {}", verdict.gate, verdict.reason));
        }
    }
    lines
}

/// Who signed the pinned image, followed by policy keys that can be pasted into a config.
fn signer_lines(advice: &SignerAdvice) -> Vec<String> {
    let mut lines = Vec::new();
    for signer in &advice.signers {
        lines.push(format!("the pinned image is signed by {signer}"));
    }
    for builder in &advice.builders {
        lines.push(format!("its provenance is signed by {builder}"));
    }
    if advice
        .policy
        .as_object()
        .is_some_and(|keys| !keys.is_empty())
    {
        lines.push("if that is who should sign it, add this to its policy:".into());
        let yaml = serde_yaml::to_string(&advice.policy).unwrap_or_default();
        lines.extend(yaml.lines().map(|line| format!("  {line}")));
    }
    lines
}

/// A value on one line, as the config could write it.
fn inline_yaml(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Sequence(items) => {
            let items: Vec<String> = items.iter().map(inline_yaml).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Mapping(mapping) => {
            let pairs: Vec<String> = mapping
                .iter()
                .map(|(key, value)| format!("{}: {}", inline_yaml(key), inline_yaml(value)))
                .collect();
            format!("{{{}}}", pairs.join(", "))
        }
        other => {
            let yaml = serde_yaml::to_string(other).unwrap_or_default();
            yaml.trim().into()
        }
    }
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(MAX_VALUE_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
