//! Follows one site's image up through the kustomizations that include it, to see what each root
//! makes of it.

use std::collections::HashSet;
use std::sync::Arc;

use super::graph::UnitId;
use super::roots::{Includer, Roots};
use crate::config::Format;
use crate::scan::Site;
use crate::scan::deployers::kustomize::{ImageRule, Kustomization};
use crate::scan::site::WriteTarget;
use crate::survey::tree::folder_prefix;

/// An image is followed through no more layers than this. Past them, it is taken to run.
const MAX_STEPS: usize = 100_000;

/// What the roots make of one site's image. Each path is that of the first file that does so.
#[derive(Debug, Default)]
pub struct Fate<'a> {
    /// True if some root deploys the site's own tag.
    pub runs: bool,
    /// In some root, this file gives it another tag or a digest.
    pub replaced_by: Option<&'a Arc<str>>,
    /// In some root, this file gives it another name, and it keeps its tag and digest.
    pub renamed_by: Option<&'a Arc<str>>,
    /// This file selects it by its tag.
    pub selected_by: Option<&'a Arc<str>>,
    /// This file may include it and replace it, but does not parse.
    pub unreadable: Option<&'a Arc<str>>,
    /// This file may replace it, or makes another tag out of its own.
    pub maybe_replaced_by: Option<&'a Arc<str>>,
    /// The files whose replacements get to see the site's own tag.
    pub seen_by: Vec<&'a Arc<str>>,
    /// The entries of `images` that give it the version with which it is deployed.
    pub versions: Vec<ImageEntry>,
}

/// Identifies an entry of `images` by what both its rule and its site tell.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ImageEntry {
    path: Arc<str>,
    workload: Option<Arc<str>>,
    name: String,
    tag: Option<String>,
}

/// An image at one point of its way up.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Image<'a> {
    name: &'a str,
    tag: Option<&'a str>,
    /// The unit, the layer and the position of the last rule that has set its version.
    versioned_at: Option<(UnitId, usize, usize)>,
    renamed_by: Option<&'a Arc<str>>,
    is_past_unreadable: bool,
}

/// An image that is about to meet the rule at position `rule` of a layer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Step<'a> {
    at: Includer,
    rule: usize,
    image: Image<'a>,
}

impl ImageEntry {
    /// The entry that a site of the Kustomize format would be.
    pub fn of_site(site: &Site) -> Option<Self> {
        let image = site.subject.image()?;
        Some(Self {
            path: Arc::clone(&site.path),
            workload: site.workload.clone(),
            name: image.typed_name().into(),
            tag: image.tag().map(|tag| tag.as_str().into()),
        })
    }
}

