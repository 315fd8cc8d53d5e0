//! Gathers a chart of the tree with its dependencies, as `helm dependency build` would.

use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::{Archive, Fetcher};
use crate::image::Digest;
use crate::outside::helm::archive::Allowance;
use crate::outside::helm::error::{BadChart, Error, shown};
use crate::outside::helm::metadata::{self, Dependency, Metadata, Subchart};
use crate::outside::helm::run::joined_within;
use crate::outside::helm::store::Key;
use crate::outside::helm::versions::fits;
use crate::survey::Files;
use crate::survey::deployment::RemoteChart;

/// A chart as a folder. All paths are within it.
#[derive(Default)]
pub struct Folder {
    /// Its own files, and under `charts` those of its `file://` dependencies.
    pub files: Files,
    /// Its remote dependencies, each with the path at which Helm will find it.
    pub archives: Vec<(String, Archive)>,
}

/// A subchart that is committed in a chart's `charts` folder.
struct Vendored {
    /// The path of its archive or its folder.
    path: String,
    name: String,
    version: String,
}

/// The gathering of one chart, which goes down through its `file://` dependencies.
struct Gathering<'a> {
    fetcher: &'a Fetcher,
    tree: &'a Files,
    stale_before: Instant,
    allowance: Allowance,
    dependency_count: usize,
}

impl Fetcher {
    pub async fn tree_chart(
        &self,
        tree: &Files,
        folder: &str,
        stale_before: Instant,
    ) -> Result<Folder, Error> {
        let mut gathering = Gathering {
            fetcher: self,
            tree,
            stale_before,
            allowance: Allowance::new(self.limits),
            dependency_count: 0,
        };
        gathering.chart(folder, 0).await
    }

    async fn vendored(&self, chart: &Files) -> Result<Vec<Vendored>, BadChart> {
        let mut vendored = Vec::new();
        for subchart in metadata::subcharts(chart) {
            vendored.push(match subchart {
                Subchart::Packed { path, content } => {
                    let (name, version) = self.name_and_version(content).await?;
                    let path = path.to_string();
                    Vendored {
                        path,
                        name,
                        version,
                    }
                }
                Subchart::Unpacked { folder } => {
                    let metadata = Metadata::of(&metadata::files_within(chart, &folder))?;
                    Vendored {
                        path: folder,
                        name: metadata.name,
                        version: metadata.version,
                    }
                }
            });
        }
        Ok(vendored)
    }

    /// The result is cached, so that an idle pass unpacks nothing.
    async fn name_and_version(&self, packed: Arc<[u8]>) -> Result<(String, String), BadChart> {
        let key = Key::of("vendored", &Digest::of(&packed));
        if let Some(known) = self.store.value(&key) {
            return Ok(known);
        }
        let metadata = self.outline(packed).await?.metadata;
        let name_and_version = (metadata.name, metadata.version);
        self.store.put_value(&key, &name_and_version);
        Ok(name_and_version)
    }
}

impl Gathering<'_> {
    /// The future is boxed because it recurs.
    fn chart<'a>(
        &'a mut self,
        path: &'a str,
        depth: usize,
    ) -> BoxFuture<'a, Result<Folder, Error>> {
        self.gather(path, depth).boxed()
    }

    async fn gather(&mut self, path: &str, depth: usize) -> Result<Folder, Error> {
        let refuse = |cause| Error::bad_chart(&format!("./{path}"), cause);
        let files = metadata::files_within(self.tree, path);
        for content in files.0.values() {
            let size = content.len() as u64;
            self.allowance.take_file(size).map_err(refuse)?;
        }
        let dependencies = Metadata::of(&files).map_err(refuse)?.dependencies;
        self.dependency_count += dependencies.len();
        if depth > metadata::MAX_DEPTH || self.dependency_count > metadata::MAX_DEPENDENCIES {
            return Err(refuse(BadChart::TooManySubcharts));
        }
        let locked = metadata::locked_dependencies(&files).map_err(refuse)?;
        let vendored = self.fetcher.vendored(&files).await.map_err(refuse)?;

        let mut chart = Folder {
            files,
            archives: Vec::new(),
        };
        for subchart in &vendored {
            if subchart.is_outdated(&dependencies) {
                chart.remove(&subchart.path);
            }
        }
        let mut added_folders = Vec::new();
        for (number, dependency) in dependencies.iter().enumerate() {
            let url = dependency.repository.as_str();
            // With no repository there is nothing to fetch, and Helm says so if it is missing.
            if url.is_empty() || vendored.iter().any(|one| one.fulfils(dependency)) {
                continue;
            }
            let place = format!("charts/tagpin-dependency-{number}");
            let Some(relative) = url.strip_prefix("file://") else {
                let remote = remote_chart(dependency, &locked).map_err(refuse)?;
                let archive = self.fetcher.remote_chart(&remote, self.stale_before);
                chart.add_archive(format!("{place}.tgz"), archive.await?);
                continue;
            };
            let Some(folder) = joined_within(path, relative) else {
                return Err(refuse(BadChart::DependencyOutside { url: shown(url) }));
            };
            if !added_folders.contains(&folder) {
                chart.add_folder(&place, self.chart(&folder, depth + 1).await?);
                added_folders.push(folder);
            }
        }
        Ok(chart)
    }
}

/// The dependency at its locked version, or in its range if the lock has none that fits.
fn remote_chart(dependency: &Dependency, locked: &[Dependency]) -> Result<RemoteChart, BadChart> {
    let url = &dependency.repository;
    if url.starts_with('@') || url.starts_with("alias:") {
        return Err(BadChart::RepositoryAlias {
            name: shown(&dependency.name),
            alias: shown(url),
        });
    }
    let lock = locked.iter().find(|lock| {
        let is_same_repository = lock.repository.trim_end_matches('/') == url.trim_end_matches('/');
        lock.name == dependency.name
            && is_same_repository
            && fits(&dependency.version, &lock.version)
    });
    let version = &lock.unwrap_or(dependency).version;
    Ok(RemoteChart::in_repository(url, &dependency.name, version))
}

impl Vendored {
    fn fulfils(&self, dependency: &Dependency) -> bool {
        self.name == dependency.name && fits(&dependency.version, &self.version)
    }

    /// True if it has the name of a dependency that can be fetched, and fulfils none.
    fn is_outdated(&self, dependencies: &[Dependency]) -> bool {
        let can_replace = |one: &Dependency| one.name == self.name && !one.repository.is_empty();
        dependencies.iter().any(can_replace) && !dependencies.iter().any(|one| self.fulfils(one))
    }
}

impl Folder {
    /// Removes a file, or a folder with all that is in it.
    fn remove(&mut self, path: &str) {
        let prefix = format!("{path}/");
        let files = &mut self.files.0;
        files.retain(|file, _| **file != *path && !file.starts_with(&prefix));
    }

    /// A chart that is used under two aliases is added once.
    fn add_archive(&mut self, path: String, archive: Archive) {
        let is_beside = |other: &str| other.matches('/').count() == 1;
        let mut added = self.archives.iter();
        if !added.any(|(other, same)| is_beside(other) && same.digest == archive.digest) {
            self.archives.push((path, archive));
        }
    }

    fn add_folder(&mut self, place: &str, subchart: Folder) {
        for (path, content) in subchart.files.0 {
            self.files.insert(format!("{place}/{path}"), content);
        }
        for (path, archive) in subchart.archives {
            self.archives.push((format!("{place}/{path}"), archive));
        }
    }
}
