//! Reads, surveys and edits a checkout on disk.

use std::collections::BTreeSet;
use std::error::Error;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::listing::{FileListing, Reach};
use super::named_path::{self, NamedPath, ResolvePathError};
use crate::config::repository::Repository;
use crate::config::{Config, OwnConfig};
use crate::outside::files;
use crate::outside::git::checkout;
use crate::scan::{self, FileScan, Problem};
use crate::survey::tree::folder_prefix;
use crate::survey::{EarlierMarkers, Folders, OwnFiles, Rules, Survey, Tree};

/// A tree on disk, and the parts of it that the user named on the command line.
///
/// The commands survey the whole tree, because one file can change what another means, but they
/// report and edit only the named parts.
#[derive(Debug, Clone)]
pub struct Checkout {
    pub root: PathBuf,
    /// Relative to the root. An empty path names the whole tree.
    named: BTreeSet<PathBuf>,
    reach: Reach,
    /// What stands in for the exemptions on disk, if anything does.
    exemptions: Option<Exemptions>,
}

/// The exemptions of an earlier revision, under which `check --since` surveys a checkout.
#[derive(Debug, Clone)]
pub struct Exemptions {
    pub own_config: OwnConfig,
    pub folders: Folders,
    pub markers: EarlierMarkers,
}

impl Checkout {
    /// Groups paths by the git checkout that holds them. Outside any, the current folder stands in
    /// for one. An empty list means the current folder.
    pub fn holding(paths: &[PathBuf]) -> Result<Vec<Self>, ResolvePathError> {
        let current_folder = named_path::resolve(Path::new("."))?;
        let paths = if paths.is_empty() {
            std::slice::from_ref(&current_folder)
        } else {
            paths
        };

        let mut checkouts: Vec<Self> = Vec::new();
        for path in paths {
            let named = NamedPath::locate(path, &current_folder)?;
            match checkouts.iter_mut().find(|known| known.root == named.root) {
                Some(checkout) => checkout.add(named),
                None => checkouts.push(Self::new(named)),
            }
        }
        Ok(checkouts)
    }

    fn new(named: NamedPath) -> Self {
        // The folder of a lone file is no tree to walk: it may be a home folder, say.
        let reach = if named.is_lone_file {
            Reach::RootFolderOnly
        } else {
            Reach::WholeTree
        };
        Self {
            root: named.root,
            named: BTreeSet::from([named.relative]),
            reach,
            exemptions: None,
        }
    }

    /// The same checkout, surveyed with these exemptions in place of its own.
    pub fn with_exemptions(&self, exemptions: Exemptions) -> Self {
        Self {
            exemptions: Some(exemptions),
            ..self.clone()
        }
    }

    fn add(&mut self, named: NamedPath) {
        self.named.insert(named.relative);
        if !named.is_lone_file {
            self.reach = Reach::WholeTree;
        }
    }

