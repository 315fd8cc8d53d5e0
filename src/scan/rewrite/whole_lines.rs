//! Removes and adds the lines that pin a chart's default images, and proves that nothing else
//! changed.

use std::collections::{BTreeSet, HashSet};

use super::{Edit, Error, Version, exact, is_untouched};
use crate::scan::Site;
use crate::scan::default_pins::{Addition, DefaultPin, PinFile};
use crate::text::{Text, decode_text};

/// The file without the pins of `sites`, which are from its own scan.
pub fn remove<'a>(before: &Version<'a>, sites: &[&Site]) -> Result<Version<'a>, Error> {
    let text = Text::decode(&before.bytes);
    let file = PinFile::new(text.as_str());
    let pin_lines: BTreeSet<usize> = sites.iter().map(|site| line_position(site)).collect();
    let removal = file.removal(&pin_lines);
    let after = before.spliced(&text, removal.splices)?;

    let after_text = decode_text(&after.bytes);
    let is_exact = exact::differ_only_in(&file, &PinFile::new(&after_text), &removal.lines)
        && have_same_other_sites(before, &after, &pin_lines);
    if !is_exact {
        return Err(before.unverified());
    }
    drop(after_text);
    Ok(after)
}

/// The file with the new pins of `edits`.
pub fn add<'a>(before: &Version<'a>, edits: &[Edit]) -> Result<Version<'a>, Error> {
    let text = Text::decode(&before.bytes);
    let file = PinFile::new(text.as_str());
    let additions: Vec<Addition> = edits.iter().filter_map(addition_of).collect();
    let insertion = file.insertion(before.path, &additions)?;
    let after = before.spliced(&text, insertion.splices)?;

    let after_text = decode_text(&after.bytes);
    let is_exact = exact::differ_only_in(&PinFile::new(&after_text), &file, &insertion.lines)
        && have_same_other_sites(&after, before, &insertion.lines)
        && are_the_new_pins(&after, &insertion.lines, edits);
    if !is_exact {
        return Err(before.unverified());
    }
    drop(after_text);
    Ok(after)
}

fn addition_of<'a>(edit: &Edit<'a>) -> Option<Addition<'a>> {
    let DefaultPin::New(pin) = edit.site.default_pin()? else {
        return None;
    };
    // The line names the image as the chart does, whatever name `resolveAs` gives it.
    let site = edit.site.scanned.as_deref().unwrap_or(edit.site);
    Some(Addition {
        pin,
        image: site.subject.image()?,
        to: edit.to,
    })
}

/// The position of a site's line, counted from 0.
fn line_position(site: &Site) -> usize {
    site.line.saturating_sub(1) as usize
}

/// Whether `shorter` has the sites of `longer`, except for those on the `extra` lines.
fn have_same_other_sites(longer: &Version, shorter: &Version, extra: &BTreeSet<usize>) -> bool {
    let mut others = shorter.scan.sites.iter();
    let sites = longer.scan.sites.iter();
    let mut kept = sites.filter(|site| !extra.contains(&line_position(site)));
    let all_match = kept.all(|site| others.next().is_some_and(|other| is_same_site(site, other)));
    all_match && others.next().is_none()
}

fn is_same_site(one: &Site, other: &Site) -> bool {
    // A site that is never written may be a remark on a whole string, whose keys are not known.
    let has_same_keys = one.key_path == other.key_path || one.place.is_closed();
    is_untouched(one, other)
        && has_same_keys
        && one.workload == other.workload
        && one.immutable == other.immutable
        && one.marker == other.marker
}

/// Whether the sites on the new lines are those that `edits` ask for: each of them, and no other.
fn are_the_new_pins(after: &Version, new_lines: &BTreeSet<usize>, edits: &[Edit]) -> bool {
    let sites = after.scan.sites.iter();
    let on_new_lines = sites.filter(|site| new_lines.contains(&line_position(site)));
    let new_sites: Vec<_> = on_new_lines.collect();
    let mut matched = HashSet::new();
    for edit in edits {
        let Some(addition) = addition_of(edit) else {
            return false;
        };
        let document = addition.pin.document();
        let position = new_sites.iter().position(|site| {
            site.key_path == edit.site.key_path
                && site
                    .written_pin()
                    .is_some_and(|pin| pin.address().document == document)
                && edit.site.shows_pin_after_edit(edit.to, edit.site, site)
        });
        let Some(position) = position else {
            return false;
        };
        matched.insert(position);
    }
    matched.len() == new_sites.len()
}
