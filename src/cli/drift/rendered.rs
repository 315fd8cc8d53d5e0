//! Indexes the images that charts and kustomizations give each container.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::image_pins::{PinnedDigests, Place};
use crate::decide::deployed::{Container, Source, SourceKind};
use crate::image::{Name, Reference, Tag};

/// What the renderings of the checkouts run. `Pins` asks it before it looks at any site.
#[derive(Default)]
pub struct RenderedPins {
    /// By workload, spelt as a site's is, and then by the container's name.
    by_container: HashMap<Arc<str>, HashMap<String, RenderedContainer>>,
    /// The images that have a site in something that could not be rendered.
    unrendered_images: HashSet<Name>,
    /// The workloads that a plain manifest defines.
    plain_workloads: HashSet<Arc<str>>,
}

/// What the renderings give one container. Several may have it, as overlays of one base do.
#[derive(Default)]
pub struct RenderedContainer {
    /// An image that is not pinned has an empty entry.
    pub by_image: BTreeMap<Name, PinnedDigests>,
    unpinned: HashSet<(Name, Tag)>,
    ignored: HashSet<Name>,
    /// As in [`Source::files_out_of_scope`].
    files_out_of_scope: usize,
}

impl RenderedPins {
    pub fn add(&mut self, source: &Source) {
        if source.kind == SourceKind::Manifest {
            self.plain_workloads.insert(Arc::clone(&source.name));
            return;
        }
        if source.contents().is_none() {
            let sites = source.sites.iter().filter(|one| one.position.is_some());
            let images = sites.filter_map(|one| one.site.subject.image());
            let names = images.map(|image| image.name().clone());
            self.unrendered_images.extend(names);
        }
        for container in source.containers() {
            self.add_container(source, container);
        }
    }

    /// A base that the user names is read by the overlays of every cluster. So of the sources that
    /// have a container, only those count that read the least outside the named paths.
    fn add_container(&mut self, source: &Source, container: &Container) {
        let (Some(workload), Some(name)) = (&container.workload, &container.name) else {
            return;
        };
        let of_workload = self.by_container.entry(Arc::clone(workload)).or_default();
        let rendered = of_workload.entry(name.clone()).or_default();
        if rendered.by_image.is_empty() || source.files_out_of_scope < rendered.files_out_of_scope {
            *rendered = RenderedContainer {
                files_out_of_scope: source.files_out_of_scope,
                ..RenderedContainer::default()
            };
        }
        if source.files_out_of_scope == rendered.files_out_of_scope {
            rendered.add(source, container);
        }
    }

    pub fn container(&self, workload: &str, name: &str) -> Option<&RenderedContainer> {
        self.by_container.get(workload)?.get(name)
    }

    /// Whether something that was not rendered may give this workload this image too.
    pub fn may_lack(&self, workload: &str, image: &Name) -> bool {
        self.unrendered_images.contains(image) || self.plain_workloads.contains(workload)
    }
}

impl RenderedContainer {
    fn add(&mut self, source: &Source, container: &Container) {
        let image = &container.image;
        let name = image.name();
        if container.ignored_by.is_some() {
            self.ignored.insert(name.clone());
        }
        let digests = self.by_image.entry(name.clone()).or_default();
        match image.digest() {
            Some(digest) => {
                let entry = digests.entry(digest.clone());
                entry.or_insert_with(|| place_of_pin(source, image));
            }
            None => {
                self.unpinned.insert((name.clone(), image.tag_or_latest()));
            }
        }
    }

    pub fn ignores(&self, image: &Name) -> bool {
        self.ignored.contains(image)
    }

    /// Whether git, too, asks for this tag with no digest.
    pub fn has_unpinned(&self, image: &Reference) -> bool {
        let name_and_tag = (image.name().clone(), image.tag_or_latest());
        image.digest().is_none() && self.unpinned.contains(&name_and_tag)
    }

    pub fn are_all_pinned(&self) -> bool {
        self.unpinned.is_empty() && self.ignored.is_empty()
    }
}

/// The site that has the image's digest. A remote chart's own digest has none, so its release stands in.
fn place_of_pin(source: &Source, image: &Reference) -> Place {
    for one in &source.sites {
        let digest = one.site.subject.image().and_then(Reference::digest);
        if digest == image.digest() {
            return Place::of(&one.site);
        }
    }
    Place {
        path: Arc::clone(&source.path),
        line: source.line,
    }
}
