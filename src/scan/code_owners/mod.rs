//! Reads a `CODEOWNERS` file as its forge would, and says who owns a path.
//!
//! The forges share the name of the file and little else. Each dialect is read in `dialects`, into
//! the same form: sections of rules. In each section the last rule that matches a path counts, and
//! the owners of all sections add up.

mod dialects;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use globset::GlobSet;
use regex::Regex;

use crate::config::abilities::CodeOwnersDialect;
use crate::config::pulls::is_account_name;
use crate::text::decode_text;

/// The rules of one `CODEOWNERS` file.
#[derive(Debug, Default)]
pub struct CodeOwners {
    sections: Vec<Section>,
    /// The numbers of the lines whose pattern is not valid. They are left out, as the forges do.
    pub invalid_lines: Vec<usize>,
}

/// The owners of some paths.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Owners {
    /// Users and teams, without their `@`.
    pub accounts: BTreeSet<String>,
    /// The owners that cannot be asked for a review by name, such as e-mail addresses and roles.
    pub others: BTreeSet<String>,
}

#[derive(Debug, Default)]
struct Section {
    rules: Vec<Rule>,
    /// The paths that have no owner in this section, whatever its rules say.
    exclusions: Vec<Pattern>,
}

#[derive(Debug)]
struct Rule {
    pattern: Pattern,
    /// As the file writes them.
    owners: Vec<String>,
}

#[derive(Debug)]
enum Pattern {
    Globs(GlobSet),
    Regex(Regex),
    AllBut(Regex),
}

impl CodeOwners {
    pub fn parse(dialect: CodeOwnersDialect, bytes: &[u8]) -> Self {
        let text = decode_text(bytes);
        let text = text.trim_start_matches('\u{feff}');
        match dialect {
            CodeOwnersDialect::Github => dialects::github(text),
            CodeOwnersDialect::Gitlab => dialects::gitlab(text),
            CodeOwnersDialect::Gitea => dialects::gitea(text),
        }
    }

    /// Everybody who owns one of these paths.
    pub fn of<'a>(&self, paths: impl IntoIterator<Item = &'a str>) -> Owners {
        let mut owners = Owners::default();
        for path in paths {
            let sections = self.sections.iter();
            for owner in sections.flat_map(|section| section.owners_of(path)) {
                match owner.strip_prefix('@') {
                    Some(name) if name.split('/').all(is_account_name) => {
                        owners.accounts.insert(name.into())
                    }
                    _ => owners.others.insert(owner.clone()),
                };
            }
        }
        owners
    }
}

impl Section {
    fn owners_of(&self, path: &str) -> &[String] {
        if self.exclusions.iter().any(|pattern| pattern.matches(path)) {
            return &[];
        }
        match self.rules.iter().rfind(|rule| rule.pattern.matches(path)) {
            Some(rule) => &rule.owners,
            None => &[],
        }
    }
}

impl Pattern {
    fn matches(&self, path: &str) -> bool {
        match self {
            Self::Globs(globs) => globs.is_match(path),
            Self::Regex(regex) => regex.is_match(path),
            Self::AllBut(regex) => !regex.is_match(path),
        }
    }
}
