//! Compares one container's replicas with git, with their tag and with each other. Nothing here does I/O.

use std::collections::BTreeSet;

use super::pins::{Pins, Places};
use super::pods::{Container, Replicas, Variation};
use super::report::{Finding, Kind};
use super::sameness::{Images, Unsettled, known};
use crate::decide::{Facts, MissingFacts};
use crate::image::{Digest, Name, Reference};
use crate::scan::Site;

/// Pods that run one thing, and whose `imageID` is a registry's digest.
struct Group<'a> {
    variation: &'a Variation,
    pods: &'a [String],
    asked: Reference,
    running: Digest,
    /// The name in the `imageID`, which a mirror or a second copy on the node can make another than the Pod's.
    pulled_as: Name,
}

struct Judge<'a> {
    container: &'a Container,
    pins: &'a Pins,
    facts: &'a Facts,
}

pub fn judge(
    container: &Container,
    replicas: &Replicas,
    pins: &Pins,
    facts: &Facts,
) -> Result<Vec<Finding>, MissingFacts> {
    let judge = Judge {
        container,
        pins,
        facts,
    };
    let (mut findings, mut groups) = (Vec::new(), Vec::new());
    for (variation, pods) in replicas {
        let asked = variation.image.parse::<Reference>().ok();
        if asked
            .as_ref()
            .is_some_and(|asked| pins.ignores(container, asked.name()))
        {
            continue;
        }
        match asked.and_then(|asked| Group::new(variation, pods, asked)) {
            Some(group) => groups.push(group),
            None => {
                let reason = "the node gives only a local image ID, which no registry knows".into();
                findings.push(Finding::new(
                    Kind::Unknown,
                    container,
                    &variation.image,
                    pods,
                    reason,
                ));
            }
        }
    }
    let mut comparable = Vec::new();
    for group in &groups {
        let doubts = judge.settled(&[group], judge.foreign(group))?;
        if doubts.is_some() {
            findings.extend(doubts);
            continue;
        }
        comparable.push(group);
        findings.extend(judge.settled(&[group], judge.against_git(group))?);
        findings.extend(judge.settled(&[group], judge.against_tag(group))?);
    }
    findings.extend(judge.settled(&comparable, judge.against_each_other(&comparable))?);
    // One outage is met by each comparison.
    findings.dedup_by(|one, other| {
        one.kind == Kind::Failed && one.reason == other.reason && one.pods == other.pods
    });
    Ok(findings)
}

impl<'a> Group<'a> {
    fn new(variation: &'a Variation, pods: &'a [String], asked: Reference) -> Option<Self> {
        // Docker's shim writes `docker-pullable://name@digest`, or `docker://` and a local ID.
        let id = variation
            .image_id
            .split_once("://")
            .map_or(variation.image_id.as_str(), |(_, id)| id);
        let id: Reference = id.parse().ok()?;
        Some(Self {
            variation,
            pods,
            asked,
            running: id.digest()?.clone(),
            pulled_as: id.name().clone(),
        })
    }
}

type Verdict = Result<Option<Finding>, Unsettled>;

