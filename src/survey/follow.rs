//! Follows sites from one commit to another, through edits, renames and moves.
//!
//! This is the only place that says whether two sites are the same one when their
//! [`SiteId`](crate::scan::SiteId)s may differ. The history of a file and the pull requests both
//! use it.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use crate::image::{Digest, Name, Tag};
use crate::scan::Site;
use crate::text::yaml::KeyPath;

/// The later site that an earlier one has become.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Successor {
    /// Its position among the later sites.
    pub position: usize,
    /// True if it is in the same file and object, which has as many sites of this image as before,
    /// and it has kept its id or its place among them. If false, it is only the likeliest site:
    /// enough to hold an update or to keep a pull request open, but never to write there.
    pub is_certain: bool,
}

/// How close together two sites stand. Each includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Nearness {
    Anywhere,
    SameFile,
    SameObject,
    SameKeys,
    SameId,
}

/// How much of their references two sites share. Each includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Likeness {
    Image,
    ImageAndTag,
    WholeReference,
}

/// The ways to recognise a site, from the best evidence to the weakest.
const ROUNDS: [(Nearness, Likeness); 11] = [
    // The site has stayed where it was.
    (Nearness::SameId, Likeness::WholeReference),
    (Nearness::SameKeys, Likeness::WholeReference),
    (Nearness::SameKeys, Likeness::ImageAndTag),
    (Nearness::SameKeys, Likeness::Image),
    // Its container, object or file was renamed.
    (Nearness::SameObject, Likeness::WholeReference),
    (Nearness::SameFile, Likeness::WholeReference),
    (Nearness::Anywhere, Likeness::WholeReference),
    // It was renamed and edited at once.
    (Nearness::SameObject, Likeness::ImageAndTag),
    (Nearness::SameFile, Likeness::ImageAndTag),
    (Nearness::SameObject, Likeness::Image),
    (Nearness::SameFile, Likeness::Image),
];

/// What one round compares of a site. The parts that it ignores are `None`.
#[derive(PartialEq, Eq, Hash)]
struct Traits<'a> {
    image: &'a Name,
    tag: Option<&'a Tag>,
    digest: Option<&'a Digest>,
    file: Option<&'a str>,
    object: Option<&'a str>,
    key_path: Option<KeyPath>,
    occurrence: Option<u32>,
}

impl<'a> Traits<'a> {
    /// `None` for a site at which no reference can be read.
    fn of(site: &'a Site, nearness: Nearness, likeness: Likeness) -> Option<Self> {
        let reference = site.subject.image()?;
        let mut traits = Self {
            image: reference.name(),
            tag: None,
            digest: None,
            file: None,
            object: None,
            key_path: None,
            occurrence: None,
        };
        if likeness >= Likeness::ImageAndTag {
            traits.tag = reference.tag();
        }
        if likeness >= Likeness::WholeReference {
            traits.digest = reference.digest();
        }
        if nearness >= Nearness::SameFile {
            traits.file = Some(&site.path);
        }
        if nearness >= Nearness::SameObject {
            traits.object = site.workload.as_deref();
        }
        if nearness >= Nearness::SameKeys {
            traits.key_path = Some(site.key_path);
        }
        if nearness >= Nearness::SameId {
            traits.occurrence = Some(site.occurrence);
        }
        Some(traits)
    }
}

/// For each of the `earlier` sites, the one of the `later` sites that it has become, unless it is
/// gone.
///
/// A site never becomes one of another image, and no two become the same one. Sites that nothing
/// tells apart are paired in order.
pub fn follow(earlier: &[Arc<Site>], later: &[Arc<Site>]) -> Vec<Option<Successor>> {
    let positions = later_positions(earlier, later);
    let earlier_ranks = ranks(earlier);
    let later_ranks = ranks(later);
    let successor = |from: usize, to: usize| {
        let is_certain = is_certain(
            &earlier[from],
            earlier_ranks[from],
            &later[to],
            later_ranks[to],
        );
        Successor {
            position: to,
            is_certain,
        }
    };
    positions
        .into_iter()
        .enumerate()
        .map(|(from, to)| Some(successor(from, to?)))
        .collect()
}

