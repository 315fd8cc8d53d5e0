//! What renderings have shown about the Helm sites of a tree.
//!
//! The survey runs no program. It leaves the obstacle `NotRendered` on each site whose chart is
//! known; a pass asks those charts, and hands the survey a [`ChartFindings`] to settle them with.

use std::collections::HashMap;
use std::sync::Arc;

use super::Settings;
use crate::scan::default_pins::Upkeep;
use crate::scan::split::DigestTarget;
use crate::scan::{Obstacle, Site, SiteId};

#[derive(Debug, Default)]
pub struct ChartFindings {
    pub by_site: HashMap<SiteId, SiteFinding>,
    /// The sites that no file has yet: one for each default image that is to be pinned, and one for
    /// each chart whose default images could not be seen.
    pub new_sites: Vec<(Arc<Site>, Arc<Settings>)>,
}

/// What the charts say about one site.
#[derive(Debug, Clone, Default)]
pub struct SiteFinding {
    /// The name of the image that the site feeds, as the chart spells it.
    pub image_name: Option<String>,
    /// The proven place for a first digest.
    pub digest_target: Option<DigestTarget>,
    pub obstacle: Option<Obstacle>,
    /// What becomes of the pin of a default image.
    pub upkeep: Option<Upkeep>,
}

/// How much a site's chart has to say.
#[derive(Debug, Clone, Copy, Default)]
pub enum ChartAnswer<'a> {
    /// No chart is known, or a policy says `render: none`.
    #[default]
    NoChart,
    NotRendered,
    Rendered(&'a SiteFinding),
}

impl<'a> ChartAnswer<'a> {
    pub fn image_name(self) -> Option<&'a str> {
        match self {
            Self::Rendered(finding) => finding.image_name.as_deref(),
            Self::NoChart | Self::NotRendered => None,
        }
    }

    pub fn obstacle(self) -> Option<Obstacle> {
        match self {
            Self::NoChart => None,
            Self::NotRendered => Some(Obstacle::NotRendered),
            Self::Rendered(finding) => finding.obstacle.clone(),
        }
    }
}
