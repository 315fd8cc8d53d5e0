//! Settles the pin of a chart's default image: whether it stays, is renewed or is removed.

use std::sync::Arc;

use super::deployment::Deployment;
use super::link::Stacks;
use super::rendered::SiteFinding;
use crate::scan::default_pins::{DefaultPin, Upkeep};
use crate::scan::site::WriteTarget;
use crate::scan::{Obstacle, Site};

pub fn settle(site: &Arc<Site>, finding: Option<&SiteFinding>, stacks: &Stacks) -> Arc<Site> {
    let Some(DefaultPin::Written(pin)) = site.default_pin() else {
        return Arc::clone(site);
    };
    if let Some(upkeep) = finding.and_then(|finding| finding.upkeep.clone()) {
        return Arc::new(site.with_upkeep(upkeep));
    }
    let Some(pinned_version) = &pin.chart_version else {
        return Arc::clone(site);
    };
    let readers = stacks.readers_of(site);
    let deployments: Vec<&Deployment> = readers
        .iter()
        .map(|position| &stacks.deployments[*position])
        .collect();
    let Some(version) = other_version(&deployments, pinned_version) else {
        return Arc::clone(site);
    };
    let obstacle = match site.obstacle.as_deref() {
        Some(Obstacle::Failed(failure)) => Obstacle::Failed(failure.clone()),
        _ => Obstacle::Outdated(format!(
            "this pins a default image of chart version {pinned_version}, but the chart is now {version}, \
             which may need another; run `tagpin pin`, or delete the line"
        )),
    };
    Arc::new(Site {
        obstacle: Some(Arc::new(obstacle)),
        ..Site::clone(site)
    })
}

/// The version that the pin's chart has now, if that is not the pin's.
///
/// One object may deploy several charts, each with homes for pins of its own. The pin is current if
/// all the deployments of some home have its version.
fn other_version(deployments: &[&Deployment], pinned_version: &str) -> Option<String> {
    let known = || {
        deployments
            .iter()
            .filter(|deployment| deployment.chart.is_ok())
    };
    let differs = |deployment: &&&Deployment| deployment.exact_version() != Some(pinned_version);
    for deployment in known() {
        let mut of_same_home = known().filter(|other| other.pin_homes == deployment.pin_homes);
        if !of_same_home.any(|other| differs(&other)) {
            return None;
        }
    }
    let chart = known().find(differs)?.chart.as_ref().ok()?;
    Some(
        chart
            .exact_version()
            .map_or_else(|| chart.to_string(), String::from),
    )
}

impl Site {
    /// This pin of a default image, with another upkeep.
    pub fn with_upkeep(&self, upkeep: Upkeep) -> Self {
        let mut site = self.clone();
        if let Some(DefaultPin::Written(pin)) = self.default_pin() {
            let mut pin = pin.clone();
            pin.upkeep = upkeep;
            site.place = WriteTarget::Default(Arc::new(DefaultPin::Written(pin)));
        }
        site
    }

    /// What an edit does to the site, if it is the written pin of a default image.
    pub fn upkeep(&self) -> Option<&Upkeep> {
        match self.default_pin()? {
            DefaultPin::Written(pin) => Some(&pin.upkeep),
            DefaultPin::New(_) => None,
        }
    }

    pub fn is_to_be_removed(&self) -> bool {
        self.upkeep() == Some(&Upkeep::Remove)
    }
}
