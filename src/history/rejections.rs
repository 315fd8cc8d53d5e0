//! The updates that people rejected by closing pull requests, as they bear on each site.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use crate::failure::Failure;
use crate::image::{Digest, Tag};
use crate::scan::{Site, SiteId};

/// One pin of a pull request that a person closed.
#[derive(Debug, PartialEq, Eq)]
pub struct RejectedPin {
    /// The number of the pull request.
    pub number: u64,
    pub closing: Closing,
    /// `None` if the marker had no room for it.
    pub tag: Option<Tag>,
    /// As [`Digest::short`] gives it.
    pub short_digest: String,
    /// `None` if the marker had no room for all of it.
    pub digest: Option<Digest>,
    /// `None` for a first pin, and if the marker does not say.
    pub change: Option<RejectedChange>,
    /// True if the pull request was not closed, but merged without this pin.
    pub was_left_out: bool,
    /// True if the pull request was an automatic rollback.
    pub is_rollback: bool,
}

/// When and by whom a pull request was closed, as far as the forge's listing says.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Closing {
    pub time: Option<DateTime<Utc>>,
    /// The person's user name. GitHub and Gitea do not list it.
    pub by: Option<String>,
    /// The comment that undoes the refusal, on a forge that cannot reopen a pull request.
    pub reopen_comment: Option<&'static str>,
}

/// What a rejected pin would have replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RejectedChange {
    /// The site would have kept its tag.
    NewDigest,
    NewTag,
}

/// A rejected pin of a site's image.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rejection {
    pub pin: Arc<RejectedPin>,
    /// True if the pull request was meant for this site, and not only for others of its image.
    pub is_for_this_site: bool,
}

/// The rejections that bear on the sites that a pass would change. The pass looks them up once it
/// has a plan and then decides again, and the gate `closed` reads them.
#[derive(Debug, Default)]
pub struct Rejections {
    /// Newest first.
    by_site: HashMap<SiteId, Vec<Rejection>>,
    /// The sites that may not be updated because the forge could not be asked.
    unknown: HashMap<SiteId, Failure>,
}

impl RejectedPin {
    pub fn has_digest(&self, digest: &Digest) -> bool {
        self.short_digest == digest.short()
    }

    /// The reason to report for this very digest.
    pub fn reason(&self) -> String {
        format!(
            "{}; {}, or wait for a newer image",
            self.cause(),
            self.remedy()
        )
    }

    /// The reason to report for a version up to the pin's own, which has this tag.
    pub fn reason_for_version(&self, tag: &Tag) -> String {
        format!(
            "{}, which proposed {tag}; {}, or wait for a later version",
            self.cause(),
            self.remedy()
        )
    }

    fn cause(&self) -> String {
        if self.was_left_out {
            format!("refused by taking it out of pull request #{}", self.number)
        } else {
            format!("refused by closing pull request #{}", self.number)
        }
    }

    fn remedy(&self) -> String {
        if self.was_left_out {
            return "commit it yourself".into();
        }
        match self.closing.reopen_comment {
            Some(comment) => format!("comment `{comment}` on that"),
            None => "reopen that".into(),
        }
    }
}

impl Rejections {
    /// Newest first.
    pub fn of(&self, site: &Site) -> &[Rejection] {
        self.by_site.get(&site.id()).map_or(&[], Vec::as_slice)
    }

    /// The rejection of this digest as the site's first pin, or of the upkeep of a pin with this
    /// digest.
    pub fn of_first_pin(&self, site: &Site, digest: &Digest) -> Option<&RejectedPin> {
        let rejection = self.of(site).iter().find(|rejection| {
            let pin = &rejection.pin;
            rejection.is_for_this_site && pin.change.is_none() && pin.has_digest(digest)
        })?;
        Some(&rejection.pin)
    }

    /// Why the site's rejections are not known, if they are not.
    pub fn failure(&self, site: &Site) -> Option<&Failure> {
        self.unknown.get(&site.id())
    }

    /// Adds to the site's rejections. True if any of them was not known yet.
    pub fn record(&mut self, site: &Site, mut rejections: Vec<Rejection>) -> bool {
        rejections.retain(|rejection| !self.of(site).contains(rejection));
        if rejections.is_empty() {
            return false;
        }
        let known = self.by_site.entry(site.id()).or_default();
        known.extend(rejections);
        known.sort_by_key(|rejection| std::cmp::Reverse(rejection.pin.number));
        true
    }

    /// Records why the site's rejections cannot be read. True if that was not known yet.
    pub fn record_failure(&mut self, site: &Site, failure: &Failure) -> bool {
        self.unknown.insert(site.id(), failure.clone()).is_none()
    }
}
