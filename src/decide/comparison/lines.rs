//! A comparison in plain text.

use chrono::{DateTime, Utc};

use super::{Build, Change, Comparison};
use crate::text::one_line;

impl Comparison {
    /// One fact a line, what needs attention first. They are safe to print to a terminal.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        lines.extend(
            self.becomes_root()
                .then(|| "warning: it now runs as root".into()),
        );
        lines.extend(listed(
            "warning: it is no longer built for",
            &self.platforms_lost,
        ));
        lines.extend(self.rebuilt.then(|| "same content, rebuilt".into()));
        lines.extend(self.before_and_after("version", |build| build.version.clone()));
        lines.extend(self.before_and_after("revision", |build| build.revision.clone()));
        lines.extend(
            self.source_changes
                .iter()
                .map(|url| format!("source changes: {url}")),
        );
        lines.extend(self.before_and_after("built", |build| build.built.map(time)));
        lines.extend(listed("platforms:", &self.platforms));
        lines.extend(listed("platforms added:", &self.platforms_added));
        lines.extend(
            self.platform
                .iter()
                .filter(|_| self.platforms.len() > 1)
                .map(|read| format!("compared: {read}")),
        );
        lines.extend(self.before_and_after("compressed size", |build| Some(size(build.size))));
        if let Some((shared, new)) = self.shared_layers.zip(self.new.as_ref()) {
            lines.push(format!("layers: {shared} of {} shared", new.layers));
        }
        match self
            .runtime
            .as_ref()
            .map(|runtime| runtime.changes.as_slice())
        {
            Some([]) => lines.push("how it runs: no change".into()),
            changes => lines.extend(changes.unwrap_or_default().iter().map(Change::line)),
        }
        lines.extend(self.gaps.iter().map(|gap| format!("not compared: {gap}")));
        lines
            .iter()
            .map(|line| one_line(line).into_owned())
            .collect()
    }

    fn before_and_after(
        &self,
        what: &str,
        value: impl Fn(&Build) -> Option<String>,
    ) -> Option<String> {
        let new = value(self.new.as_ref()?);
        match self.old.as_ref().map(value) {
            Some(old) if old != new => {
                Some(format!("{what}: {} → {}", or_unset(&old), or_unset(&new)))
            }
            _ => Some(format!("{what}: {}", new?)),
        }
    }
}

impl Change {
    fn line(&self) -> String {
        match self {
            Self::Value { setting, old, new } => {
                format!("{setting}: {} → {}", or_unset(old), or_unset(new))
            }
            Self::Names {
                setting,
                added,
                removed,
                changed,
            } => {
                let parts = [
                    listed("added", added),
                    listed("removed", removed),
                    listed("changed", changed),
                ];
                format!(
                    "{setting}: {}",
                    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
                )
            }
        }
    }
}

fn or_unset(value: &Option<String>) -> &str {
    value.as_deref().unwrap_or("(not set)")
}

fn listed(lead: &str, names: &[String]) -> Option<String> {
    (!names.is_empty()).then(|| format!("{lead} {}", names.join(", ")))
}

pub fn time(time: DateTime<Utc>) -> String {
    time.format("%Y-%m-%d %H:%M UTC").to_string()
}

/// In powers of 1,000, as Docker prints them.
pub fn size(bytes: u64) -> String {
    let units = [("GB", 1e9), ("MB", 1e6), ("kB", 1e3)];
    let unit = units.into_iter().find(|(_, scale)| bytes as f64 >= *scale);
    unit.map_or_else(
        || format!("{bytes} B"),
        |(unit, scale)| format!("{:.1} {unit}", bytes as f64 / scale),
    )
}

/// `+1.2 MB`, if they differ.
pub fn size_change(old: u64, new: u64) -> Option<String> {
    (old != new).then(|| {
        format!(
            "{}{}",
            if new > old { '+' } else { '−' },
            size(old.abs_diff(new))
        )
    })
}
