//! Which packages differ between two images, going by their SBOMs.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;

use super::Comparison;
use crate::decide::{Fact, Facts, MissingFacts};
use crate::image::{Digest, Identity, Name, Sbom};
use crate::text::{clipped, counted};

/// How many packages the lines for a terminal list. The JSON has them all.
const MAX_LINES: usize = 500;
const MAX_LINE_LENGTH: usize = 300;

/// The difference between two SBOMs. Pull requests and `tagpin explain` show it.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PackageChanges {
    /// The packages that were added, then those that were removed, then those with another version.
    pub changes: Vec<PackageChange>,
    pub unchanged: usize,
    /// Who signed the old image's SBOM. `None` if it has no keyless signature that verifies.
    pub old_signer: Option<Identity>,
    pub new_signer: Option<Identity>,
}

/// One package whose versions differ. An image may hold several versions of a package.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct PackageChange {
    pub name: String,
    /// Empty if the package was added.
    pub old: Vec<String>,
    /// Empty if the package was removed.
    pub new: Vec<String>,
}

impl Comparison {
    /// Adds the packages that changed on the compared platform, if both images have an SBOM.
    pub fn with_packages(
        mut self,
        name: &Name,
        old: Option<&Digest>,
        new: &Digest,
        facts: &Facts,
    ) -> Result<Self, MissingFacts> {
        let Some(old) = old else {
            return Ok(self);
        };
        if self.old.is_none() || self.new.is_none() || old == new {
            return Ok(self);
        }
        // Most images have no SBOM, and then the old one need not be asked about.
        if let Some(new) = self.sbom_or_gap(name, new, facts)?
            && let Some(old) = self.sbom_or_gap(name, old, facts)?
        {
            self.packages = Some(PackageChanges::between(&old, &new));
        }
        Ok(self)
    }

    /// The SBOM of the compared platform. An error that may pass is recorded as a gap.
    fn sbom_or_gap(
        &mut self,
        name: &Name,
        pinned: &Digest,
        facts: &Facts,
    ) -> Result<Option<Arc<Sbom>>, MissingFacts> {
        let Fact::Known(variants) = facts.variants(name, pinned)? else {
            return Ok(None);
        };
        let platform = self.platform.as_deref().unwrap_or_default();
        let mut images = variants.images.iter();
        let of_platform = images.find(|image| image.platform == platform);
        let Some(image) = of_platform.or(variants.representative()) else {
            return Ok(None);
        };
        match facts.sbom(name, pinned, &image.digest)?.absent_if_lasting() {
            Fact::Known(sbom) => Ok(Some(Arc::clone(sbom))),
            Fact::Absent => Ok(None),
            Fact::Unknown(error) => {
                self.may_improve = true;
                self.gaps
                    .push(format!("an SBOM could not be read: {error}"));
                Ok(None)
            }
        }
    }
}

impl PackageChanges {
    pub fn between(old: &Sbom, new: &Sbom) -> Self {
        let mut difference = Self {
            old_signer: old.signer.clone(),
            new_signer: new.signer.clone(),
            ..Self::default()
        };
        let names: BTreeSet<&String> = old.packages.keys().chain(new.packages.keys()).collect();
        for name in names {
            let versions_in = |sbom: &Sbom| {
                let versions = sbom.packages.get(name).into_iter().flatten();
                versions.cloned().collect()
            };
            let change = PackageChange {
                name: name.clone(),
                old: versions_in(old),
                new: versions_in(new),
            };
            if change.old == change.new {
                difference.unchanged += 1;
            } else {
                difference.changes.push(change);
            }
        }
        // A list that is cut short should still show what is new in the image.
        let order = |change: &PackageChange| (!change.old.is_empty(), !change.new.is_empty());
        difference.changes.sort_by_key(order);
        difference
    }

    /// The counts, as in `1 added, 2 changed, 80 unchanged`.
    pub fn summary(&self) -> String {
        let changes = self.changes.iter();
        let added = changes.clone().filter(|one| one.old.is_empty()).count();
        let removed = changes.filter(|one| one.new.is_empty()).count();
        let counts = [
            (added, "added"),
            (removed, "removed"),
            (self.changes.len() - added - removed, "changed"),
            (self.unchanged, "unchanged"),
        ];
        let parts: Vec<String> = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, word)| format!("{count} {word}"))
            .collect();
        parts.join(", ")
    }

    /// Says whether the SBOMs are signed. `quote` makes a signer's name safe to show.
    pub fn signatures(&self, quote: fn(&str) -> String) -> String {
        let describe = |signer: &Option<Identity>| match signer {
            Some(signer) => format!("signed by {}", quote(&signer.to_string())),
            None => "unsigned, or not verifiable without a key".into(),
        };
        let new = describe(&self.new_signer);
        if self.old_signer == self.new_signer {
            return format!("both SBOMs are {new}");
        }
        let old = describe(&self.old_signer);
        format!("the new SBOM is {new}; the old one is {old}")
    }

    pub(super) fn lines(&self) -> Vec<String> {
        let mut lines = vec![
            format!("packages: {}", self.summary()),
            format!("  {}", self.signatures(str::to_owned)),
        ];
        for change in self.changes.iter().take(MAX_LINES) {
            lines.push(clipped(&change.line(), MAX_LINE_LENGTH));
        }
        if self.changes.len() > MAX_LINES {
            let left_out = counted(self.changes.len() - MAX_LINES, "more package");
            lines.push(format!("  and {left_out}; `--format json` lists all"));
        }
        lines
    }
}

impl PackageChange {
    fn line(&self) -> String {
        let name = &self.name;
        let old = self.old.join(", ");
        let new = self.new.join(", ");
        if self.old.is_empty() {
            format!("  added {name} {new}")
        } else if self.new.is_empty() {
            format!("  removed {name} {old}")
        } else {
            format!("  {name}: {old} → {new}")
        }
    }
}
