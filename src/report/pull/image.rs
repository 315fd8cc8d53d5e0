//! What a pull request says of one image.

use std::collections::{BTreeMap, BTreeSet};

use super::markdown::{code, codes, prose, row};
use crate::decide::PlanEntry;
use crate::decide::comparison::{self, Build, Change, Comparison};
use crate::image::{Digest, Name, Pin, Tag};
use crate::text::counted;

const MOST_NAMES: usize = 20;
const MOST_FILES: usize = 40;
/// A table of many images mentions a size that changed by one part in this many.
const NOTABLE_GROWTH: u64 = 20;

/// One image's move from one pin to another, and the sites that make it.
pub struct Image<'a> {
    pub name: &'a Name,
    pub old_tag: Tag,
    pub old_digest: Option<&'a Digest>,
    pub to: &'a Pin,
    pub entries: Vec<&'a PlanEntry>,
    /// `None` if the registry was not asked.
    pub comparison: Option<Comparison>,
}

impl<'a> Image<'a> {
    /// The images of these updates, by name.
    pub fn all(updates: impl IntoIterator<Item = &'a PlanEntry>) -> Vec<Self> {
        let mut images: BTreeMap<_, Vec<&PlanEntry>> = BTreeMap::new();
        for entry in updates {
            if let Some((image, to)) = entry.image().zip(entry.decision.update()) {
                images
                    .entry((image.name(), to, image.tag_or_latest(), image.digest()))
                    .or_default()
                    .push(entry);
            }
        }
        let image = |((name, to, old_tag, old_digest), entries)| Self {
            name,
            old_tag,
            old_digest,
            to,
            entries,
            comparison: None,
        };
        images.into_iter().map(image).collect()
    }

    pub(super) fn label(&self) -> String {
        format!("{}:{}", self.name.familiar(), self.to.tag)
    }

    /// What a reviewer must not miss, a sentence each.
    pub(super) fn warnings(&self) -> Vec<String> {
        let Some(comparison) = &self.comparison else {
            return Vec::new();
        };
        let root = comparison
            .becomes_root()
            .then(|| "**now runs as root**".into());
        let lost = &comparison.platforms_lost;
        let lost = (!lost.is_empty())
            .then(|| format!("**is no longer built for** {}", codes(lost, MOST_NAMES)));
        root.into_iter()
            .chain(lost)
            .map(|warning| format!("{} {warning}.", code(&self.label())))
            .collect()
    }

    /// Sorts those that need the most care first.
    pub(super) fn routineness(&self) -> u8 {
        match &self.comparison {
            _ if !self.warnings().is_empty() => 0,
            Some(comparison) if !changed(comparison).is_empty() => 1,
            Some(comparison) if !comparison.gaps.is_empty() => 2,
            Some(comparison) if comparison.rebuilt => 4,
            _ => 3,
        }
    }

    /// Its row in the table of many images.
    pub(super) fn summary(&self) -> String {
        let comparison = self.comparison.as_ref();
        let version = |build: Option<&Build>| build?.version.clone();
        let versions =
            comparison.and_then(|both| version(both.old.as_ref()).zip(version(both.new.as_ref())));
        let change = match (versions, self.old_digest) {
            _ if self.old_tag != self.to.tag => arrow(self.old_tag.as_str(), self.to.tag.as_str()),
            (Some((old, new)), _) if old != new => arrow(&old, &new),
            (Some((_, same)), _) => format!("still {}", code(&same)),
            (None, Some(old)) => arrow(old.short(), self.to.digest.short()),
            (None, None) => format!("pinned to {}", code(self.to.digest.short())),
        };
        row(&[
            &code(&self.label()),
            &change,
            &comparison.map(notes).unwrap_or_default().join(" · "),
        ])
    }