/// For each of the `earlier` sites, the position of its successor among the `later` ones.
fn later_positions(earlier: &[Arc<Site>], later: &[Arc<Site>]) -> Vec<Option<usize>> {
    let mut positions: Vec<Option<usize>> = vec![None; earlier.len()];
    let mut is_taken = vec![false; later.len()];
    for (nearness, likeness) in ROUNDS {
        if positions.iter().all(Option::is_some) {
            break;
        }
        let mut candidates = by_traits(later, &is_taken, nearness, likeness);
        for (site, position) in earlier.iter().zip(&mut positions) {
            if position.is_none()
                && let Some(traits) = Traits::of(site, nearness, likeness)
                && let Some(found) = candidates.get_mut(&traits).and_then(VecDeque::pop_front)
            {
                *position = Some(found);
                is_taken[found] = true;
            }
        }
    }
    positions
}

/// As [`follow`], but a site that stays in its object is followed to another registry too. Gives the
/// position of each successor.
pub fn follow_across_registries(earlier: &[Arc<Site>], later: &[Arc<Site>]) -> Vec<Option<usize>> {
    let mut positions = later_positions(earlier, later);
    let mut untaken: BTreeSet<usize> = (0..later.len()).collect();
    for position in positions.iter().flatten() {
        untaken.remove(position);
    }
    // The id may change along with the registry, since it includes the `name` of an item of a list.
    for is_near in [has_same_id, is_in_same_object] {
        for (site, position) in earlier.iter().zip(&mut positions) {
            let fits = |other: &Site| is_near(site, other) && is_mirror_of(site, other);
            if position.is_none()
                && let Some(found) = untaken.iter().copied().find(|other| fits(&later[*other]))
            {
                untaken.remove(&found);
                *position = Some(found);
            }
        }
    }
    positions
}

fn has_same_id(one: &Site, other: &Site) -> bool {
    one.id() == other.id()
}

fn is_in_same_object(one: &Site, other: &Site) -> bool {
    one.path == other.path && one.workload == other.workload
}

/// Whether two sites have the same image, perhaps from different registries. They do if the names
/// end alike, or if they have the same digest.
pub fn is_mirror_of(one: &Site, other: &Site) -> bool {
    let Some((one, other)) = one.subject.image().zip(other.subject.image()) else {
        return false;
    };
    let ends_alike = one.name().last_part() == other.name().last_part();
    ends_alike || (one.digest().is_some() && one.digest() == other.digest())
}

/// The positions of the sites that are not taken, grouped by what a round compares.
fn by_traits<'a>(
    sites: &'a [Arc<Site>],
    is_taken: &[bool],
    nearness: Nearness,
    likeness: Likeness,
) -> HashMap<Traits<'a>, VecDeque<usize>> {
    let mut groups: HashMap<Traits, VecDeque<usize>> = HashMap::new();
    for (position, site) in sites.iter().enumerate() {
        if !is_taken[position]
            && let Some(traits) = Traits::of(site, nearness, likeness)
        {
            groups.entry(traits).or_default().push_back(position);
        }
    }
    groups
}

/// Where a site stands among the sites of its object that have its image: the second of three, say.
#[derive(Clone, Copy, Default)]
struct Rank {
    nth: usize,
    of: usize,
}

fn ranks(sites: &[Arc<Site>]) -> Vec<Rank> {
    let none_taken = vec![false; sites.len()];
    let mut ranks = vec![Rank::default(); sites.len()];
    for group in by_traits(sites, &none_taken, Nearness::SameObject, Likeness::Image).values() {
        for (nth, position) in group.iter().enumerate() {
            ranks[*position] = Rank {
                nth,
                of: group.len(),
            };
        }
    }
    ranks
}

