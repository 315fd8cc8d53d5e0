//! A checkout on disk.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkBuilder};

use crate::config::repository::Repository;
use crate::config::{Config, OwnConfig};
use crate::outside::files;
use crate::outside::git::checkout;
use crate::scan::{self, FileScan, Problem};
use crate::survey::{Rules, Survey};

/// A tree on disk, and the part of it that the user named.
#[derive(Debug)]
pub struct Checkout {
    pub root: PathBuf,
    /// Relative to the root; an empty one is the whole tree.
    named: BTreeSet<PathBuf>,
    /// Whether the root is only the folder of a stray file, and not a tree to walk.
    flat: bool,
}

impl Checkout {
    /// Groups paths by the git checkout that holds them. Outside any, the current folder stands in for one.
    pub fn holding(paths: &[PathBuf]) -> Result<Vec<Self>, String> {
        let resolve = |path: &Path| {
            path.canonicalize().map_err(|error| {
                format!(
                    "{}: {error}; name a file or folder that exists",
                    path.display()
                )
            })
        };
        let here = resolve(Path::new("."))?;
        let paths = if paths.is_empty() {
            std::slice::from_ref(&here)
        } else {
            paths
        };
        let mut checkouts: Vec<Self> = Vec::new();
        for path in paths {
            let path = match path
                .file_name()
                .filter(|_| path.is_symlink() && !path.is_dir())
            {
                Some(name) => {
                    tracing::warn!("{} is a link, and links are never followed", path.display());
                    resolve(&Path::new(".").join(path).with_file_name(""))?.join(name)
                }
                None => resolve(path)?,
            };
            let folder = path.parent().filter(|_| !path.is_dir()).unwrap_or(&path);
            let tree =
                checkout::root(folder).or_else(|| path.starts_with(&here).then(|| here.clone()));
            let flat = tree.is_none() && !path.is_dir();
            let root = tree.unwrap_or_else(|| folder.to_owned());
            let named = path.strip_prefix(&root).unwrap_or(&path).to_owned();
            match checkouts.iter_mut().find(|checkout| checkout.root == root) {
                Some(checkout) => {
                    checkout.named.insert(named);
                    checkout.flat &= flat;
                }
                None => checkouts.push(Self {
                    root,
                    named: [named].into(),
                    flat,
                }),
            }
        }
        Ok(checkouts)
    }

