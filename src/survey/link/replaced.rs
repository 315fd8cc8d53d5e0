//! Finds the images that do not reach a registry as they are written, because another file
//! replaces, cuts or builds them. A digest would do harm at their sites.

use std::collections::HashMap;
use std::sync::Arc;

use super::name_set::{ListedName, NameSet};
use crate::config::Format;
use crate::image::{Name, Reference, Tag};
use crate::scan::Site;
use crate::scan::cross_file::CrossFileFact;
use crate::scan::paths::folder;

/// What the kustomizations, Skaffold files and Compose files of a tree do to images.
///
/// Each path that is stored here is that of a file that does so, for the message to the user.
#[derive(Debug, Default)]
pub struct Replacements {
    /// The names that a kustomization or Skaffold replaces.
    replaced: NameSet,
    /// Those among them that get another name and keep their tag.
    renamed: NameSet,
    /// The first file that may replace any name, but does not parse.
    unreadable: Option<Arc<str>>,
    /// The objects whose images one of Kustomize's `replacements` cuts at the colon.
    cut_objects: HashMap<ObjectSelector, Arc<str>>,
    /// The folders of those replacements. Kustomize applies `images` first, so the `images` of a
    /// kustomization there are cut too.
    cut_folders: HashMap<String, Arc<str>>,
    built: HashMap<ComposeImage, Arc<str>>,
}

/// The objects that a replacement selects. One of the fields may be empty, and then matches all.
#[derive(Debug, PartialEq, Eq, Hash)]
struct ObjectSelector {
    kind: String,
    name: String,
}

impl ObjectSelector {
    fn new(kind: &str, name: &str) -> Self {
        Self {
            kind: kind.into(),
            name: name.into(),
        }
    }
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
    #[error("{path} might replace this name, but does not parse; correct it, or write a tag here")]
    MaybeReplaced { path: &'a str },
}

impl Replacements {
    /// Each fact comes with the path of its file.
    pub fn new<'a>(facts: impl Iterator<Item = (&'a Arc<str>, &'a CrossFileFact)> + Clone) -> Self {
        let mut result = Self {
            built: built_images(facts.clone()),
            ..Self::default()
        };
        let mut replaced = Vec::new();
        let mut renamed = Vec::new();
        for (path, fact) in facts {
            match fact {
                CrossFileFact::Replaces { name, keeps_tag } => {
                    let listed = ListedName { name, path };
                    replaced.push(listed);
                    if *keeps_tag {
                        renamed.push(listed);
                    }
                }
                CrossFileFact::Cuts { kind, name } => {
                    result.add_cut(ObjectSelector::new(kind, name), path)
                }
                CrossFileFact::Unreadable => {
                    result.unreadable.get_or_insert_with(|| Arc::clone(path));
                }
                _ => {}
            }
        }
        result.replaced = NameSet::new(&replaced);
        result.renamed = NameSet::new(&renamed);
        result
    }

    fn add_cut(&mut self, objects: ObjectSelector, path: &Arc<str>) {
        self.cut_objects
            .entry(objects)
            .or_insert_with(|| Arc::clone(path));
        self.cut_folders
            .entry(folder(path).into())
            .or_insert_with(|| Arc::clone(path));
    }

    /// Why a digest at this site would do harm, or `None` if it would not.
    pub fn objection(&self, site: &Site) -> Option<Objection<'_>> {
        let image = site.subject.image()?;
        match site.format {
            Format::Compose => {
                let path = self.built.get(&ComposeImage::new(&site.path, image))?;
                Some(Objection::Built { path })
            }
            Format::Kubernetes | Format::Kustomize | Format::Helm => {
                self.objection_in_manifest(site, image)
            }
            _ => None,
        }
    }

    fn objection_in_manifest(&self, site: &Site, image: &Reference) -> Option<Objection<'_>> {
        // A marker, or a digest that is there already, shows that a digest does no harm.
        if site.marker.is_none()
            && image.digest().is_none()
            && let Some(path) = self.file_cutting(site)
        {
            return Some(Objection::Cut { path });
        }
        if let Some(path) = self.renamed.file_listing(image.typed_name()) {
            return Some(Objection::Renamed { path });
        }
        // Only a name with no tag is taken for a placeholder.
        if image.tag().is_some() {
            return None;
        }
        if let Some(path) = self.replaced.file_listing(image.typed_name()) {
            return Some(Objection::Replaced { path });
        }
        let path = self.unreadable.as_ref()?;
        Some(Objection::MaybeReplaced { path })
    }

    /// The file with a replacement that may cut this site's image at the colon.
    fn file_cutting(&self, site: &Site) -> Option<&Arc<str>> {
        match site.format {
            Format::Kustomize => self.cut_folders.get(folder(&site.path)),
            Format::Kubernetes if !self.cut_objects.is_empty() => {
                // A workload is written as `Deployment shop/web`.
                let (kind, qualified_name) = site.workload.as_deref()?.split_once(' ')?;
                let name = qualified_name.rsplit('/').next()?;
                let find = |kind, name| self.cut_objects.get(&ObjectSelector::new(kind, name));
                find(kind, name)
                    .or_else(|| find(kind, ""))
                    .or_else(|| find("", name))
            }
            _ => None,
        }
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
