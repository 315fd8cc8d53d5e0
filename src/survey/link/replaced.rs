//! Finds the images that do not reach a registry as they are written, because another file
//! replaces, cuts or builds them. A digest would do harm at their sites.

use std::collections::HashMap;
use std::sync::Arc;

use super::overlays::Overlays;
use crate::config::Format;
use crate::image::{Name, Reference, Tag};
use crate::scan::Site;
use crate::scan::cross_file::CrossFileFact;
use crate::scan::deployers::kustomize::is_folder_file;
use crate::scan::paths::folder;
use crate::survey::deployment::Search;

/// What the kustomizations, Skaffold files and Compose files of a tree do to images.
///
/// Each path that is stored here is that of a file that does so, for the message to the user.
#[derive(Debug, Default)]
pub struct Replacements {
    pub overlays: Overlays,
    /// The names that Skaffold replaces, in whatever manifest.
    skaffold_names: HashMap<String, Arc<str>>,
    /// The first Skaffold file that does not parse, and so may replace any name.
    unreadable: Option<Arc<str>>,
    built: HashMap<ComposeImage, Arc<str>>,
}

/// An image in a Compose file, as a key that is equal wherever the same local build is meant.
#[derive(Debug, PartialEq, Eq, Hash)]
struct ComposeImage {
    /// The file or folder within which the name means that build.
    scope: String,
    name: Name,
    tag: Tag,
}

impl ComposeImage {
    fn new(path: &str, image: &Reference) -> Self {
        // A name of one word is local to all the Compose files of a folder. Any other may be
        // pushed, for another file to pull.
        let is_one_word = !image.typed_name().contains('/');
        let scope = if is_one_word { folder(path) } else { path };
        Self {
            scope: scope.into(),
            name: image.name().clone(),
            tag: image.tag_or_latest(),
        }
    }
}

/// Why a digest at a site would do harm. Each `path` is that of the file that causes it.
#[derive(Debug, thiserror::Error)]
pub enum Objection<'a> {
    #[error("{path} has Compose build this image (`build`), so no registry has its digest")]
    Built { path: &'a str },
    #[error(
        "a replacement in {path} may cut it at `:`, which a digest would spoil; if it does not, \
         add `# tagpin: track`"
    )]
    Cut { path: &'a str },
    #[error(
        "{path} renames it without giving a tag, so a digest would go along to another \
         repository; add `newTag` there"
    )]
    Renamed { path: &'a str },
    #[error("{path} replaces this name, so it is not what runs")]
    Replaced { path: &'a str },
    #[error(
        "{path} replaces this tag, as does every other overlay that includes it, so it is not what \
         runs; if it does run, add `# tagpin: track`"
    )]
    Overridden { path: &'a str },
    #[error("{path} might replace this name, but does not parse; correct it, or write a tag here")]
    MaybeReplaced { path: &'a str },
}

impl Replacements {
    pub fn new(search: &Search) -> Self {
        let mut result = Self {
            overlays: Overlays::new(search),
            built: built_images(search.facts.iter().copied()),
            ..Self::default()
        };
        for &(path, fact) in search.facts {
            match fact {
                CrossFileFact::Replaces { name } => {
                    let entry = result.skaffold_names.entry(name.clone());
                    entry.or_insert_with(|| Arc::clone(path));
                }
                CrossFileFact::Unreadable if !is_folder_file(path) => {
                    result.unreadable.get_or_insert_with(|| Arc::clone(path));
                }
                _ => {}
            }
        }
        result
    }

    /// Why a digest at this site would do harm or no good, or `None` if it would not.
    pub fn objection<'a>(&'a self, site: &'a Site) -> Option<Objection<'a>> {
        let image = site.subject.image()?;
        match site.format {
            Format::Compose => {
                let path = self.built.get(&ComposeImage::new(&site.path, image))?;
                Some(Objection::Built { path })
            }
            Format::Kubernetes | Format::Kustomize | Format::Helm => {
                let objection = self.overlays.objection(site);
                objection.or_else(|| self.objection_of_skaffold(image))
            }
            _ => None,
        }
    }

    fn objection_of_skaffold(&self, image: &Reference) -> Option<Objection<'_>> {
        // Only a name with no tag is taken for a placeholder.
        if image.tag().is_some() {
            return None;
        }
        if let Some(path) = self.skaffold_names.get(image.typed_name()) {
            return Some(Objection::Replaced { path });
        }
        let path = self.unreadable.as_ref()?;
        Some(Objection::MaybeReplaced { path })
    }
}

/// The images that Compose builds, each with the path of the file that has the `build` key. That
/// may be another file of the same folder than the one that names the image.
fn built_images<'a>(
    facts: impl Iterator<Item = (&'a Arc<str>, &'a CrossFileFact)> + Clone,
) -> HashMap<ComposeImage, Arc<str>> {
    let mut build_paths = HashMap::new();
    for (path, fact) in facts.clone() {
        if let CrossFileFact::Builds { service } = fact {
            build_paths.entry((folder(path), service)).or_insert(path);
        }
    }

    let mut built = HashMap::new();
    for (path, fact) in facts {
        let CrossFileFact::Runs {
            service,
            image,
            is_built,
        } = fact
        else {
            continue;
        };
        let build_path = if *is_built {
            Some(path)
        } else {
            build_paths.get(&(folder(path), service)).copied()
        };
        if let Some(build_path) = build_path {
            built.insert(ComposeImage::new(path, image), Arc::clone(build_path));
        }
    }
    built
}
