//! Runs an ApplicationSet's git generator, which has an item for each folder or file that matches.

use std::collections::BTreeSet;
use std::iter;
use std::sync::Arc;

use globset::GlobMatcher;
use serde_json::{Value, json};

use super::generators::{Choice, Generators, Item};
use super::template::{Style, normalized};
use crate::scan::paths::{file_name, folder, joined};
use crate::survey::deployment::definitions::{Documents, is_template};
use crate::survey::deployment::file_list::{Star, fixed_folder, glob};
use crate::survey::deployment::{in_tree, merge_values};
use crate::text::{count_values, items, text_of};

/// What compiling a glob takes from the set's budget.
const GLOB_COST: usize = 500;

/// One item of `directories` or `files`.
struct Pattern {
    text: String,
    matcher: GlobMatcher,
    excludes: bool,
}

impl Generators<'_> {
    pub fn git(&self, settings: &Value) -> Vec<Item> {
        let url = text_of(&settings["repoURL"]).unwrap_or_default();
        let lists_folders = !items(&settings["directories"]).is_empty();
        // By default, Argo CD matches files as `git ls-files` does.
        let patterns = if lists_folders {
            self.patterns(&settings["directories"], Star::StaysInFolder)
        } else {
            self.patterns(&settings["files"], Star::CrossesFolders)
        };
        let is_this_repository = in_tree::may_be_this_repository(self.tree, &url);
        match patterns {
            Some(patterns) if is_this_repository && lists_folders => {
                self.folder_items(settings, &patterns)
            }
            Some(patterns) if is_this_repository => self.file_items(settings, &patterns),
            _ => vec![self.open_item(settings)],
        }
    }

    /// `None` if a pattern is a template or is malformed.
    fn patterns(&self, list: &Value, star: Star) -> Option<Vec<Pattern>> {
        let mut patterns = Vec::new();
        for item in items(list) {
            let text = joined("", &text_of(&item["path"])?);
            if is_template(&text) || !self.budget.spend(GLOB_COST) {
                return None;
            }
            // Go's matcher for folders has no `**`, and reads it as `*`.
            let matcher = match star {
                Star::StaysInFolder => glob(&text.replace("**", "*"), star)?,
                Star::CrossesFolders => glob(&text, star)?,
            };
            patterns.push(Pattern {
                text,
                matcher,
                excludes: item["exclude"] == true,
            });
        }
        Some(patterns)
    }

    fn folder_items(&self, settings: &Value, patterns: &[Pattern]) -> Vec<Item> {
        let mut all = Vec::new();
        for path in self.folders(patterns) {
            let is_hidden = path.split('/').any(|part| part.starts_with('.'));
            if is_hidden || !self.matches(patterns, &path) {
                continue;
            }
            let parameters = self.path_parameters(settings, &path, None);
            let item = self.item(parameters, settings, vec![Choice::Folder(path)]);
            if !self.push(&mut all, item) {
                break;
            }
        }
        all
    }

    fn file_items(&self, settings: &Value, patterns: &[Pattern]) -> Vec<Item> {
        let mut all = Vec::new();
        for path in self.files(patterns) {
            if !self.matches(patterns, &path) {
                continue;
            }
            let Documents(documents) = Documents::read(self.tree, &path);
            self.budget.spend(documents.iter().map(count_values).sum());
            let entries = match documents.into_iter().next() {
                Some(Value::Array(entries)) => entries,
                Some(entry) => vec![entry],
                None => vec![json!({})],
            };
            let of_path = self.path_parameters(settings, folder(&path), Some(file_name(&path)));
            for (index, mut parameters) in entries.into_iter().enumerate() {
                merge_values(&mut parameters, &of_path);
                let choices = vec![Choice::File(Arc::clone(&path)), Choice::Index(index)];
                if !self.push(&mut all, self.item(parameters, settings, choices)) {
                    return all;
                }
            }
        }
        all
    }

    /// The files that may match.
    fn files(&self, patterns: &[Pattern]) -> BTreeSet<Arc<str>> {
        if let Some(choices) = self.only {
            return choices.iter().filter_map(Choice::file).collect();
        }
        let mut files = BTreeSet::new();
        for pattern in patterns.iter().filter(|pattern| !pattern.excludes) {
            let paths = self.tree.paths_under(fixed_folder(&pattern.text));
            if !self.budget.spend(paths.len()) {
                break;
            }
            files.extend(paths);
        }
        files
    }

    /// The folders that may match.
    fn folders(&self, patterns: &[Pattern]) -> BTreeSet<Arc<str>> {
        let mut folders = BTreeSet::new();
        if let Some(choices) = self.only {
            for choice in choices {
                if let Choice::Folder(path) = choice {
                    folders.insert(Arc::clone(path));
                }
            }
            return folders;
        }
        for file in self.files(patterns) {
            for path in iter::successors(Some(folder(&file)), |inner| Some(folder(inner))) {
                if path.is_empty() || !folders.insert(path.into()) {
                    break;
                }
            }
        }
        folders
    }

    /// An exclusion wins, wherever in the list it stands.
    fn matches(&self, patterns: &[Pattern], path: &str) -> bool {
        if !self.budget.spend(patterns.len()) {
            return false;
        }
        let matching = || patterns.iter().filter(|one| one.matcher.is_match(path));
        matching().next().is_some() && !matching().any(|pattern| pattern.excludes)
    }

    /// The parameters that describe a folder, and the file in it if there is one.
    fn path_parameters(&self, settings: &Value, folder: &str, file: Option<&str>) -> Value {
        let folder = if folder.is_empty() { "." } else { folder };
        let mut names = vec![
            ("basename", file_name(folder).to_owned()),
            ("basenameNormalized", normalized(file_name(folder))),
        ];
        if let Some(file) = file {
            names.push(("filename", file.into()));
            names.push(("filenameNormalized", normalized(file)));
        }

        let parameters = if self.style == Style::Go {
            let mut path: Value = names.into_iter().collect();
            path["path"] = folder.into();
            path["segments"] = folder.split('/').collect();
            json!({ "path": path })
        } else {
            let mut flat = json!({ "path": folder });
            for (key, name) in names {
                flat[format!("path.{key}")] = name.into();
            }
            for (index, segment) in folder.split('/').enumerate() {
                flat[format!("path[{index}]")] = segment.into();
            }
            flat
        };
        match text_of(&settings["pathParamPrefix"]) {
            Some(prefix) => json!({ prefix: parameters }),
            None => parameters,
        }
    }
}