    /// The config's entry for this checkout's `origin`. Warns of the policies that need one, if there is none.
    pub fn repository<'a>(&self, config: &'a Config) -> Option<&'a Repository> {
        let origin = if config.repositories.is_empty() {
            None
        } else {
            checkout::origin(&self.root)
        };
        let entry = origin.and_then(|origin| {
            config
                .repositories
                .iter()
                .find(|entry| entry.url.same_repository(&origin))
        });
        let bound = config
            .policies
            .iter()
            .filter(|policy| policy.repositories.is_some());
        let bound: Vec<&str> = bound.map(|policy| policy.name.as_str()).collect();
        if entry.is_none() && !bound.is_empty() {
            tracing::warn!(
                "no entry of `repositories` has this checkout's origin as its url, so these policies do not apply: {}",
                bound.join(", ")
            );
        }
        entry
    }

    /// Whether `path` is, or lies under, one that the user named.
    pub fn is_named(&self, path: &str) -> bool {
        Path::new(path)
            .ancestors()
            .any(|above| self.named.contains(above))
    }

    /// A gate that is given a git-ignored file would otherwise pass it without a word.
    fn warn_of_unread<'a>(&self, files: impl Iterator<Item = &'a String>) {
        let mut unread: BTreeSet<&Path> = self.named.iter().map(PathBuf::as_path).collect();
        for above in files.flat_map(|file| Path::new(file).ancestors()) {
            unread.remove(above);
        }
        for path in unread
            .into_iter()
            .filter(|path| *path != Path::new("") && !self.root.join(path).is_symlink())
        {
            tracing::warn!(
                "nothing at {} is read: git ignores it, or it holds no file",
                path.display()
            );
        }
    }

    pub fn survey(&self, rules: Rules) -> Survey {
        let (mut files, mut problems) = (Vec::new(), Vec::new());
        let unreadable = |path: &str, error: &dyn std::error::Error| Problem {
            path: path.into(),
            line: None,
            message: format!("cannot read it: {error}; check its permissions"),
        };
        let listed: Vec<_> = self.files().collect();
        self.warn_of_unread(listed.iter().flatten());
        for file in listed {
            match file {
                Ok(path) if !scan::wants(&path) => {}
                Ok(path) => match self.scan(&path) {
                    Ok(file) => files.push(file),
                    Err(error) if self.is_named(&path) && scan::has_format(&path) => {
                        problems.push(unreadable(&path, &error))
                    }
                    Err(_) => {}
                },
                Err(error) => problems.push(unreadable(".", &error)),
            }
        }
        let is_link = self.root.join(OwnConfig::PATH).is_symlink();
        let own = if is_link {
            Err(io::Error::other("links are never followed"))
        } else {
            self.read(OwnConfig::PATH)
        };
        let own = match own {
            Ok(own) => Some(own),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Survey::of_problems(vec![unreadable(OwnConfig::PATH, &error)]),
        };
        let mut survey = Survey::new(&files, own.as_deref(), rules, |path| self.is_named(path));
        survey.problems.extend(problems);
        survey
    }

    /// The regular files that git would see, in order. Links and nested checkouts are not followed.
    pub fn files(&self) -> impl Iterator<Item = Result<String, ignore::Error>> {
        let (mut paths, mut errors) = (BTreeSet::new(), Vec::new());
        for file in self.walk() {
            match file {
                Ok(path) => drop(paths.insert(path)),
                Err(error) => errors.push(Err(error)),
            }
        }
        // `.gitignore` has no say over a file that git already tracks.
        for path in checkout::tracked(&self.root) {
            let file = self.root.join(&path);
            if !paths.contains(&path)
                && file.is_file()
                && file.canonicalize().is_ok_and(|real| real == file)
            {
                paths.insert(path);
            }
        }
        paths.into_iter().map(Ok).chain(errors)
    }

    fn walk(&self) -> impl Iterator<Item = Result<String, ignore::Error>> {
        let is_ours = |entry: &DirEntry| {
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            entry.file_name() != ".git" && !(is_folder && entry.path().join(".git").exists())
        };
        let mut walk = WalkBuilder::new(&self.root);
        walk.hidden(false)
            .ignore(false)
            .parents(false)
            .require_git(false)
            .max_depth(self.flat.then_some(1));
        walk.filter_entry(is_ours)
            .build()
            .filter_map(|entry| match entry {
                Ok(entry) if !entry.file_type().is_some_and(|kind| kind.is_file()) => None,
                Ok(entry) => Some(Ok(entry
                    .path()
                    .strip_prefix(&self.root)
                    .ok()?
                    .to_string_lossy()
                    .into_owned())),
                Err(error) => Some(Err(error)),
            })
    }

    pub fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        std::fs::read(self.root.join(path))
    }

    /// Replaces a file in one step, so that a crash leaves the old text or the new.
    pub fn replace(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        files::replace(&self.root.join(path), bytes)
    }

    pub fn scan(&self, path: &str) -> io::Result<FileScan> {
        let mut file = std::fs::File::open(self.root.join(path))?;
        if file.metadata()?.len() > scan::MAX_FILE_BYTES {
            return Ok(scan::oversized(path));
        }
        let mut bytes = Vec::with_capacity(scan::SNIFFED_BYTES);
        let start = (&mut file)
            .take(scan::SNIFFED_BYTES as u64)
            .read_to_end(&mut bytes)?;
        if start == scan::SNIFFED_BYTES && (scan::has_format(path) || !scan::is_binary(&bytes)) {
            file.read_to_end(&mut bytes)?;
        }
        Ok(scan::scan(path, &bytes))
    }
}
