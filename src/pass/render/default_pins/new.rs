//! Finds a pin for each default image of one object that has none.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::json;

use super::image::{DefaultImage, WAY_COUNT, Way};
use super::persons::{PersonsImage, selects_a_manifest};
use super::written::fields_with_digests;
use super::{only_version, share_homes};
use crate::config::chart::Render;
use crate::decide::proof::spots::{self, DeploymentValues, Spot};
use crate::decide::proof::{ImagePlace, Strictness};
use crate::failure::Failure;
use crate::image::Reference;
use crate::pass::render::group::{Candidate, Group, Outcome, Search};
use crate::pass::render::trials::{TrialEdit, Trials};
use crate::scan::Site;
use crate::scan::default_pins::{self, NewPin, PinHome, PinSpot};
use crate::survey::deployment::{Deployment, has_stand_in, merge_values};
use crate::survey::{Settings, Survey, Tree};

/// The deployments of one object, which all render.
struct Object<'a> {
    survey: &'a Survey,
    /// The first of them. They all have its file and its homes for pins.
    deployment: &'a Deployment,
    position: usize,
    positions: Vec<usize>,
}

/// The new sites for the default images of the object that has the deployment at `position`.
pub async fn find_new_pins(
    group: &mut Group<'_>,
    survey: &Survey,
    position: usize,
    persons_images: &[PersonsImage],
) -> Result<Vec<(Arc<Site>, Arc<Settings>)>, Failure> {
    let deployment = &survey.deployments()[position];
    let mut positions: Vec<usize> = group.trials.keys().copied().collect();
    positions.retain(|other| share_homes(&survey.deployments()[*other], deployment));
    let object = Object {
        survey,
        deployment,
        position,
        positions,
    };
    if let Some(failure) = group.failure_among(&object.readers()) {
        return Err(failure);
    }

    let mut images = object.unpinned_images(group)?;
    images.retain(|default| object.is_to_be_pinned(&default.image, persons_images));
    let earlier_count = group.proven.len();
    for choice in 0..WAY_COUNT {
        object.search_pins(group, &mut images, choice).await?;
    }

    let proven = group.proven[earlier_count..].iter();
    let mut sites: Vec<Site> = proven
        .map(|candidate| Site::clone(&candidate.edit.site))
        .collect();
    for default in images {
        if !default.fields.is_subset(&group.pinned_fields) {
            sites.extend(object.unpinnable_site(default));
        }
    }
    Ok(sites
        .into_iter()
        .map(|site| survey.settle_new(site))
        .collect())
}

/// A site for a default image of this deployment, in its first home. `None` if it has no home.
pub fn site_in(deployment: &Deployment, image: Reference) -> Option<Site> {
    let home = deployment.pin_homes.first()?.clone();
    Some(site_for(deployment, image, NewPin { home, spot: None }))
}

fn site_for(deployment: &Deployment, image: Reference, pin: NewPin) -> Site {
    let path = Arc::clone(&deployment.path);
    Site::for_new_default_pin(
        path,
        deployment.line,
        deployment.workload.clone(),
        image,
        pin,
    )
}