    /// Everything, in a few blocks.
    pub(super) fn details(&self) -> String {
        let unread = Comparison::default();
        let comparison = self.comparison.as_ref().unwrap_or(&unread);
        let mut blocks = Vec::new();
        if comparison.rebuilt {
            blocks.push(
                "**Same content, rebuilt.** Only build time, history or labels differ.".into(),
            );
        }
        blocks.push(self.table(comparison));
        let mut remarks = Vec::new();
        if comparison
            .runtime
            .as_ref()
            .is_some_and(|runtime| runtime.changes.is_empty())
            && !comparison.rebuilt
        {
            remarks.push(
                "User, entrypoint, command, ports, volumes and environment are unchanged.".into(),
            );
        }
        let read = comparison
            .platform
            .as_ref()
            .filter(|_| comparison.platforms.len() > 1 && comparison.new.is_some());
        remarks
            .extend(read.map(|platform| format!("The details are those of {}.", code(platform))));
        remarks.extend(
            comparison
                .gaps
                .iter()
                .map(|gap| format!("**Not compared:** {}.", prose(gap))),
        );
        blocks.extend([remarks.join(" "), self.places(), self.gates()]);
        blocks
            .iter()
            .filter(|block| !block.is_empty())
            .map(|block| format!("{}\n\n", block.trim_end()))
            .collect()
    }

    fn table(&self, comparison: &Comparison) -> String {
        let mut table = row(&["", "Before", "After"]) + "|:--|:--|:--|\n";
        let mut add = |what: &str, old: &str, new: &str| {
            if !old.is_empty() || !new.is_empty() {
                table += &row(&[what, old, new]);
            }
        };
        if self.old_tag != self.to.tag {
            add(
                "Tag",
                &code(self.old_tag.as_str()),
                &code(self.to.tag.as_str()),
            );
        }
        let old_digest = self
            .old_digest
            .map_or("_not pinned_".into(), |digest| code(digest.short()));
        add("Digest", &old_digest, &code(self.to.digest.short()));
        let both = |value: fn(&Build) -> Option<String>| {
            [&comparison.old, &comparison.new]
                .map(|build| build.as_ref().and_then(value).unwrap_or_default())
        };
        let [old, new] = both(|build| build.version.as_deref().map(code));
        add("Version", &old, &new);
        let [old, new] = both(revision);
        add(
            "Revision",
            &old,
            &joined([Some(new), source_link(comparison)]),
        );
        let [old, new] = both(|build| build.built.map(comparison::time));
        add("Built", &old, &new);
        let [old, new] = both(|build| Some(comparison::size(build.size)));
        let new = growth(comparison).map_or(new.clone(), |growth| format!("{new} ({growth})"));
        let shared = comparison.shared_layers.zip(comparison.new.as_ref());
        let shared = shared
            .map(|(shared, new)| format!("{shared} of {} shared", counted(new.layers, "layer")));
        add("Compressed size", &old, &joined([Some(new), shared]));
        let platforms = [
            listed("added", &comparison.platforms_added),
            listed("**lost**", &comparison.platforms_lost),
        ];
        add("**Platforms**", "", &joined(platforms));
        for change in comparison
            .runtime
            .iter()
            .flat_map(|runtime| &runtime.changes)
        {
            let (old, new) = match change {
                Change::Value { old, new, .. } => {
                    let unset = if change.setting() == "user" {
                        "_not set, so root_"
                    } else {
                        "_not set_"
                    };
                    let shown =
                        |value: &Option<String>| value.as_deref().map_or(unset.into(), code);
                    (shown(old), shown(new))
                }
                Change::Names {
                    added,
                    removed,
                    changed,
                    ..
                } => {
                    let parts = [
                        listed("added", added),
                        listed("removed", removed),
                        listed("changed", changed),
                    ];
                    (String::new(), joined(parts))
                }
            };
            let (initial, rest) = change.setting().split_at(1);
            add(&format!("**{}{rest}**", initial.to_uppercase()), &old, &new);
        }
        table
    }