    /// What the config says about this checkout. It warns as [`Self::repository`] does.
    pub fn rules<'a>(&self, config: &'a Config) -> Rules<'a> {
        Rules {
            repository: self.repository(config),
            policies: &config.policies,
            image_fields: &config.image_fields,
        }
    }

    /// The config's entry for this checkout's `origin`. If there is none, it warns of the policies
    /// that need one.
    fn repository<'a>(&self, config: &'a Config) -> Option<&'a Repository> {
        let repository = self.find_repository(config);
        if repository.is_none() {
            warn_of_policies_that_need_a_repository(config);
        }
        repository
    }

    /// Of several entries with the checkout's URL, this takes that of the branch which is checked
    /// out, or else that of the default branch.
    fn find_repository<'a>(&self, config: &'a Config) -> Option<&'a Repository> {
        if config.repositories.is_empty() {
            return None;
        }
        let origin = checkout::origin(&self.root)?;
        let checked_out = checkout::branch(&self.root);
        config
            .repositories
            .iter()
            .filter(|repository| repository.url.same_repository(&origin))
            .min_by_key(|repository| match &repository.branch {
                Some(branch) if Some(branch.as_str()) == checked_out.as_deref() => 0,
                None => 1,
                Some(_) => 2,
            })
    }

    /// Whether `path` is, or lies under, one that the user named.
    pub fn is_named(&self, path: &str) -> bool {
        Path::new(path)
            .ancestors()
            .any(|ancestor| self.named.contains(ancestor))
    }

    /// Finds the sites under the named paths. A file that cannot be read becomes a problem.
    pub fn survey(&self, rules: Rules) -> Survey {
        let listing = self.files();
        self.warn_of_named_paths_without_files(&listing);

        let mut scans = Vec::new();
        let mut problems = Vec::new();
        for path in listing.paths.iter().filter(|path| scan::wants(path)) {
            match self.scan(path) {
                Ok(scan) => scans.push(scan),
                Err(error) if scan::is_folder_settings(path) => {
                    let cause = unreadable(path, &error).message;
                    scans.push(scan::unusable_settings(path, &cause));
                }
                Err(error) if self.is_named(path) && scan::has_format(path) => {
                    problems.push(unreadable(path, &error));
                }
                // The user did not ask about this file, or its name suggests no images.
                Err(_) => {}
            }
        }
        for path in &listing.linked_settings {
            scans.push(scan::linked_settings(path));
        }
        for error in &listing.errors {
            problems.push(unreadable(".", error));
        }

        let own_config = match self.own_config() {
            Ok(own_config) => own_config,
            Err(problems) => return Survey::of_problems(problems),
        };
        let is_named = |path: &str| self.is_named(path);
        let tree = self.tree(&listing);
        let mut folders = Folders::of(&scans);
        if let Some(exemptions) = &self.exemptions {
            folders = folders.with_exemptions_of(&exemptions.folders);
        }
        let own_config = Some(&own_config);
        let mut survey = Survey::with_folders(&scans, &tree, own_config, folders, rules, is_named);
        if self.reach == Reach::WholeTree {
            survey.warn_of_unmatched_globs(&tree, rules);
        }
        if self.is_named("") {
            survey.warn_of_idle_pauses(rules);
        }
        if let Some(exemptions) = &self.exemptions {
            survey = survey.with_markers(&exemptions.markers);
        }
        survey.problems.extend(problems);
        survey
    }

    /// Without this warning, `check` would silently pass a named file that git ignores.
    fn warn_of_named_paths_without_files(&self, listing: &FileListing) {
        let mut without_files: BTreeSet<&Path> = self.named.iter().map(PathBuf::as_path).collect();
        for file in &listing.paths {
            for ancestor in Path::new(file).ancestors() {
                without_files.remove(ancestor);
            }
        }
        for path in without_files {
            let is_root = path == Path::new("");
            // A link got a warning of its own when it was named.
            if is_root || self.root.join(path).is_symlink() {
                continue;
            }
            tracing::warn!(
                "nothing at {} is read: git ignores it, or it holds no file",
                path.display()
            );
        }
    }

    fn own_config(&self) -> Result<OwnConfig, Vec<Problem>> {
        let own_config = self.own_files().map_err(|problem| vec![problem])?.parse()?;
        Ok(match &self.exemptions {
            Some(exemptions) => own_config.with_exemptions_of(&exemptions.own_config),
            None => own_config,
        })
    }

    /// The tree's own settings, as they are on disk.
    pub fn own_files(&self) -> Result<OwnFiles, Problem> {
        OwnFiles::read(|path| {
            let bytes = self.read_if_present(path);
            bytes.map_err(|error| unreadable(path, &error))
        })
    }

    fn read_if_present(&self, path: &str) -> io::Result<Option<Vec<u8>>> {
        if self.root.join(path).is_symlink() {
            return Err(io::Error::other("links are never followed"));
        }
        match self.read(path) {
            Ok(bytes) => Ok(Some(bytes)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The files of the tree, whether or not the user named them.
    pub fn files(&self) -> FileListing {
        FileListing::of(&self.root, self.reach)
    }

    /// The listed files, for a survey or a proof to read.
    pub fn tree<'a>(&'a self, listing: &'a FileListing) -> impl Tree + 'a {
        DiskTree {
            root: &self.root,
            listing,
        }
    }

    pub fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        std::fs::read(self.root.join(path))
    }

    /// Replaces a file in one step, so that a crash leaves the old text or the new.
    pub fn replace(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        files::replace(&self.root.join(path), bytes)
    }

    /// Scans one file. Of a binary file in no known format, only the start is read.
    pub fn scan(&self, path: &str) -> io::Result<FileScan> {
        let mut file = std::fs::File::open(self.root.join(path))?;
        if file.metadata()?.len() > scan::MAX_FILE_BYTES {
            return Ok(scan::oversized(path));
        }

        let mut bytes = Vec::with_capacity(scan::SNIFFED_BYTES);
        let mut start = file.by_ref().take(scan::SNIFFED_BYTES as u64);
        start.read_to_end(&mut bytes)?;

        let may_have_more = bytes.len() == scan::SNIFFED_BYTES;
        if may_have_more && (scan::has_format(path) || !scan::is_binary(&bytes)) {
            file.read_to_end(&mut bytes)?;
        }
        Ok(scan::scan(path, &bytes))
    }
}

struct DiskTree<'a> {
    root: &'a Path,
    listing: &'a FileListing,
}

impl Tree for DiskTree<'_> {
    fn paths_under(&self, folder: &str) -> Vec<Arc<str>> {
        let prefix = folder_prefix(folder);
        let from_prefix = self.listing.paths.range(prefix.clone()..);
        from_prefix
            .take_while(|path| path.starts_with(&prefix))
            .map(|path| path.as_str().into())
            .collect()
    }

    fn read(&self, path: &str) -> Option<Arc<[u8]>> {
        // The listing has no links, and nothing that lies outside the checkout.
        let file = self.root.join(self.listing.paths.get(path)?);
        if file.metadata().ok()?.len() > scan::MAX_FILE_BYTES {
            return None;
        }
        std::fs::read(file).ok().map(Arc::from)
    }

    fn url(&self) -> Option<String> {
        checkout::origin(self.root)
    }
}

fn warn_of_policies_that_need_a_repository(config: &Config) {
    let names: Vec<&str> = config
        .policies
        .iter()
        .filter(|policy| policy.repositories.is_some())
        .map(|policy| policy.name.as_str())
        .collect();
    if !names.is_empty() {
        tracing::warn!(
            "no entry of `repositories` has this checkout's origin as its url, so these policies \
             do not apply: {}",
            names.join(", ")
        );
    }
}

fn unreadable(path: &str, error: &dyn Error) -> Problem {
    Problem {
        path: path.into(),
        line: None,
        message: format!("cannot read it: {error}; check its permissions"),
    }
}
