//! What a pull request says of a chart's upgrade: what it would change in the cluster.

use std::collections::{BTreeMap, BTreeSet};

use super::ImageUpdate;
use super::markdown::{code, code_list, dot_separated, prose, row};
use crate::decide::upgrade::{ObjectChanges, ObjectName, ReleaseChanges};
use crate::text::counted;

const MAX_ROWS: usize = 30;
const MAX_FIELDS: usize = 6;
/// No further release is described once the text is this long.
const MAX_BYTES: usize = 20_000;

/// Removing an object of one of these kinds deletes data.
const KINDS_WITH_DATA: [&str; 4] = [
    "CustomResourceDefinition",
    "Namespace",
    "PersistentVolumeClaim",
    "StatefulSet",
];

impl ImageUpdate<'_> {
    /// What the upgrade changes in each deployment that was rendered.
    pub fn releases(&self) -> Vec<&ReleaseChanges> {
        self.entries
            .iter()
            .flat_map(|entry| entry.release_changes.iter())
            .collect()
    }

    /// The chart with both versions, as in `` `acme/web` `1.0.0` → `1.1.0` ``.
    pub(super) fn chart_heading(&self) -> String {
        if self.old_tag == self.to.tag {
            return code(&self.label());
        }
        let old = code(&self.old_tag.to_chart_version());
        let new = code(&self.to.tag.to_chart_version());
        format!("{} {old} → {new}", code(self.name.familiar()))
    }

    /// What a reviewer of the upgrade must not miss, a sentence each.
    pub(super) fn chart_warnings(&self) -> Vec<String> {
        let mut dropped_keys = BTreeSet::new();
        let mut with_data = BTreeSet::new();
        let mut immutable = BTreeSet::new();
        let mut with_more_rights = BTreeSet::new();
        for release in self.releases() {
            dropped_keys.extend(release.dropped_keys.iter().cloned());
            let Some(objects) = &release.objects else {
                continue;
            };
            let removed = objects
                .removed
                .iter()
                .filter(|name| KINDS_WITH_DATA.contains(&name.kind.as_str()));
            with_data.extend(removed.map(ToString::to_string));
            let changed = objects
                .changed
                .iter()
                .filter(|(name, fields)| has_immutable_field(name, fields));
            immutable.extend(changed.map(|(name, _)| name.to_string()));
            let widened = objects
                .permissions
                .iter()
                .filter(|(_, change)| !change.gained.is_empty());
            with_more_rights.extend(widened.map(|(name, _)| name.to_string()));
        }
        let chart = code(&format!(
            "{} {}",
            self.name.last_part(),
            self.to.tag.to_chart_version()
        ));
        let warnings = [
            ("**no longer has values that you set**", dropped_keys),
            ("**drops what may hold data**", with_data),
            (
                "**changes a field that Kubernetes cannot update**",
                immutable,
            ),
            ("**grants more permissions**", with_more_rights),
        ];
        let mut sentences = Vec::new();
        for (words, names) in warnings {
            if !names.is_empty() {
                sentences.push(format!(
                    "{chart} {words}: {}.",
                    code_list(&Vec::from_iter(names))
                ));
            }
        }
        sentences
    }
}

fn has_immutable_field(name: &ObjectName, fields: &[String]) -> bool {
    let immutable: &[&str] = match name.kind.as_str() {
        "Deployment" | "DaemonSet" => &["spec.selector"],
        "StatefulSet" => &[
            "spec.selector",
            "spec.serviceName",
            "spec.volumeClaimTemplates",
        ],
        _ => &[],
    };
    fields
        .iter()
        .any(|field| immutable.iter().any(|start| field.starts_with(start)))
}

/// The blocks about a chart, each ending with a blank line.
pub fn details(chart: &ImageUpdate) -> String {
    let releases = chart.releases();
    let mut text = versions(chart, releases.first().copied());
    if releases.is_empty() && !chart.entries.iter().all(|entry| entry.is_first_pin()) {
        text += "**Not rendered:** `render` is `none`, or no Helm release in this repository was found for it.\n\n";
    }
    // Overlays often differ in nothing that the upgrade touches.
    let mut sections: Vec<(Vec<&str>, String)> = Vec::new();
    for release in releases {
        let section = release_section(release);
        match sections.iter_mut().find(|(_, other)| *other == section) {
            Some((names, _)) => names.push(&release.release),
            None => sections.push((vec![&release.release], section)),
        }
    }
    let mut left_out = 0;
    for (names, section) in sections {
        if text.len() + section.len() > MAX_BYTES {
            left_out += names.len();
        } else {
            text += &format!("#### What changes in {}\n\n{section}", code_list(&names));
        }
    }
    if left_out > 0 {
        text += &format!(
            "There is no room for the changes in {}.\n\n",
            counted(left_out, "release")
        );
    }
    text
}