impl Object<'_> {
    /// The positions of the deployments that a new line in this object may change.
    fn readers(&self) -> Vec<usize> {
        self.survey.charts_of_pins_in(self.deployment)
    }

    fn unpinned_images(&self, group: &Group) -> Result<Vec<DefaultImage>, Failure> {
        let mut images: BTreeMap<String, DefaultImage> = BTreeMap::new();
        for position in &self.positions {
            let Some(trials) = group.rendered(*position) else {
                continue;
            };
            let selects_hooks = trials.release()?.post_renders_hooks;
            for deployed in trials.before.images() {
                let field = (*position, deployed.field);
                if deployed.image.digest().is_some() || group.pinned_fields.contains(&field) {
                    continue;
                }
                let default =
                    images
                        .entry(deployed.image.to_string())
                        .or_insert_with(|| DefaultImage {
                            image: deployed.image,
                            fields: BTreeSet::new(),
                            selectable_fields: BTreeSet::new(),
                            obstacle: None,
                        });
                if deployed.place == ImagePlace::Container
                    && (selects_hooks || !deployed.is_in_hook)
                {
                    default.selectable_fields.insert(field.clone());
                }
                default.fields.insert(field);
            }
        }
        Ok(images.into_values().collect())
    }

    fn is_to_be_pinned(&self, image: &Reference, persons_images: &[PersonsImage]) -> bool {
        let is_persons = persons_images.iter().any(|written| written.may_be(image));
        let Some(site) = site_in(self.deployment, image.clone()) else {
            return false;
        };
        let (_, settings) = self.survey.settle_new(site);
        let has_variable = has_stand_in(&image.to_string());
        !is_persons && !has_variable && settings.render() == Render::Pin && !settings.ignores()
    }

    /// Tries one way for each image that is not wholly pinned yet.
    async fn search_pins(
        &self,
        group: &mut Group<'_>,
        images: &mut [DefaultImage],
        choice: usize,
    ) -> Result<(), Failure> {
        let mut owners = Vec::new();
        let mut searches = Vec::new();
        for (owner, default) in images.iter_mut().enumerate() {
            if default.fields.is_subset(&group.pinned_fields) {
                continue;
            }
            let places = match default.ways()[choice] {
                Way::Selector => self.selector_candidates(group, default),
                Way::Values => {
                    self.values_candidates(group, default, spots::naming)
                        .await?
                }
                Way::NamelessValues => {
                    self.values_candidates(group, default, spots::nameless)
                        .await?
                }
            };
            owners.extend(std::iter::repeat_n(owner, places.len()));
            searches.extend(places.into_iter().map(Search::of));
        }

        let mut taken_fields = group.pinned_fields.clone();
        taken_fields.extend(fields_with_digests(group));
        let judge =
            |search: usize, outcome: &Outcome| images[owners[search]].judge(outcome, &taken_fields);
        group.search(&mut searches, judge).await;
        for (owner, search) in owners.into_iter().zip(searches) {
            if let Some(failure) = search.failure {
                return Err(failure);
            }
            if let (None, Some(harm)) = (search.proven, search.harm) {
                images[owner].refuse(format!("a digest for it would {harm}"));
            }
        }
        Ok(())
    }

    fn selector_candidates(
        &self,
        group: &Group,
        default: &mut DefaultImage,
    ) -> Vec<Vec<Candidate>> {
        let is_selector =
            |home: &&PinHome| matches!(home, PinHome::PostRenderer(_) | PinHome::Images(_));
        let Some(home) = self.deployment.pin_homes.iter().find(is_selector) else {
            return Vec::new();
        };
        if default.selectable_fields.is_subset(&group.pinned_fields) {
            return Vec::new();
        }
        if matches!(home, PinHome::Images(_))
            && selects_a_manifest(self.survey, &self.deployment.path, &default.image)
        {
            return Vec::new();
        }
        let pin = NewPin {
            home: home.clone(),
            spot: None,
        };
        let candidate = self.candidate(group, default, [pin].into_iter());
        candidate
            .into_iter()
            .map(|candidate| vec![candidate])
            .collect()
    }

    async fn values_candidates(
        &self,
        group: &Group<'_>,
        default: &mut DefaultImage,
        places_for: fn(&Reference, &DeploymentValues) -> Vec<Vec<Spot>>,
    ) -> Result<Vec<Vec<Candidate>>, Failure> {
        let Some(version) = only_version(group, self.position) else {
            let cause = "only a pin in values could reach it, and that needs one exact version of the chart";
            default.refuse(cause.into());
            return Ok(Vec::new());
        };
        let mut gaps = self
            .positions
            .iter()
            .flat_map(|position| &group.deployments[*position].gaps);
        if let Some(gap) = gaps.next() {
            default.refuse(format!(
                "a pin in values might overrule those of {gap}, which tagpin does not read"
            ));
            return Ok(Vec::new());
        }

        let rendered: Vec<&Trials> = self
            .positions
            .iter()
            .filter_map(|position| group.rendered(*position))
            .collect();
        let Some(first) = rendered.first() else {
            return Ok(Vec::new());
        };
        let defaults = first.chart_defaults().await?;
        let mut given = json!({});
        for trials in &rendered {
            merge_values(&mut given, &trials.release()?.given_values());
        }
        let mut merged = defaults.values.clone();
        merge_values(&mut merged, &given);
        let values = DeploymentValues {
            merged: &merged,
            given: &given,
            chart_versions: &defaults.versions,
        };

        let mut places = Vec::new();
        for spots in places_for(&default.image, &values) {
            let mut candidates = Vec::new();
            for spot in spots {
                let spot = PinSpot {
                    keys: spot.keys,
                    prefix: spot.prefix,
                    form: spot.form,
                    chart_version: version.into(),
                };
                let homes = self.deployment.pin_homes.iter();
                let pins = homes
                    .filter(|home| {
                        matches!(home, PinHome::Values { .. } | PinHome::Parameters { .. })
                    })
                    .map(|home| NewPin {
                        home: home.clone(),
                        spot: Some(spot.clone()),
                    });
                candidates.extend(self.candidate(group, default, pins));
            }
            places.push(candidates);
        }
        Ok(places)
    }

    /// The candidate for the first of these pins that the file has room for.
    fn candidate(
        &self,
        group: &Group,
        default: &mut DefaultImage,
        pins: impl Iterator<Item = NewPin>,
    ) -> Option<Candidate> {
        let path = &self.deployment.path;
        let bytes = group.rendered(self.position)?.files.read(path)?;
        for pin in pins {
            if let Err(error) = default_pins::can_add(path, &bytes, &pin) {
                default.refuse(error.to_string());
                continue;
            }
            let key = match &pin.spot {
                Some(spot) => format!("{} {}", self.position, spot.keys.join(".")),
                None => format!("{} {}", self.position, default.image),
            };
            let site = site_for(self.deployment, default.image.clone(), pin);
            return Some(Candidate {
                edit: TrialEdit::with_made_up_digest(site, Strictness::OnlyImage),
                readers: self.readers(),
                key,
                is_fallback: false,
            });
        }
        None
    }

    fn unpinnable_site(&self, mut default: DefaultImage) -> Option<Site> {
        if default.obstacle.is_none() {
            default.refuse("none of the chart's values gives it a digest".into());
        }
        Some(Site {
            obstacle: default.obstacle.map(Arc::new),
            ..site_in(self.deployment, default.image)?
        })
    }
}