impl Judge<'_> {
    /// A digest from another repository says nothing unless the Pod's own has it too.
    fn foreign(&self, group: &Group) -> Verdict {
        let Group {
            asked,
            running,
            pulled_as,
            ..
        } = group;
        let is_own = pulled_as == asked.name()
            || asked.digest() == Some(running)
            || (!group.variation.never_pulled
                && known(self.facts.presence(asked.name(), running)?)?.is_some());
        let reason = || {
            format!(
                "the node holds it as {pulled_as}, under a digest that {} lacks",
                asked.name()
            )
        };
        Ok((!is_own).then(|| self.finding(Kind::Unknown, &[group], reason())))
    }

    fn against_git(&self, group: &Group) -> Verdict {
        if let Some(others) = self.pins.instead_of(self.container, &group.asked) {
            return self.against_other_images(group, &others);
        }
        let pinned = self.pins.of(self.container, &group.asked);
        let all = || pinned.iter().flat_map(|places| places.iter());
        let Some((expected, site)) = all().next() else {
            return Ok(None);
        };
        if pinned
            .iter()
            .any(|places| places.contains_key(&group.running))
            || self
                .images(group)
                .is_any(&group.running, all().map(|(digest, _)| digest))?
        {
            return Ok(None);
        }
        let reason = format!(
            "runs {}, but git pins {}",
            group.running.short(),
            expected.short()
        );
        Ok(Some(self.difference(group, expected, site, reason)))
    }

    /// A mirror serves the pinned digest under a name of its own, so another name alone is no drift.
    fn against_other_images(&self, group: &Group, pinned: &[(&Name, &Places)]) -> Verdict {
        let has = |digest: &Digest| pinned.iter().any(|(_, places)| places.contains_key(digest));
        if has(&group.running) || group.asked.digest().is_some_and(has) {
            return Ok(None);
        }
        for (name, places) in pinned {
            if (Images {
                name,
                facts: self.facts,
            })
            .is_any(&group.running, places.keys())?
            {
                return Ok(None);
            }
        }
        let first = pinned
            .iter()
            .find_map(|(name, places)| Some((name, places.first_key_value()?)));
        Ok(first.map(|(name, (expected, site))| {
            let (running, name) = (group.running.short(), name.familiar());
            self.difference(
                group,
                expected,
                site,
                format!(
                    "runs {running}, but git pins {} of {name}",
                    expected.short()
                ),
            )
        }))
    }

    fn difference(&self, group: &Group, expected: &Digest, site: &Site, reason: String) -> Finding {
        let (expected, path, line) = (
            Some(expected.clone()),
            Some(site.path.clone()),
            Some(site.line),
        );
        Finding {
            expected,
            path,
            line,
            ..self.finding(Kind::Differs, &[group], reason)
        }
    }

    fn against_tag(&self, group: &Group) -> Verdict {
        if group.asked.digest().is_some() || group.variation.never_pulled {
            return Ok(None);
        }
        let (now, running) = (self.tag_of(group)?, group.running.short());
        let reason = match now {
            Some(now) if self.images(group).are_same(now, &group.running)? => return Ok(None),
            Some(now) => {
                format!(
                    "runs {running}, but the tag has moved to {}: the next pull changes the code",
                    now.short()
                )
            }
            None => format!(
                "runs {running}, but the tag has gone from the registry: the next pull fails"
            ),
        };
        Ok(Some(Finding {
            expected: now.cloned(),
            ..self.finding(Kind::Moved, &[group], reason)
        }))
    }

    fn against_each_other(&self, groups: &[&Group]) -> Verdict {
        let running: BTreeSet<&Digest> = groups.iter().map(|group| &group.running).collect();
        let Some(first) = groups.first().filter(|_| running.len() > 1) else {
            return Ok(None);
        };
        let images = self.images(first);
        // Nodes of two architectures report two children of one index, which must be one of these.
        let mut wholes = running.clone();
        wholes.extend(groups.iter().filter_map(|group| group.asked.digest()));
        if first.asked.digest().is_none() && !first.variation.never_pulled {
            wholes.extend(self.tag_of(first)?);
        }
        let mut may_be_one = groups.iter().all(|group| group.asked == first.asked)
            && images.may_be_siblings(&running)?;
        for whole in wholes {
            let parts = running
                .iter()
                .map(|digest| images.are_same(whole, digest))
                .collect::<Result<Vec<_>, _>>()?;
            if !parts.contains(&false) {
                return Ok(None);
            }
            may_be_one &= running.contains(whole) || !parts.contains(&true);
        }
        let digests = running
            .iter()
            .map(|digest| digest.short())
            .collect::<Vec<_>>()
            .join(", ");
        if !may_be_one {
            return Ok(Some(self.finding(
                Kind::Split,
                groups,
                format!("its replicas run {digests}"),
            )));
        }
        let reason = format!(
            "its replicas run {digests}, which are for different platforms and may be one build"
        );
        Ok(Some(self.finding(Kind::Unknown, groups, reason)))
    }

    fn tag_of(&self, group: &Group) -> Result<Option<&Digest>, Unsettled> {
        known(
            self.facts
                .digest(group.asked.name(), &group.asked.tag_or_latest())?,
        )
    }

    fn images<'a>(&'a self, group: &'a Group) -> Images<'a> {
        Images {
            name: group.asked.name(),
            facts: self.facts,
        }
    }

    fn settled(
        &self,
        groups: &[&Group],
        verdict: Verdict,
    ) -> Result<Option<Finding>, MissingFacts> {
        match verdict {
            Ok(finding) => Ok(finding),
            Err(Unsettled::MissingFacts(need)) => Err(need),
            Err(Unsettled::Unknown(error)) => {
                Ok(Some(self.finding(Kind::Failed, groups, error.to_string())))
            }
        }
    }

    fn finding(&self, kind: Kind, groups: &[&Group], reason: String) -> Finding {
        let image = groups.first().map_or("", |group| &group.variation.image);
        let mut finding = Finding::new(kind, self.container, image, &[], reason);
        for group in groups {
            finding.pods.extend(
                group
                    .pods
                    .iter()
                    .map(|pod| (pod.clone(), Some(group.running.clone()))),
            );
        }
        finding
    }
}
