//! Describes the pin of one default image: a line that is there already, or one that is to be added.

use std::sync::Arc;

use crate::config::Format;
use crate::image::Reference;
use crate::scan::site::WriteTarget;
use crate::scan::split::Form;
use crate::scan::{Site, Subject};
use crate::text::yaml::{Address, KeyPath};

/// A place in a deployment's own file that can take the pins of its chart's default images. Every
/// address is that of a map that is there already.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PinHome {
    /// The `spec` of a HelmRelease, which takes an item of `postRenderers`.
    PostRenderer(Address),
    /// A kustomization, which takes items of `images`.
    Images(Address),
    /// The values under `keys` of the map at `owner`. The keys are added if they are missing. The
    /// values may be a map, or YAML in a `|` string.
    Values {
        owner: Address,
        keys: &'static [&'static str],
    },
    /// The list under `keys` of the map at `owner`, which takes items `{name: a.b, value: …}`. The
    /// keys are added if they are missing.
    Parameters {
        owner: Address,
        keys: &'static [&'static str],
    },
}

/// The place of a site that pins a chart's default image. The site's subject is that image.
#[derive(Debug, Clone)]
pub enum DefaultPin {
    Written(WrittenPin),
    New(NewPin),
}

/// A line that tagpin has added earlier.
#[derive(Debug, Clone)]
pub struct WrittenPin {
    /// The version of the chart for which a pin in values was made. `None` for a pin that selects
    /// its image by name and tag, and so lapses by itself.
    pub chart_version: Option<Arc<str>>,
    /// A scan always says `Keep`. The survey changes that once it has seen the chart.
    pub upkeep: Upkeep,
}

/// What an edit of a [`WrittenPin`] does.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Upkeep {
    /// It writes the digest.
    Keep,
    /// It writes the digest, and records this version of the chart.
    Renew(Arc<str>),
    /// It takes the line out, with the lines that were added only to hold it.
    Remove,
}

/// A line that an edit adds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewPin {
    pub home: PinHome,
    /// What is set, in a home for values or parameters. `None` in the other homes.
    pub spot: Option<PinSpot>,
}

/// The value that pins a default image.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PinSpot {
    /// The keys from the top of the values, such as `["redis", "image", "tag"]`.
    pub keys: Vec<String>,
    /// What stands before the digest, such as `7.4@` or `redis:7.4@`. It may be empty.
    pub prefix: String,
    pub form: Form,
    /// The version of the chart for which the pin is made.
    pub chart_version: Arc<str>,
}

impl Site {
    /// The site for a pin that is to be added. `line` and `workload` are those of the object that
    /// deploys the chart, and `image` is the default image, with no digest.
    pub fn for_new_default_pin(
        path: Arc<str>,
        line: u32,
        workload: Option<Arc<str>>,
        image: Reference,
        pin: NewPin,
    ) -> Self {
        Self {
            path,
            line,
            format: Format::Helm,
            workload,
            immutable: false,
            rival: None,
            subject: Subject::Image(image),
            marker: None,
            key_path: KeyPath::default(),
            occurrence: 0,
            place: WriteTarget::Default(Arc::new(DefaultPin::New(pin))),
            digest_target: None,
            obstacle: None,
            role: None,
            scanned: None,
        }
    }

    /// The site's place, if it pins a chart's default image.
    pub fn default_pin(&self) -> Option<&DefaultPin> {
        match &self.place {
            WriteTarget::Default(pin) => Some(pin),
            _ => None,
        }
    }
}