impl Roots {
    /// The fate of the image `name:tag` that stands at this site.
    pub fn fate<'a>(&'a self, site: &Site, name: &'a str, tag: Option<&'a str>) -> Fate<'a> {
        let image = Image {
            name,
            tag,
            versioned_at: None,
            renamed_by: None,
            is_past_unreadable: false,
        };
        let mut fate = Fate::default();
        let mut waiting = self.first_steps(site, image, &mut fate);
        waiting.reverse();
        let mut seen = HashSet::new();
        while let Some(step) = waiting.pop() {
            if seen.len() >= MAX_STEPS {
                fate.runs = true;
                break;
            }
            if seen.insert(step) {
                self.take(step, &mut fate, &mut waiting);
            }
        }
        for (folder, settings) in &self.vague {
            if site.format != Format::Kustomize && site.path.starts_with(&folder_prefix(folder)) {
                fate.note_possible_rules(&settings.images, name, tag);
            }
        }
        fate
    }

    /// Every rule of every root.
    pub fn image_rules(&self) -> impl Iterator<Item = &ImageRule> {
        self.layers().flat_map(|layer| &layer.images)
    }

    pub fn has_unreadable(&self) -> bool {
        self.layers().any(|layer| layer.may_replace_any)
    }

    fn layers(&self) -> impl Iterator<Item = &Arc<Kustomization>> {
        let in_units = self.graph.units.iter().flat_map(|unit| &unit.layers);
        in_units.chain(self.vague.iter().map(|(_, layer)| layer))
    }

    fn first_steps<'a>(
        &'a self,
        site: &Site,
        image: Image<'a>,
        fate: &mut Fate<'a>,
    ) -> Vec<Step<'a>> {
        let from_start = |at| Step { at, rule: 0, image };
        let users = self.users_of_settings(&site.path).iter().copied();
        if site.format != Format::Kustomize {
            let mut includers = self.includers_of_file(&site.path);
            if site.format == Format::Helm {
                // Helm values can stand in a kustomization too.
                includers.extend(users);
            }
            return includers.into_iter().map(from_start).collect();
        }

        let entry = ImageEntry::of_site(site);
        let mut steps = Vec::new();
        for at in users {
            let layer = &self.graph.units[at.unit].layers[at.layer];
            let is_own = |rule: &ImageRule| {
                rule.final_name() == image.name && Some(self.entry_of(rule, at.unit)) == entry
            };
            if let Some(position) = layer.images.iter().rposition(is_own) {
                let rule = position + 1;
                steps.push(Step { at, rule, image });
            } else if !matches!(site.place, WriteTarget::Split(_)) {
                // It stands in an inline patch, and patches come before `images`.
                steps.push(from_start(at));
            } else if let Some(root) = self.root_of(at.unit)
                && root.path != site.path
                && site.workload.is_none()
            {
                // The object that applies the folder has put an entry of its own in this one's
                // place.
                fate.replaced_by.get_or_insert(&root.path);
            }
        }
        steps
    }

    /// Takes the image through the rest of one unit, and hands it to the units that include that.
    fn take<'a>(&'a self, step: Step<'a>, fate: &mut Fate<'a>, waiting: &mut Vec<Step<'a>>) {
        let Step { at, mut image, .. } = step;
        let mut first_rule = step.rule;
        let layers = self.graph.units[at.unit].layers.iter().enumerate();
        for (layer, settings) in layers.skip(at.layer) {
            for (position, rule) in settings.images.iter().enumerate().skip(first_rule) {
                image.meet(rule, (at.unit, layer, position), fate);
            }
            first_rule = 0;
            if image.versioned_at.is_none() {
                fate.seen_by.push(&settings.path);
                if settings.may_replace_any {
                    image.is_past_unreadable = true;
                    fate.unreadable.get_or_insert(&settings.path);
                }
            }
        }
        if self.root_of(at.unit).is_some() {
            self.note_outcome(image, fate);
        }
        let includers = self.includers_of_unit(at.unit).iter().rev();
        waiting.extend(includers.map(|&at| Step { at, rule: 0, image }));
    }

    fn note_outcome<'a>(&'a self, image: Image<'a>, fate: &mut Fate<'a>) {
        let Some((unit, layer, position)) = image.versioned_at else {
            fate.runs |= !image.is_past_unreadable;
            fate.renamed_by = fate.renamed_by.or(image.renamed_by);
            return;
        };
        let rule = &self.graph.units[unit].layers[layer].images[position];
        fate.replaced_by.get_or_insert(&rule.path);
        fate.versions.push(self.entry_of(rule, unit));
    }

    fn entry_of(&self, rule: &ImageRule, unit: UnitId) -> ImageEntry {
        let holder = self.root_of(unit).filter(|root| root.path == rule.path);
        let tag = rule.new_tag.as_ref().or(rule.selected_tag.as_ref());
        ImageEntry {
            path: Arc::clone(&rule.path),
            workload: holder.and_then(|root| root.workload.clone()),
            name: rule.final_name().into(),
            tag: tag.map(|tag| tag.to_string()),
        }
    }
}

impl<'a> Image<'a> {
    fn meet(&mut self, rule: &'a ImageRule, place: (UnitId, usize, usize), fate: &mut Fate<'a>) {
        if !rule.selects(self.name, self.tag) {
            return;
        }
        if rule.selected_tag.is_some() && self.versioned_at.is_none() {
            fate.selected_by.get_or_insert(&rule.path);
        }
        if let Some(new_name) = rule.new_name.as_deref()
            && new_name != self.name
        {
            self.name = new_name;
            self.renamed_by = Some(&rule.path);
        }
        if rule.sets_version() {
            self.tag = rule.new_tag.as_deref();
            self.versioned_at = Some(place);
        } else if rule.has_tag_suffix {
            fate.maybe_replaced_by.get_or_insert(&rule.path);
        }
    }
}

impl<'a> Fate<'a> {
    /// Notes what these rules would do, if they do reach the image.
    pub fn note_possible_rules(&mut self, rules: &'a [ImageRule], name: &str, tag: Option<&str>) {
        for rule in rules.iter().filter(|rule| rule.selects(name, tag)) {
            if rule.sets_version() {
                self.maybe_replaced_by.get_or_insert(&rule.path);
            } else if rule.new_name.as_deref().is_some_and(|new| new != name) {
                self.renamed_by.get_or_insert(&rule.path);
            }
        }
    }
}
