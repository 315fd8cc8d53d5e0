//! Turns Flux's image automation objects into policies.
//!
//! A Flux marker, such as `# {"$imagepolicy": "shop:app"}`, names an ImagePolicy by its id,
//! `namespace:name`. Each imported policy has that id as its name, so the markers can stay and the
//! objects can be deleted.
//!
//! This file finds what each id means in each file. `automations` tells whether Flux pushed to a
//! branch for review, `drafts` makes the policies, and `fields` notes the settings that no policy
//! can carry. `commits` carries over each automation's author, signing key and push options.

mod automations;
mod commits;
mod drafts;
mod fields;

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use self::automations::SourceBranches;
use self::drafts::Drafts;
use super::notes::{NoteKind, Notes};
use super::output::Import;
use super::source::{self, ParsedFile, SourceFile};
use crate::scan::flux::{ObjectMeta, Objects};
use crate::survey::flux::{Catalog, PolicyLookup, Tracked};

/// Only files with one of these words need to be read.
pub const KEYWORDS: [&str; 3] = ["toolkit.fluxcd.io", "ImagePolicy", "$imagepolicy"];

/// Only files with one of these words need to be parsed. Markers are found in the plain text.
const OBJECT_KEYWORDS: [&str; 2] = ["toolkit.fluxcd.io", "ImagePolicy"];

/// The namespace assumed for an ImagePolicy that gives none, and that no marker names.
const USUAL_NAMESPACE: &str = "flux-system";

pub fn import(files: &[SourceFile]) -> Import {
    let mut notes = Notes::default();
    let parsed = source::parse(files, &OBJECT_KEYWORDS, &mut notes);
    let objects = source::objects(&parsed);
    fields::note_fields_without_policy_key(&objects, &mut notes);

    let flux_objects_by_file: Vec<Objects> = parsed.iter().map(read_flux_objects).collect();
    let catalog = Catalog::new(&flux_objects_by_file);
    let has_automations = flux_objects_by_file
        .iter()
        .any(|objects| !objects.automations.is_empty());
    let source_branches = SourceBranches::new(&objects);
    let repository_keys = commits::import(&objects, &source_branches, &mut notes);
    let mut importer = Importer {
        catalog: &catalog,
        source_branches,
        has_automations,
        drafts: Drafts::default(),
        notes,
    };

    for file in files.iter().filter(|file| file.is_named) {
        for id in marker_ids(&file.text) {
            importer.add_marker(&file.path, &id);
        }
    }

    // An ImagePolicy that no marker here names is imported too, since its markers may be in another
    // repository or outside the named paths.
    let marked = MarkedPolicies::new(importer.drafts.ids());
    for (parsed_file, flux_objects) in parsed.iter().zip(&flux_objects_by_file) {
        if !parsed_file.file.is_named {
            continue;
        }
        for (image_policy, _) in &flux_objects.policies {
            if !marked.contains(image_policy) {
                importer.add_unmarked_policy(image_policy);
            }
        }
    }

    let mut notes = importer.notes;
    let policies = importer.drafts.to_policies(&mut notes);
    Import {
        policies,
        repository_keys,
        notes,
    }
}

fn read_flux_objects(parsed: &ParsedFile) -> Objects {
    let mut objects = Objects::read(&parsed.file.path, &parsed.documents);
    // The automations are suspended during a migration, and still show what was wanted.
    for (_, automation) in &mut objects.automations {
        automation.suspend = None;
    }
    objects
}

/// Collects the drafts and notes of one import, from markers and from ImagePolicies.
struct Importer<'a> {
    catalog: &'a Catalog,
    source_branches: SourceBranches<'a>,
    /// True if the checkout has any ImageUpdateAutomation.
    has_automations: bool,
    drafts: Drafts<'a>,
    notes: Notes,
}

impl<'a> Importer<'a> {
    /// Adds what the markers with this id mean in the file at `path`.
    fn add_marker(&mut self, path: &'a str, id: &str) {
        let Some(tracked) = self.look_up(path, id) else {
            return;
        };
        let automations: Vec<_> = self.catalog.automations_covering(path, id).collect();
        if automations.is_empty() && self.has_automations {
            self.notes.add(
                NoteKind::Differs,
                "No automation covers these markers, but tagpin will update them. Remove those \
                 that should stay.",
                format!("{id} in {path}"),
            );
        }
        let by_pull_request = automations.iter().any(|(meta, automation)| {
            self.source_branches
                .pushes_to_other_branch(meta, automation)
        });
        self.drafts.add(id, tracked, by_pull_request, path);
    }

    fn add_unmarked_policy(&mut self, image_policy: &'a ObjectMeta) {
        let namespace = image_policy.namespace.as_deref().unwrap_or(USUAL_NAMESPACE);
        let id = format!("{namespace}:{}", image_policy.name);
        let Some(tracked) = self.look_up(&image_policy.path, &id) else {
            return;
        };
        self.notes.add(
            NoteKind::ToDo,
            "No marker here names these policies. Check each name against its markers, or drop it.",
            &id,
        );
        let by_pull_request = false;
        self.drafts
            .add(&id, tracked, by_pull_request, &image_policy.path);
        if self.drafts.has_several(&id) {
            self.notes.add(
                NoteKind::ToDo,
                "Policies of one name differ. Set the `paths` of each to the files that hold its \
                 markers.",
                id,
            );
        }
    }

    /// The image and rules that `id` stands for in the file at `path`. If there are none that can
    /// be used, a note says why.
    fn look_up(&mut self, path: &str, id: &str) -> Option<&'a Tracked> {
        let subject = format!("{id} in {path}");
        match self.catalog.look_up(path, id) {
            PolicyLookup::Found(tracked) => return Some(tracked),
            PolicyLookup::Unusable(cause) => {
                self.notes
                    .add(NoteKind::NotImported, cause.to_string(), subject)
            }
            PolicyLookup::Absent => self.notes.add(
                NoteKind::NotImported,
                "No ImagePolicy of this name is in the repository. Export it from the cluster, and \
                 import again.",
                subject,
            ),
        }
        None
    }
}

/// The ImagePolicies that markers name.
struct MarkedPolicies {
    /// Each marker's id, both with its namespace and without.
    spellings: HashSet<String>,
}

impl MarkedPolicies {
    fn new<'a>(ids: impl Iterator<Item = &'a str>) -> Self {
        let mut spellings = HashSet::new();
        for id in ids {
            spellings.insert(id.to_owned());
            if let Some((_namespace, name)) = id.split_once(':') {
                spellings.insert(name.to_owned());
            }
        }
        Self { spellings }
    }

    /// An ImagePolicy that gives no namespace may be deployed to any, so its name is enough.
    fn contains(&self, image_policy: &ObjectMeta) -> bool {
        let name = &image_policy.name;
        match &image_policy.namespace {
            Some(namespace) => self.spellings.contains(&format!("{namespace}:{name}")),
            None => self.spellings.contains(name),
        }
    }
}

/// The `namespace:name` of each marker in the text.
fn marker_ids(text: &str) -> BTreeSet<String> {
    static MARKER: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"#.*"\$imagepolicy"\s*:\s*"([^":\s]+:[^":\s]+)[:"]"#).ok());

    let mut ids = BTreeSet::new();
    let Some(marker) = MARKER.as_ref() else {
        return ids;
    };
    for captures in marker.captures_iter(text) {
        if let Some(id) = captures.get(1)
            && !id.as_str().contains(char::is_control)
        {
            ids.insert(id.as_str().to_owned());
        }
    }
    ids
}
