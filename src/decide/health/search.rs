//! Finds the workloads of one site in a cluster.

use chrono::{DateTime, Utc};

use super::listings::{Scope, Unlisted};
use super::objects::Container;
use super::workload::Workload;
use super::{Health, HealthState, ListQuery, Listings, Object, Resource, delivery};
use crate::config::health::HealthRule;
use crate::image::{Digest, Reference};
use crate::survey::{Selection, Target, WatchedSite, WorkloadKind};

/// One site's digest, and all that is known of the cluster in which it is looked for.
pub(super) struct Search<'a> {
    pub rule: &'a HealthRule,
    pub digest: &'a Digest,
    pub now: DateTime<Utc>,
    image: &'a Reference,
    listings: &'a Listings,
}

impl<'a> Search<'a> {
    /// `None` if the site has no digest.
    pub fn new(
        watched: &'a WatchedSite,
        listings: &'a Listings,
        now: DateTime<Utc>,
    ) -> Option<Self> {
        let image = watched.site.subject.image()?;
        Some(Self {
            rule: watched.settings.get(|policy| &policy.health)?,
            digest: image.digest()?,
            now,
            image,
            listings,
        })
    }

    pub fn list(&self, resource: Resource, namespace: &str) -> Result<&'a [Object], Unlisted> {
        self.list_in(resource, Scope::Namespace(namespace.into()))
    }

    fn list_in(&self, resource: Resource, scope: Scope) -> Result<&'a [Object], Unlisted> {
        let query = ListQuery {
            cluster: self.rule.cluster.clone(),
            resource,
            scope,
        };
        match self.listings.get(&query) {
            Some(Ok(objects)) => Ok(objects),
            Some(Err(failure)) => Err(Unlisted::Failed(failure.clone())),
            None => Err(Unlisted::NotAsked(query)),
        }
    }

    pub fn find(
        &self,
        kind: WorkloadKind,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Workload<'a>>, Unlisted> {
        let objects = self.list(Resource::Workloads(kind), namespace)?;
        let found = objects.iter().find(|object| object.name() == name);
        Ok(found.map(|object| Workload::new(kind, object)))
    }

    pub fn judge(&self, target: &Target) -> Result<Health, Unlisted> {
        let Some(namespace) = self.namespace_of(target)? else {
            return Ok(Health::unknown(
                "the repository does not say in which namespace it runs; set `health.namespace`",
            ));
        };
        let cluster = &self.rule.cluster;
        if let Selection::Named(kind, name) = &target.selection {
            return match self.find(*kind, namespace, name)? {
                Some(workload) => delivery::judge(self, workload, false),
                None => Ok(Health::unknown(format!(
                    "cluster {cluster} has no {} {namespace}/{name}",
                    kind.name()
                ))),
            };
        }

        let release = delivery::helm_release(self, &target.selection)?;
        let has_given_up = release.is_some_and(|release| delivery::has_failed(self, release));
        let mut all = Vec::new();
        let mut idle = None;
        let mut in_templates = Vec::new();
        for workload in self.users_of_image(namespace, &target.selection)? {
            in_templates.extend(workload.object.containers().filter_map(Container::digest));
            let health = delivery::judge(self, workload, has_given_up)?;
            // A workload with no Pods is no evidence, so it holds up none that has some.
            if health.state == HealthState::Unknown {
                idle = Some(health);
            } else {
                all.push(health);
            }
        }
        let health = Health::worst(all).or(idle).unwrap_or_else(|| {
            Health::unknown(format!(
                "no workload of this site runs this image in namespace {namespace} of \
                 cluster {cluster}"
            ))
        });
        Ok(match release {
            Some(release) => delivery::with_helm_release(self, health, release, in_templates),
            None => health,
        })
    }

    /// Where git states no namespace, a workload is found if no other has its kind and name.
    fn namespace_of<'t>(&self, target: &'t Target) -> Result<Option<&'t str>, Unlisted>
    where
        'a: 't,
    {
        let (None, Selection::Named(kind, name)) = (&target.namespace, &target.selection) else {
            return Ok(target.namespace.as_deref());
        };
        match self.list_in(Resource::Workloads(*kind), Scope::Name(name.clone()))? {
            [only] => Ok(Some(&only.metadata.namespace)),
            _ => Ok(None),
        }
    }

    fn users_of_image(
        &self,
        namespace: &str,
        selection: &Selection,
    ) -> Result<Vec<Workload<'a>>, Unlisted> {
        let mut users = Vec::new();
        for kind in WorkloadKind::ALL {
            for object in self.list(Resource::Workloads(kind), namespace)? {
                // Flagger's copy of a workload is judged as a part of that workload.
                let mut owners = object.metadata.owner_references.iter();
                let is_copy = owners.any(|owner| owner.kind == "Canary");
                let has_image =
                    object.has_digest(self.digest) || self.uses(object).next().is_some();
                if has_image && !is_copy {
                    users.push(Workload::new(kind, object));
                }
            }
        }
        match selection {
            Selection::Named(..) => {}
            Selection::UsersOfImage { prefix, suffix } => users.retain(|user| {
                let name = user.object.name();
                name.starts_with(prefix.as_str()) && name.ends_with(suffix.as_str())
            }),
            Selection::Release { name, .. } => {
                let own = Some(name.as_str());
                let says_so = users.iter().any(|user| release_of(user.object) == own);
                let wanted = if says_so { own } else { None };
                users.retain(|user| release_of(user.object) == wanted);
            }
        }
        // Once the digest has arrived, a workload with another tag follows another site.
        if users.iter().any(|user| user.object.has_digest(self.digest)) {
            users.retain(|user| {
                let mut images = self.uses(user.object);
                let has_tag = images.any(|image| image.tag() == self.image.tag());
                has_tag || user.object.has_digest(self.digest)
            });
        }
        Ok(users)
    }

    /// Each reference to the site's image in a workload's template.
    fn uses(&self, object: &Object) -> impl Iterator<Item = Reference> {
        let images = object.containers().map(|container| &container.image);
        let references = images.filter_map(|image| image.parse::<Reference>().ok());
        references.filter(|image| image.name() == self.image.name())
    }
}

/// The Helm release that a workload says it belongs to.
fn release_of(object: &Object) -> Option<&str> {
    let by_label = object.metadata.labels.get("app.kubernetes.io/instance");
    let by_helm = object.metadata.annotations.helm_release.as_ref();
    by_helm.or(by_label).map(String::as_str)
}