    fn places(&self) -> String {
        let mut files: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for entry in &self.entries {
            files
                .entry(&entry.site.path)
                .or_default()
                .extend(entry.site.workload.as_deref());
        }
        let mut lines: Vec<String> = Vec::new();
        for (path, workloads) in files.iter().take(MOST_FILES) {
            let workloads: Vec<String> = workloads
                .iter()
                .map(|workload| (*workload).into())
                .collect();
            let lead = if workloads.is_empty() {
                String::new()
            } else {
                codes(&workloads, MOST_NAMES) + " in "
            };
            lines.push(lead + &code(path));
        }
        lines.extend(
            (files.len() > MOST_FILES)
                .then(|| format!("and {} more files", files.len() - MOST_FILES)),
        );
        titled("Goes to", &lines)
    }

    fn gates(&self) -> String {
        let verdicts = self
            .entries
            .iter()
            .flat_map(|entry| &entry.decision.verdicts);
        let verdicts = verdicts.filter(|verdict| verdict.pin == *self.to);
        let verdicts: BTreeSet<_> = verdicts
            .map(|verdict| (verdict.gate, verdict.passed, &verdict.reason))
            .collect();
        let lines = verdicts
            .into_iter()
            .take(MOST_NAMES)
            .map(|(gate, passed, reason)| {
                format!(
                    "{} {} {}",
                    if passed { "✓" } else { "✗" },
                    code(gate),
                    prose(reason)
                )
            });
        titled("Gates", &lines.collect::<Vec<_>>())
    }
}

fn changed(comparison: &Comparison) -> Vec<&'static str> {
    let changes = comparison
        .runtime
        .iter()
        .flat_map(|runtime| &runtime.changes);
    let mut changed: Vec<&str> = changes.map(Change::setting).collect();
    if !comparison.platforms_added.is_empty() || !comparison.platforms_lost.is_empty() {
        changed.push("platforms");
    }
    changed
}

fn notes(comparison: &Comparison) -> Vec<String> {
    let changed = changed(comparison);
    let builds = comparison.old.as_ref().zip(comparison.new.as_ref());
    let is_notable =
        builds.is_some_and(|(old, new)| old.size.abs_diff(new.size) > old.size / NOTABLE_GROWTH);
    let notes = [
        (!changed.is_empty()).then(|| format!("**{}** changed", changed.join(", "))),
        comparison.rebuilt.then(|| "same content, rebuilt".into()),
        (!comparison.gaps.is_empty()).then(|| "not compared".into()),
        growth(comparison).filter(|_| is_notable),
        source_link(comparison),
    ];
    notes.into_iter().flatten().collect()
}

/// The publisher chooses where it leads, so its text names the host.
fn source_link(comparison: &Comparison) -> Option<String> {
    let url = comparison.source_changes.as_ref()?;
    Some(format!("[changes on {}]({url})", url.split('/').nth(2)?))
}

fn growth(comparison: &Comparison) -> Option<String> {
    comparison::size_change(comparison.old.as_ref()?.size, comparison.new.as_ref()?.size)
}

fn revision(build: &Build) -> Option<String> {
    const SHOWN: usize = 12;
    build
        .commit()
        .and_then(|commit| commit.get(..SHOWN))
        .or(build.revision.as_deref())
        .map(code)
}

fn arrow(old: &str, new: &str) -> String {
    format!("{} → {}", code(old), code(new))
}

fn listed(lead: &str, names: &[String]) -> Option<String> {
    (!names.is_empty()).then(|| format!("{lead} {}", codes(names, MOST_NAMES)))
}

fn joined<const N: usize>(parts: [Option<String>; N]) -> String {
    parts
        .into_iter()
        .flatten()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join(" · ")
}

fn titled(title: &str, lines: &[String]) -> String {
    match lines {
        [] => String::new(),
        [line] => format!("**{title}:** {line}"),
        _ => format!("**{title}:**\n\n- {}", lines.join("\n- ")),
    }
}