fn is_certain(earlier: &Site, earlier_rank: Rank, later: &Site, later_rank: Rank) -> bool {
    let has_stayed = earlier.id() == later.id() || earlier_rank.nth == later_rank.nth;
    is_in_same_object(earlier, later) && earlier_rank.of == later_rank.of && has_stayed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scan::scan;

    /// The sites of a Pod whose containers are written `name=image`.
    fn pod(path: &str, name: &str, containers: &str) -> Vec<Arc<Site>> {
        let mut text = format!(
            "apiVersion: v1\nkind: Pod\nmetadata: {{name: {name}}}\nspec:\n  containers:\n"
        );
        for container in containers.split(' ') {
            let (name, image) = container.split_once('=').unwrap();
            text += &format!("  - {{name: {name}, image: '{image}'}}\n");
        }
        scan(path, text.as_bytes()).sites
    }

    /// Each successor's position, with `?` if it is not certain, or `-` for a site that is gone.
    fn followed(earlier: &[Arc<Site>], later: &[Arc<Site>]) -> String {
        let describe = |successor| match successor {
            Some(Successor {
                position,
                is_certain: true,
            }) => format!("{position}"),
            Some(Successor {
                position,
                is_certain: false,
            }) => format!("{position}?"),
            None => "-".into(),
        };
        follow(earlier, later)
            .into_iter()
            .map(describe)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn a_container_is_followed_by_its_name_and_else_by_what_it_holds() {
        let earlier = pod("a.yaml", "web", "one=app:1 two=app:2");
        for (later, expected) in [
            ("one=app:2 two=app:3", "0 1"),
            ("two=app:3 one=app:4", "1 0"),
            ("first=app:1 second=app:3", "0 1"),
            ("second=app:2 first=app:1", "1? 0?"),
            ("new=app:1 one=app:3 two=app:2", "1? 2?"),
            ("log=log:1 one=app:1 two=app:2", "1 2"),
            ("one=other:1 two=app:2", "- 1?"),
        ] {
            assert_eq!(
                followed(&earlier, &pod("a.yaml", "web", later)),
                expected,
                "{later}"
            );
        }
    }

    #[test]
    fn a_site_is_followed_into_another_file_only_if_it_is_unchanged() {
        let earlier = pod("a.yaml", "web", "c=app:1");
        assert_eq!(followed(&earlier, &pod("a.yaml", "api", "c=app:2")), "0?");
        assert_eq!(followed(&earlier, &pod("b.yaml", "api", "c=app:1")), "0?");
        assert_eq!(followed(&earlier, &pod("b.yaml", "web", "c=app:2")), "-");
    }

    #[test]
    fn a_site_that_was_edited_in_place_is_not_taken_for_its_copy_elsewhere() {
        let later = [
            pod("copy.yaml", "web", "c=app:1"),
            pod("a.yaml", "web", "c=app:2"),
        ]
        .concat();
        assert_eq!(followed(&pod("a.yaml", "web", "c=app:1"), &later), "1");
    }

    #[test]
    fn a_stage_added_to_a_dockerfile_does_not_shift_the_others() {
        let stages = |text: &str| scan("Dockerfile", text.as_bytes()).sites;
        let earlier = stages("FROM app:1\nFROM app:2\n");
        assert_eq!(
            followed(&earlier, &stages("FROM app:3\nFROM app:1\nFROM app:2\n")),
            "1? 2?"
        );
        assert_eq!(
            followed(&earlier, &stages("FROM other:1\nFROM app:4\nFROM app:5\n")),
            "1 2"
        );
    }

    #[test]
    fn of_two_identical_sites_the_one_that_was_edited_is_known() {
        let stages = |text: &str| scan("Dockerfile", text.as_bytes()).sites;
        let earlier = stages("FROM app:1\nFROM app:1\n");
        assert_eq!(
            followed(&earlier, &stages("FROM app:2\nFROM app:1\n")),
            "0 1"
        );
    }
}
