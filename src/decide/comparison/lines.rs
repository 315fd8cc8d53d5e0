//! Renders a comparison as plain text.

use chrono::{DateTime, Utc};

use super::{Build, Change, Comparison};
use crate::text::one_line;

/// The units of size with their bytes, largest first. They are powers of 1,000, as Docker prints
/// them.
const SIZE_UNITS: [(&str, f64); 3] = [("GB", 1e9), ("MB", 1e6), ("kB", 1e3)];

impl Comparison {
    /// One fact a line, with the warnings first. The lines are safe to print to a terminal.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        self.add_warnings(&mut lines);
        self.add_build(&mut lines);
        self.add_platforms(&mut lines);
        self.add_contents(&mut lines);
        if let Some(packages) = &self.packages {
            lines.extend(packages.lines());
        }
        for gap in &self.gaps {
            lines.push(format!("not compared: {gap}"));
        }
        lines
            .iter()
            .map(|line| one_line(line).into_owned())
            .collect()
    }

    fn add_warnings(&self, lines: &mut Vec<String>) {
        if self.becomes_root() {
            lines.push("warning: it now runs as root".into());
        }
        add_list(
            lines,
            "warning: it is no longer built for",
            &self.platforms_lost,
        );
    }

    fn add_build(&self, lines: &mut Vec<String>) {
        if self.rebuilt {
            lines.push("same content, rebuilt".into());
        }
        self.add_value(lines, "version", |build| build.version.clone());
        self.add_value(lines, "revision", |build| build.revision.clone());
        if let Some(url) = &self.source_changes {
            lines.push(format!("source changes: {url}"));
        }
        self.add_value(lines, "built", |build| build.built.map(time));
    }

    fn add_platforms(&self, lines: &mut Vec<String>) {
        add_list(lines, "platforms:", &self.platforms);
        add_list(lines, "platforms added:", &self.platforms_added);
        if let Some(platform) = &self.platform
            && self.platforms.len() > 1
        {
            lines.push(format!("compared: {platform}"));
        }
    }

    fn add_contents(&self, lines: &mut Vec<String>) {
        self.add_value(lines, "compressed size", |build| Some(size(build.size)));
        if let Some(shared) = self.shared_layers
            && let Some(new) = &self.new
        {
            lines.push(format!("layers: {shared} of {} shared", new.layers));
        }
        if let Some(runtime) = &self.runtime {
            if runtime.changes.is_empty() {
                lines.push("how it runs: no change".into());
            }
            lines.extend(runtime.changes.iter().map(Change::line));
        }
    }

    /// Adds `label: old → new` if the value changed, and otherwise `label: new` if it is set.
    fn add_value(
        &self,
        lines: &mut Vec<String>,
        label: &str,
        value_of: impl Fn(&Build) -> Option<String>,
    ) {
        let Some(new_build) = &self.new else {
            return;
        };
        let new = value_of(new_build);
        if let Some(old_build) = &self.old {
            let old = value_of(old_build);
            if old != new {
                lines.push(changed_value(label, old.as_deref(), new.as_deref()));
                return;
            }
        }
        if let Some(new) = new {
            lines.push(format!("{label}: {new}"));
        }
    }
}

impl Change {
    fn line(&self) -> String {
        match self {
            Self::Value { setting, old, new } => {
                changed_value(setting, old.as_deref(), new.as_deref())
            }
            Self::Names {
                setting,
                added,
                removed,
                changed,
            } => {
                let mut parts = Vec::new();
                add_list(&mut parts, "added", added);
                add_list(&mut parts, "removed", removed);
                add_list(&mut parts, "changed", changed);
                format!("{setting}: {}", parts.join("; "))
            }
        }
    }
}

fn changed_value(label: &str, old: Option<&str>, new: Option<&str>) -> String {
    const NOT_SET: &str = "(not set)";
    let old = old.unwrap_or(NOT_SET);
    let new = new.unwrap_or(NOT_SET);
    format!("{label}: {old} → {new}")
}

/// Adds `lead a, b, c`, unless there are no names.
fn add_list(lines: &mut Vec<String>, lead: &str, names: &[String]) {
    if !names.is_empty() {
        lines.push(format!("{lead} {}", names.join(", ")));
    }
}

/// Formats a build time, to the minute.
pub fn time(time: DateTime<Utc>) -> String {
    time.format("%Y-%m-%d %H:%M UTC").to_string()
}

/// Formats a size, such as `1.2 MB`.
pub fn size(bytes: u64) -> String {
    for (unit, unit_bytes) in SIZE_UNITS {
        if bytes as f64 >= unit_bytes {
            return format!("{:.1} {unit}", bytes as f64 / unit_bytes);
        }
    }
    format!("{bytes} B")
}

/// Formats the difference of two sizes, such as `+1.2 MB`. `None` if they are equal.
pub fn size_change(old: u64, new: u64) -> Option<String> {
    if old == new {
        return None;
    }
    let sign = if new > old { '+' } else { '−' };
    Some(format!("{sign}{}", size(old.abs_diff(new))))
}
