//! Names that do not reach a registry as they are written, because another file replaces, cuts or builds them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use regex::RegexSet;

use crate::config::Format;
use crate::image::{Name, Reference, Tag};
use crate::scan::Site;
use crate::scan::clue::Clue;
use crate::scan::source::folder;

/// Each value is the path of the first file that says so.
#[derive(Debug, Default)]
pub struct Replaced {
    replaced: Names,
    /// Those that get another name and keep their tag.
    renamed: Names,
    unreadable: Option<Arc<str>>,
    /// By the kind and name that a replacement selects, one of which may be empty.
    cut: HashMap<(String, String), Arc<str>>,
    /// By the folder of that replacement. Kustomize applies `images` first.
    cut_in: HashMap<String, Arc<str>>,
    built: HashMap<(String, Name, Tag), Arc<str>>,
}

/// Kustomize compares names as they are spelt, and reads each as a regular expression.
#[derive(Debug, Default)]
struct Names {
    literal: HashMap<String, Arc<str>>,
    patterns: RegexSet,
    pattern_paths: Vec<Arc<str>>,
}

impl Replaced {
    pub fn new<'a>(clues: impl Iterator<Item = (&'a Arc<str>, &'a Clue)>) -> Self {
        let (mut replaced, mut renamed, mut unreadable) = (Vec::new(), Vec::new(), None);
        let (mut builders, mut services) = (HashMap::new(), Vec::new());
        let (mut cut, mut cut_in) = (HashMap::new(), HashMap::new());
        for (path, clue) in clues {
            match clue {
                Clue::Replaces { name, keeps_tag } => {
                    replaced.push((name, path));
                    renamed.extend(keeps_tag.then_some((name, path)));
                }
                Clue::Cuts { kind, name } => {
                    cut.entry((kind.clone(), name.clone()))
                        .or_insert_with(|| Arc::clone(path));
                    cut_in
                        .entry(folder(path).into())
                        .or_insert_with(|| Arc::clone(path));
                }
                Clue::Unreadable => unreadable = unreadable.or(Some(Arc::clone(path))),
                Clue::Builds { service } => {
                    drop(builders.entry((folder(path), service)).or_insert(path))
                }
                Clue::Runs {
                    service,
                    image,
                    is_built,
                } => services.push((path, service, image, *is_built)),
                Clue::Flux(_) | Clue::Chart { .. } | Clue::UsesTag { .. } | Clue::ImageMap(_) => {}
            }
        }
        let built = services
            .into_iter()
            .filter_map(|(path, service, image, is_built)| {
                let builder = if is_built {
                    path
                } else {
                    builders.get(&(folder(path), service))?
                };
                Some((as_built(path, image), Arc::clone(builder)))
            });
        Self {
            replaced: Names::new(replaced),
            renamed: Names::new(renamed),
            unreadable,
            cut,
            cut_in,
            built: built.collect(),
        }
    }

    /// Why a digest at this site would do harm.
    pub fn objection(&self, site: &Site) -> Option<String> {
        let image = site.subject.image()?;
        let name = image.typed_name();
        match site.format {
            Format::Compose => {
                let path = self.built.get(&as_built(&site.path, image))?;
                Some(format!(
                    "{path} has Compose build this image (`build`), so no registry has its digest"
                ))
            }
            Format::Kubernetes | Format::Kustomize | Format::Helm => {
                if let Some(path) = self
                    .cutter(site)
                    .filter(|_| site.marker.is_none() && image.digest().is_none())
                {
                    return Some(format!(
                        "a replacement in {path} may cut it at `:`, which a digest would spoil; if it does not, \
                         add `# tagpin: track`"
                    ));
                }
                if let Some(path) = self.renamed.find(name) {
                    return Some(format!(
                        "{path} renames it without giving a tag, so a digest would go along to another repository; \
                         add `newTag` there"
                    ));
                }
                match (image.tag(), self.replaced.find(name), &self.unreadable) {
                    (None, Some(path), _) => {
                        Some(format!("{path} replaces this name, so it is not what runs"))
                    }
                    (None, None, Some(path)) => Some(format!(
                        "{path} might replace this name, but does not parse; correct it, or write a tag here"
                    )),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn cutter(&self, site: &Site) -> Option<&Arc<str>> {
        match site.format {
            Format::Kustomize => self.cut_in.get(folder(&site.path)),
            Format::Kubernetes if !self.cut.is_empty() => {
                let (kind, name) = site.workload.as_deref()?.split_once(' ')?;
                let name = name.rsplit('/').next()?;
                let selectors = [(kind, name), (kind, ""), ("", name)];
                selectors
                    .into_iter()
                    .find_map(|(kind, name)| self.cut.get(&(kind.into(), name.into())))
            }
            _ => None,
        }
    }
}

/// A name of one word is local to all the Compose files of a folder. Any other may be pushed, for another file to pull.
fn as_built(path: &str, image: &Reference) -> (String, Name, Tag) {
    let reach = if image.typed_name().contains('/') {
        path
    } else {
        folder(path)
    };
    (reach.into(), image.name().clone(), image.tag_or_latest())
}

impl Names {
    fn new(names: Vec<(&String, &Arc<str>)>) -> Self {
        let anchored = |name: &str| format!("^(?:{name})$");
        let is_pattern = |name: &str| {
            name.contains(['*', '+', '|']) && regex::Regex::new(&anchored(name)).is_ok()
        };
        // Overlays repeat each other, and a set that is too large to compile would match nothing.
        let mut seen = HashSet::new();
        let distinct = names.into_iter().filter(|(name, _)| seen.insert(*name));
        let (patterns, literal): (Vec<_>, Vec<_>) =
            distinct.partition(|(name, _)| is_pattern(name));
        Self {
            literal: literal
                .into_iter()
                .map(|(name, path)| (name.clone(), Arc::clone(path)))
                .collect(),
            patterns: RegexSet::new(patterns.iter().map(|(name, _)| anchored(name)))
                .unwrap_or_default(),
            pattern_paths: patterns
                .into_iter()
                .map(|(_, path)| Arc::clone(path))
                .collect(),
        }
    }

    fn find(&self, name: &str) -> Option<&Arc<str>> {
        let by_pattern = || {
            self.pattern_paths
                .get(self.patterns.matches(name).into_iter().next()?)
        };
        self.literal.get(name).or_else(|| {
            if self.patterns.is_empty() {
                None
            } else {
                by_pattern()
            }
        })
    }
}
