//! The objects in one file, as they are written. One that lacks its required field may be a kustomize patch.

use super::labels::Selector;
use super::patches::Patch;
use super::place::{Meta, literal_namespace};
use crate::config::tags::Direction;
use crate::text::yaml::{Document, Node};

#[derive(Debug, Default)]
pub struct Objects {
    pub repositories: Vec<(Meta, ImageRepository)>,
    pub policies: Vec<(Meta, ImagePolicy)>,
    pub automations: Vec<(Meta, Automation)>,
    pub patches: Vec<Patch>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ImageRepository {
    pub image: Option<String>,
    pub exclusions: Option<Vec<String>>,
    pub suspend: Option<bool>,
}

#[derive(Debug, Clone, Default)]
pub struct ImagePolicy {
    /// Its namespace, if that is stated, and its name.
    pub repository: Option<(Option<String>, String)>,
    pub order: Option<Order>,
    pub pattern: Option<String>,
    pub extract: Option<String>,
    pub reflection: Option<String>,
    pub suspend: Option<bool>,
}

#[derive(Debug, Clone)]
pub enum Order {
    Semver(String),
    Alphabetical(Direction),
    Numerical(Direction),
    UnknownDirection(String),
}

/// An ImageUpdateAutomation.
#[derive(Debug, Clone, Default)]
pub struct Automation {
    /// The name of its GitRepository.
    pub source: Option<String>,
    pub checkout_branch: Option<String>,
    pub push_branch: Option<String>,
    /// `update.path`, without dots or slashes at its ends.
    pub folder: Option<String>,
    pub selector: Option<Selector>,
    pub suspend: Option<bool>,
}

impl Objects {
    pub fn read(path: &str, documents: &[Document]) -> Self {
        let mut objects = Self::default();
        for root in documents.iter().map(Document::root) {
            objects.patches.extend(Patch::all_in(path, root));
            let items = root.get("items").into_iter().flat_map(Node::items);
            for object in std::iter::once(root).chain(items) {
                objects.add(path, object);
            }
        }
        objects
    }

    pub fn is_empty(&self) -> bool {
        self.repositories.is_empty()
            && self.policies.is_empty()
            && self.automations.is_empty()
            && self.patches.is_empty()
    }

    fn add(&mut self, path: &str, object: Node) -> Option<()> {
        object
            .text_at(&["apiVersion"])?
            .strip_prefix("image.toolkit.fluxcd.io/")?;
        let (meta, spec) = (Meta::read(path, object)?, object.get("spec")?);
        let text = |keys: &[&str]| {
            spec.text_at(keys)
                .filter(|text| !text.is_empty())
                .map(String::from)
        };
        let suspend = text(&["suspend"])
            .map(|text| matches!(&*text.to_ascii_lowercase(), "true" | "yes" | "on"));
        match object.text_at(&["kind"])? {
            "ImageRepository" => {
                let texts = |list: Node| {
                    list.items()
                        .filter_map(Node::text)
                        .map(String::from)
                        .collect()
                };
                let exclusions = spec.get("exclusionList").map(texts);
                self.repositories.push((
                    meta,
                    ImageRepository {
                        image: text(&["image"]),
                        exclusions,
                        suspend,
                    },
                ));
            }
            "ImagePolicy" => {
                let namespace =
                    literal_namespace(spec.text_at(&["imageRepositoryRef", "namespace"]));
                let policy = ImagePolicy {
                    repository: text(&["imageRepositoryRef", "name"]).map(|name| (namespace, name)),
                    order: spec.get("policy").and_then(Order::read),
                    pattern: text(&["filterTags", "pattern"]),
                    // Where Flux substitutes variables, `${ts}` has to be written `$${ts}`.
                    extract: text(&["filterTags", "extract"])
                        .map(|template| template.replace("$${", "${")),
                    reflection: text(&["digestReflectionPolicy"]),
                    suspend,
                };
                self.policies.push((meta, policy));
            }
            "ImageUpdateAutomation" => {
                let automation = Automation {
                    source: text(&["sourceRef", "name"]),
                    checkout_branch: text(&["git", "checkout", "ref", "branch"]),
                    push_branch: text(&["git", "push", "branch"]),
                    folder: text(&["update", "path"]).map(|path| tidy(&path)),
                    selector: spec.get("policySelector").map(Selector::read),
                    suspend,
                };
                self.automations.push((meta, automation));
            }
            _ => {}
        }
        Some(())
    }
}

fn tidy(path: &str) -> String {
    path.split('/')
        .filter(|part| !matches!(*part, "" | "." | ".."))
        .collect::<Vec<_>>()
        .join("/")
}

impl Order {
    /// If several are set, Flux takes the first of these.
    fn read(policy: Node) -> Option<Self> {
        let directed = |key, order: fn(Direction) -> Self| {
            let node = policy.get(key).filter(|node| !node.is_null())?;
            Some(match node.text_at(&["order"]).unwrap_or("asc") {
                "asc" => order(Direction::Asc),
                "desc" => order(Direction::Desc),
                other => Self::UnknownDirection(other.into()),
            })
        };
        let semver = policy
            .text_at(&["semver", "range"])
            .map(|range| Self::Semver(range.into()));
        semver
            .or_else(|| directed("alphabetical", Self::Alphabetical))
            .or_else(|| directed("numerical", Self::Numerical))
    }
}

/// An object that an overlay may change in part.
pub trait Patchable: Clone {
    fn is_whole(&self) -> bool;

    /// Its own fields, and those of `base` where it has none.
    fn over(self, base: Self) -> Self;
}

impl Patchable for ImageRepository {
    fn is_whole(&self) -> bool {
        self.image.is_some()
    }

    fn over(self, base: Self) -> Self {
        Self {
            image: base.image,
            exclusions: self.exclusions.or(base.exclusions),
            suspend: self.suspend.or(base.suspend),
        }
    }
}

impl Patchable for ImagePolicy {
    fn is_whole(&self) -> bool {
        self.repository.is_some() && self.order.is_some()
    }

    fn over(self, base: Self) -> Self {
        Self {
            repository: self.repository.or(base.repository),
            order: self.order.or(base.order),
            pattern: self.pattern.or(base.pattern),
            extract: self.extract.or(base.extract),
            reflection: self.reflection.or(base.reflection),
            suspend: self.suspend.or(base.suspend),
        }
    }
}

impl Patchable for Automation {
    fn is_whole(&self) -> bool {
        self.source.is_some()
    }

    fn over(self, base: Self) -> Self {
        Self {
            source: base.source,
            checkout_branch: self.checkout_branch.or(base.checkout_branch),
            push_branch: self.push_branch.or(base.push_branch),
            folder: self.folder.or(base.folder),
            selector: self.selector.or(base.selector),
            suspend: self.suspend.or(base.suspend),
        }
    }
}

impl Automation {
    /// Whether Flux would write to this file. A variable in `update.path` may stand for any folder.
    pub fn covers(&self, path: &str) -> bool {
        let mut parts = path.split('/');
        let mut folders = self
            .folder
            .iter()
            .flat_map(|folder| folder.split_terminator('/'));
        self.suspend != Some(true)
            && folders.all(|folder| {
                parts
                    .next()
                    .is_some_and(|part| part == folder || folder.contains("${"))
            })
    }
}
