//! The reasoning behind outcomes, for people.

use std::fmt::{self, Write};

use serde_yaml::Value;

use super::text::{BOLD, DIM, change, place, style};
use crate::decide::reasoning::Reasoning;
use crate::decide::tags::Explanation;
use crate::decide::{Outcome, PlanEntry};
use crate::image::{Pin, Tag};
use crate::text::{counted, one_line};

const LONGEST_VALUE: usize = 100;

pub struct ExplainText<'a>(pub &'a [(&'a PlanEntry, &'a Reasoning)]);

/// Sites with the same story share it.
impl fmt::Display for ExplainText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut stories: Vec<(String, Vec<&PlanEntry>)> = Vec::new();
        for (entry, reasoning) in self.0 {
            let mut story = String::new();
            write_story(&mut story, entry, reasoning)?;
            match stories.iter_mut().find(|(told, _)| *told == story) {
                Some((_, entries)) => entries.push(entry),
                None => stories.push((story, vec![entry])),
            }
        }
        for (story, entries) in stories {
            for entry in entries {
                let workload = entry
                    .site
                    .workload
                    .as_ref()
                    .map_or(String::new(), |name| format!(", {}", one_line(name)));
                writeln!(
                    f,
                    "{BOLD}{}{BOLD:#}  {DIM}{}{workload}{DIM:#}",
                    place(entry),
                    entry.site.format
                )?;
            }
            writeln!(f, "{story}")?;
        }
        Ok(())
    }
}

fn write_story(out: &mut String, entry: &PlanEntry, reasoning: &Reasoning) -> fmt::Result {
    let (outcome, colour) = (entry.decision.outcome, style(entry.decision.outcome));
    writeln!(
        out,
        "  {colour}{:<9}{colour:#} {}",
        outcome.word(),
        change(entry)
    )?;
    writeln!(out, "            {}", one_line(&entry.decision.reason))?;

    let mut policies = vec![if reasoning.policies.is_empty() {
        "none".into()
    } else {
        reasoning.policies.join(", ")
    }];
    if !reasoning.selected && outcome != Outcome::Skipped {
        policies.push("`run` skips this site, so the above is what `pin` would do".into());
    }
    if reasoning.selected && outcome != Outcome::Skipped && entry.settings.proposes() {
        policies.push(
            "`run` may differ, since it asks the forge which pull requests were closed or squashed"
                .into(),
        );
    }
    let settings = reasoning.settings.iter();
    policies.extend(settings.map(|(key, set)| {
        format!(
            "{key}: {}  (set by {})",
            abridged(&flow(&set.value)),
            set.policy
        )
    }));
    write_section(out, "policies", &policies)?;
    write_section(
        out,
        "tags",
        &reasoning
            .tags
            .as_ref()
            .map(|tags| tag_lines(tags, entry))
            .unwrap_or_default(),
    )?;
    write_section(out, "gates", &gate_lines(reasoning))?;
    write_section(
        out,
        "changes",
        &reasoning
            .comparison
            .as_ref()
            .map(|comparison| comparison.lines())
            .unwrap_or_default(),
    )
}

fn write_section(out: &mut String, title: &str, lines: &[String]) -> fmt::Result {
    let titles = std::iter::once(title).chain(std::iter::repeat(""));
    lines
        .iter()
        .zip(titles)
        .try_for_each(|(line, title)| writeln!(out, "  {DIM}{title:<9}{DIM:#} {}", one_line(line)))
}

fn tag_lines(tags: &Explanation, entry: &PlanEntry) -> Vec<String> {
    let listed = |tags: &[Tag]| tags.iter().map(Tag::as_str).collect::<Vec<_>>().join(", ");
    let current = entry
        .image()
        .map(|image| image.tag_or_latest().to_string())
        .unwrap_or_default();
    let better = match &tags.better[..] {
        [] => format!("none beats {current}"),
        better => format!("better than {current}, best first: {}", listed(better)),
    };
    let lost = tags.lost.iter().map(|lost| {
        let more = lost
            .count
            .checked_sub(lost.examples.len())
            .filter(|more| *more > 0);
        format!(
            "{}: {}{}",
            lost.reason,
            listed(&lost.examples),
            more.map_or(String::new(), |more| format!(" and {more} more"))
        )
    });
    [format!("{} listed", counted(tags.listed, "tag")), better]
        .into_iter()
        .chain(lost)
        .collect()
}

fn gate_lines(reasoning: &Reasoning) -> Vec<String> {
    let mut candidates: Vec<&Pin> = Vec::new();
    for verdict in &reasoning.gates {
        if !candidates.contains(&&verdict.pin) {
            candidates.push(&verdict.pin);
        }
    }
    let lines = candidates.into_iter().flat_map(|pin| {
        let verdicts = reasoning
            .gates
            .iter()
            .filter(move |verdict| verdict.pin == *pin);
        let lines = verdicts.map(|said| {
            format!(
                "  {}  {}: {}",
                if said.passed { "pass" } else { "HOLD" },
                said.gate,
                said.reason
            )
        });
        std::iter::once(format!("{}@{}", pin.tag, pin.digest.short())).chain(lines)
    });
    lines.collect()
}

/// A value on one line, as the config could write it.
fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Sequence(items) => format!(
            "[{}]",
            items.iter().map(flow).collect::<Vec<_>>().join(", ")
        ),
        Value::Mapping(keys) => {
            let keys: Vec<_> = keys
                .iter()
                .map(|(key, value)| format!("{}: {}", flow(key), flow(value)))
                .collect();
            format!("{{{}}}", keys.join(", "))
        }
        other => serde_yaml::to_string(other)
            .unwrap_or_default()
            .trim()
            .into(),
    }
}

fn abridged(text: &str) -> String {
    match text.char_indices().nth(LONGEST_VALUE) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
