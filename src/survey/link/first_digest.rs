//! Decides where a split site takes its digest, and never guesses at that.
//!
//! For a Helm image map, the first rule that fits applies:
//!
//! 1. A digest that is there keeps its field and form.
//! 2. A policy's `digestField` names the place.
//! 3. The chart has been rendered, and has proven a place.
//! 4. There is no place, and the site is left alone.

use super::{ChartAnswer, Choices, Links};
use crate::scan::formats::helm::ImageMap;
use crate::scan::split::{Content, DigestTarget, Form, Split};
use crate::scan::{Obstacle, Site};

const NO_CHART: &str = "only its chart can say where a digest goes";
const WAYS_OUT: &str =
    "name the chart with a policy's `chart`, name the key with `digestField`, or set `ignore`";

/// Where a site takes its first digest, and what keeps it from being written.
#[derive(Default)]
pub(super) struct DigestPlace {
    /// `None` if the site has a place already, or has none.
    pub target: Option<DigestTarget>,
    pub obstacle: Option<Obstacle>,
}

pub(super) fn place(links: &Links, site: &Site, split: &Split, choices: &Choices) -> DigestPlace {
    let at = |target| DigestPlace {
        target,
        obstacle: choices.chart.obstacle(),
    };
    if split.holds_digest(None) {
        return at(None);
    }
    let Some(map) = &split.helm else {
        return at(split.can_append.then_some(DigestTarget::Tag));
    };
    if let Some(target) = dictated(links, site, split, map, choices) {
        if let Err(error) = split.can_take(&target) {
            return refused(error.to_string());
        }
        return at(Some(target));
    }

    let place = match choices.chart {
        ChartAnswer::NoChart => refused(why_no_chart(links, site)),
        ChartAnswer::NotRendered => at(None),
        ChartAnswer::Rendered(finding) => at(finding.digest_target.clone()),
    };
    // Flux's marker asks for a tag, which can still be kept current where no digest may go.
    let has_flux_marker = site
        .marker
        .as_ref()
        .is_some_and(|marker| marker.flux.is_some());
    if has_flux_marker && matches!(place.obstacle, Some(Obstacle::Refused(_))) {
        return DigestPlace::default();
    }
    place
}

fn refused(reason: String) -> DigestPlace {
    DigestPlace {
        target: None,
        obstacle: Some(Obstacle::Refused(reason)),
    }
}

fn why_no_chart(links: &Links, site: &Site) -> String {
    let mut charts = links
        .stacks
        .readers_of(site)
        .into_iter()
        .map(|position| &links.stacks.deployments[position].chart);
    match charts.next() {
        Some(Ok(_)) => format!(
            "{NO_CHART}, and `render` is `none`; change that, name the key with `digestField`, or set `ignore`"
        ),
        Some(Err(unknown)) => format!("{NO_CHART}, and {unknown}; {WAYS_OUT}"),
        None => format!("{NO_CHART}; {WAYS_OUT}"),
    }
}

/// The place that a person has named, by `digestField` or by a marker.
fn dictated(
    links: &Links,
    site: &Site,
    split: &Split,
    map: &ImageMap,
    choices: &Choices,
) -> Option<DigestTarget> {
    let Some(field) = choices.digest_field else {
        // Nothing but the marker says that this is an image's tag, so it is a tag like any marked one.
        let is_marked = site
            .marker
            .as_ref()
            .is_some_and(|marker| marker.flux.is_none());
        let is_stray =
            matches!(choices.chart, ChartAnswer::NoChart) && links.is_stray_tag(site, map);
        return (is_marked && is_stray).then_some(DigestTarget::Tag);
    };
    // A digest in the values beneath would beat this tag, unless the same key overrides it.
    let beneath = links.stacks.beneath(site, map);
    if let Some((key, form)) = beneath.iter().find_map(|base| base.map.held_digest()) {
        return Some(DigestTarget::Key(key.into(), form));
    }
    if field == "tag" {
        return Some(DigestTarget::Tag);
    }
    let form = match split.field(field).map(|field| &field.content) {
        Some(Content::Digest(_, form)) => *form,
        _ if choices.digest_prefix.unwrap_or(field != "sha") => Form::Whole,
        _ => Form::Hex,
    };
    Some(DigestTarget::Key(field.into(), form))
}
