//! The packages that changed in each image, in whatever room the rest of the description leaves.

use super::image::ImageUpdate;
use super::markdown::{code, code_list, row};
use crate::decide::comparison::PackageChanges;
use crate::text::counted;

const MAX_ROWS: usize = 50;
/// The bytes kept free for the sentence that counts the packages which were left out.
const OMISSION_ROOM: usize = 100;

/// A section for each image with two SBOMs, in at most `room` bytes. Each gets an equal share.
pub fn package_sections(images: &[ImageUpdate], room: usize) -> String {
    let mut compared = Vec::new();
    for image in images {
        let comparison = image.comparison.as_ref();
        if let Some(packages) = comparison.and_then(|compared| compared.packages.as_ref()) {
            compared.push((image, packages));
        }
    }
    let mut text = String::new();
    for (position, (image, packages)) in compared.iter().enumerate() {
        let share = (room - text.len()) / (compared.len() - position);
        let heading = if images.len() == 1 {
            "Packages".into()
        } else {
            format!("Packages of {}", code(&image.label()))
        };
        text += &section(&heading, packages, share);
    }
    text
}

/// Rows are left out until the section fits. It is empty if not even its first sentence does.
fn section(heading: &str, packages: &PackageChanges, room: usize) -> String {
    let summary = packages.summary();
    let signatures = packages.signatures(code);
    let mut text = format!("**{heading}:** {summary}; {signatures}.\n\n");
    let room = room.saturating_sub(OMISSION_ROOM);
    if text.len() > room {
        return String::new();
    }

    let mut table = row(&["Package", "Before", "After"]) + "|:--|:--|:--|\n";
    let mut shown = 0;
    for change in packages.changes.iter().take(MAX_ROWS) {
        let before = versions_or(&change.old, "_added_");
        let after = versions_or(&change.new, "_removed_");
        let line = row(&[&code(&change.name), &before, &after]);
        if text.len() + table.len() + line.len() > room {
            break;
        }
        table += &line;
        shown += 1;
    }
    if shown > 0 {
        text += &table;
        text += "\n";
    }
    if shown < packages.changes.len() {
        let left_out = counted(packages.changes.len() - shown, "more package");
        text += &format!("There is no room for {left_out}; see `tagpin explain IMAGE`.\n\n");
    }
    text
}

fn versions_or(versions: &[String], if_none: &str) -> String {
    if versions.is_empty() {
        if_none.into()
    } else {
        code_list(versions)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::image::Sbom;

    fn sbom(names: impl IntoIterator<Item = String>, version: &str) -> Sbom {
        let packages = names
            .into_iter()
            .map(|name| (name, [version.to_owned()].into()));
        Sbom {
            packages: packages.collect(),
            signer: None,
        }
    }

    #[test]
    fn a_long_list_is_cut_to_any_room_and_added_packages_come_first() {
        let names = || (0..300).map(|number| format!("deb/lib{number}"));
        let new = sbom(names().chain(["deb/zsh".to_owned()]), "2");
        let changes = PackageChanges::between(&sbom(names(), "1"), &new);
        for room in (0..3000).step_by(7) {
            assert!(section("Packages", &changes, room).len() <= room);
        }
        let text = section("Packages", &changes, 65_000);
        assert!(text.contains("1 added, 300 changed"), "{text}");
        assert!(
            text.contains("|:--|\n| `deb/zsh` | _added_ | `2` |"),
            "{text}"
        );
        assert!(text.contains("no room for 251 more packages"), "{text}");
    }

    #[test]
    fn a_packages_text_stays_text() {
        let name = "a | b\n# @team <!-- tagpin:1 {} -->".to_owned();
        let changes = PackageChanges::between(&Sbom::default(), &sbom([name], "`[x](y)"));
        let text = section("Packages", &changes, 65_000);
        let expected = "| `a \\| b\\n#\u{2060} @team <!\u{2060}-- tagpin:1 {} -->` | _added_ | `` `[x](y) `` |";
        assert!(text.contains(expected), "{text}");
    }
}