/// A line with the app's version and the digest, as far as those are known and written.
fn versions(chart: &ImageUpdate, release: Option<&ReleaseChanges>) -> String {
    let mut parts = Vec::new();
    if let Some(release) = release
        && !release.new_app_version.is_empty()
    {
        let new = code(&release.new_app_version);
        parts.push(match release.old_app_version.as_str() {
            "" => format!("**App version:** {new}"),
            old if old == release.new_app_version => format!("**App version:** still {new}"),
            old => format!("**App version:** {} → {new}", code(old)),
        });
    }
    if chart.entries.iter().any(|entry| entry.site.holds_digest()) {
        let new = code(chart.to.digest.short());
        parts.push(match chart.old_digest {
            Some(old) => format!("**Digest:** {} → {new}", code(old.short())),
            None => format!("**Digest:** {new}"),
        });
    }
    if parts.is_empty() {
        String::new()
    } else {
        dot_separated(parts) + "\n\n"
    }
}

fn release_section(release: &ReleaseChanges) -> String {
    let mut text = match &release.objects {
        Some(objects) => images(objects) + &objects_table(objects),
        None => "**Not compared:** the present version cannot be fetched or rendered.\n\n".into(),
    };
    if !release.dropped_keys.is_empty() {
        text += &format!(
            "**Values that the chart no longer has:** {}\n\n",
            code_list(&release.dropped_keys)
        );
    }
    if !release.unread_values.is_empty() {
        text += &format!(
            "**Rendered without** {}, which tagpin does not read.\n\n",
            prose(&release.unread_values.join(", "))
        );
    }
    if let Some(caveat) = release.caveat {
        text += &format!("**Note:** {caveat}.\n\n");
    }
    text
}

fn images(objects: &ObjectChanges) -> String {
    let cell = |versions: &BTreeSet<String>| match versions.len() {
        0 => "none".into(),
        _ => code_list(&Vec::from_iter(versions)),
    };
    let mut rows = Vec::new();
    for image in objects
        .images
        .iter()
        .filter(|image| image.before != image.after)
    {
        rows.push(row(&[
            &code(&image.name),
            &cell(&image.before),
            &cell(&image.after),
        ]));
    }
    if rows.is_empty() {
        return "No image changes.\n\n".into();
    }
    table("| Image | Before | After |\n|:--|:--|:--|\n", &rows)
}

/// A row for each object that changes, those that need the most care first.
fn objects_table(objects: &ObjectChanges) -> String {
    let mut changes: BTreeMap<&ObjectName, (Care, Vec<String>)> = BTreeMap::new();
    for name in &objects.removed {
        changes.insert(name, (Care::Removed, vec!["**removed**".into()]));
    }
    for name in &objects.added {
        changes.insert(name, (Care::Added, vec!["**added**".into()]));
    }
    for (name, change) in &objects.permissions {
        let (care, lines) = changes
            .entry(name)
            .or_insert((Care::Permissions, Vec::new()));
        if *care == Care::Removed {
            continue;
        }
        *care = Care::Permissions;
        let (gains, loses, link) = if name.kind.ends_with("Binding") {
            ("now gives", "no longer gives", "the role")
        } else {
            ("now allows", "no longer allows", "on")
        };
        for (verb, grants) in [(gains, &change.gained), (loses, &change.lost)] {
            let all = grants.iter().map(|(target, items)| {
                format!(
                    "{verb} {} {link} {}",
                    code_list(&Vec::from_iter(items)),
                    code(target)
                )
            });
            lines.extend(shortened(all.collect()));
        }
    }
    for (name, fields) in &objects.changed {
        let care = if name.is_definition() {
            Care::Definition
        } else {
            Care::Fields
        };
        let (_, lines) = changes.entry(name).or_insert((care, Vec::new()));
        if name.is_definition() && fields.iter().any(|field| field == "spec") {
            lines.push("its **schema** changes".into());
        } else {
            lines.extend(shortened(fields.iter().map(|field| code(field)).collect()));
        }
    }
    if changes.is_empty() {
        return "No object is added or removed, and no other field changes but version labels.\n\n"
            .into();
    }
    let mut changes = Vec::from_iter(changes);
    changes.sort_by_key(|(_, (care, _))| *care);
    let rows = changes
        .iter()
        .map(|(name, (_, lines))| row(&[&code(&name.to_string()), &lines.join("<br>")]));
    table("| Object | Change |\n|:--|:--|\n", &Vec::from_iter(rows))
}

/// The order of the rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Care {
    Removed,
    Permissions,
    Definition,
    Added,
    Fields,
}

fn shortened(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > MAX_FIELDS {
        let left_out = lines.split_off(MAX_FIELDS).len();
        lines.push(format!("and {left_out} more"));
    }
    lines
}

fn table(header: &str, rows: &[String]) -> String {
    let mut text = header.to_owned();
    let mut shown = 0;
    while shown < rows.len().min(MAX_ROWS) && text.len() + rows[shown].len() < MAX_BYTES / 3 {
        text += &rows[shown];
        shown += 1;
    }
    if shown < rows.len() {
        text += &format!(
            "\nThere is no room for {}.\n",
            counted(rows.len() - shown, "more row")
        );
    }
    text + "\n"
}
