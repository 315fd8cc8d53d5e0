//! Works out which holds are stored after a pass.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Hold, Memory, PassSummary};
use crate::image::Name;
use crate::survey::Survey;

/// How many holds are kept for one image in one file.
const MAX_HOLDS: usize = 20;

/// The holds to store: those that this pass found or applied, and those of the `stored` ones whose
/// files it did not read the history of. A hold is dropped once its file no longer has the image,
/// unless a mistake in the file may hide it.
pub(super) fn kept_holds(stored: &[Hold], pass: &PassSummary, memory: &Memory) -> Vec<Hold> {
    let mut holds = certain_rollbacks(memory);
    holds.extend(&pass.applied_holds);
    if holds.is_empty() && stored.is_empty() {
        return Vec::new();
    }
    let images_in_files = images_in_files(pass.survey);
    let analysed = analysed_paths(stored, memory, &images_in_files);
    holds.extend(stored.iter().filter(|hold| !analysed.contains(&*hold.path)));

    // What is stored keeps its order, so that reading it back changes nothing.
    let stored_positions: HashMap<&Hold, usize> = stored.iter().zip(0..).collect();
    holds.sort_by_key(|hold| stored_positions.get(hold).copied().unwrap_or(usize::MAX));

    holds.retain(|hold| {
        let file_has_image = images_in_files.contains(&(&*hold.path, &hold.image));
        file_has_image || pass.files_with_mistakes.contains(&*hold.path)
    });
    latest_of_each_file_and_image(holds)
}

/// The holds of the edits that are rollbacks under any policy, in the histories that were read.
fn certain_rollbacks(memory: &Memory) -> Vec<&Hold> {
    let mut holds = Vec::new();
    for (_, analysed) in memory.readable_histories() {
        for edit in analysed.possible_rollbacks.values().flatten() {
            if edit.is_certain {
                holds.push(&edit.hold);
            }
        }
    }
    holds
}

/// The path and image of every site of the tree, selected or not.
fn images_in_files(survey: &Survey) -> HashSet<(&str, &Name)> {
    let inside = survey.sites.iter().map(|(site, _)| site);
    inside
        .chain(&survey.outside)
        .filter_map(|site| Some((&*site.path, site.subject.image()?.name())))
        .collect()
}

/// The paths whose stored holds went into a history that this pass read. That history has them
/// under the file's present name, without those that were released, so it replaces them.
fn analysed_paths<'a>(
    stored: &[Hold],
    memory: &'a Memory,
    images_in_files: &HashSet<(&str, &Name)>,
) -> HashSet<&'a str> {
    let still_has_images = |wanted: &str| images_in_files.iter().any(|(path, _)| *path == wanted);
    let mut paths: HashSet<&str> = HashSet::new();
    for (path, analysed) in memory.readable_histories() {
        paths.insert(path);
        for former_path in &analysed.history.former_paths {
            let has_holds = stored.iter().any(|hold| hold.path == *former_path);
            // A file that was split is still there, and keeps its own holds.
            if has_holds && !still_has_images(former_path) {
                paths.insert(former_path);
            }
        }
    }
    paths
}

/// Removes duplicates, and keeps the last [`MAX_HOLDS`] for each file and image.
fn latest_of_each_file_and_image(holds: Vec<&Hold>) -> Vec<Hold> {
    let mut groups: BTreeMap<_, Vec<&Hold>> = BTreeMap::new();
    for hold in holds {
        let group = groups.entry((&hold.path, &hold.image)).or_default();
        if !group.contains(&hold) {
            group.push(hold);
        }
    }
    let mut latest = Vec::new();
    for group in groups.into_values() {
        let surplus = group.len().saturating_sub(MAX_HOLDS);
        latest.extend(group.into_iter().skip(surplus).cloned());
    }
    latest
}
