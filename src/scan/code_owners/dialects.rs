//! The syntax of `CODEOWNERS` on each forge.

use std::collections::BTreeMap;

use globset::{GlobBuilder, GlobSet};
use regex::Regex;

use super::{CodeOwners, Pattern, Rule, Section};

/// GitHub's patterns are those of `.gitignore`, without `!` and `[a-z]`. A rule with no owner takes
/// a path away from the earlier rules.
pub fn github(text: &str) -> CodeOwners {
    let mut file = CodeOwners::default();
    let mut section = Section::default();
    for (index, line) in text.lines().enumerate() {
        let mut owners = words(line);
        if owners.is_empty() {
            continue;
        }
        match github_pattern(&owners.remove(0)) {
            Some(pattern) => section.rules.push(Rule { pattern, owners }),
            None => file.invalid_lines.push(index + 1),
        }
    }
    file.sections.push(section);
    file
}

fn github_pattern(text: &str) -> Option<Pattern> {
    if text.starts_with('!') {
        return None;
    }
    let name = text.trim_matches('/');
    let starts_at_root = text.starts_with('/') || name.contains('/');
    let prefix = if starts_at_root { "" } else { "**/" };
    let itself = format!(
        "{prefix}{}",
        name.replace('[', "\\[")
            .replace('{', "\\{")
            .replace('}', "\\}")
    );
    let all_below = format!("{itself}/**");
    if text.ends_with('/') {
        globs(&[all_below])
    } else if text.ends_with("/*") {
        globs(&[itself])
    } else {
        globs(&[itself, all_below])
    }
}

/// GitLab has sections, as in `^[Name][2] @default-owner`. Those of the same name are one.
pub fn gitlab(text: &str) -> CodeOwners {
    let mut file = CodeOwners::default();
    let mut sections: BTreeMap<String, Section> = BTreeMap::new();
    let mut section_name = String::new();
    let mut default_owners = Vec::new();
    for (index, line) in text.lines().enumerate() {
        if let Some((name, rest)) = gitlab_heading(line) {
            section_name = name.to_lowercase();
            default_owners = words(rest);
            continue;
        }
        let mut owners = words(line);
        if owners.is_empty() {
            continue;
        }
        let path = owners.remove(0);
        let excluded = path.strip_prefix('!');
        let Some(pattern) = gitlab_pattern(excluded.unwrap_or(&path)) else {
            file.invalid_lines.push(index + 1);
            continue;
        };
        if owners.is_empty() {
            owners.clone_from(&default_owners);
        }
        let section = sections.entry(section_name.clone()).or_default();
        match excluded {
            Some(_) => section.exclusions.push(pattern),
            None => section.rules.push(Rule { pattern, owners }),
        }
    }
    file.sections.extend(sections.into_values());
    file
}

/// The name of the section that this line starts, and the text that has its default owners.
fn gitlab_heading(line: &str) -> Option<(&str, &str)> {
    let heading = line.trim().trim_start_matches('^').strip_prefix('[')?;
    let (name, rest) = heading.split_once(']')?;
    let Some(approvals_and_rest) = rest.strip_prefix('[') else {
        return Some((name, rest));
    };
    let (_approvals, rest) = approvals_and_rest.split_once(']')?;
    Some((name, rest))
}

/// Only a leading slash ties a path to the root, and only a final one makes it a folder.
fn gitlab_pattern(text: &str) -> Option<Pattern> {
    let mut glob = match text.strip_prefix('/') {
        Some(from_root) => from_root.to_owned(),
        None => format!("**/{text}"),
    };
    if text.ends_with('/') {
        glob.push_str("**");
    }
    globs(&[glob])
}

/// Gitea's patterns are regular expressions for the whole path. Every rule that matches counts, so
/// each is a section of its own.
pub fn gitea(text: &str) -> CodeOwners {
    let mut file = CodeOwners::default();
    for (index, line) in text.lines().enumerate() {
        let words = words(line);
        let Some((expression, names)) = words.split_first() else {
            continue;
        };
        let Some(pattern) = gitea_pattern(&unescaped(expression)) else {
            file.invalid_lines.push(index + 1);
            continue;
        };
        // Gitea takes a name without its `@` too.
        let with_sign = |name: &String| {
            if name.contains('@') {
                return name.clone();
            }
            format!("@{name}")
        };
        let owners = names.iter().map(with_sign).collect();
        file.sections.push(Section {
            rules: vec![Rule { pattern, owners }],
            exclusions: Vec::new(),
        });
    }
    file
}

fn gitea_pattern(text: &str) -> Option<Pattern> {
    let whole_path = |expression: &str| Regex::new(&format!("^{expression}$")).ok();
    match text.strip_prefix('!') {
        Some(expression) => whole_path(expression).map(Pattern::AllBut),
        None => whole_path(text).map(Pattern::Regex),
    }
}

/// The words of a line, up to its comment. A backslash keeps the next character in the word, and
/// stays there itself.
fn words(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            '#' if word.is_empty() => break,
            '\\' => {
                word.push(character);
                word.extend(characters.next());
            }
            _ if character.is_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

fn unescaped(word: &str) -> String {
    let mut text = String::new();
    let mut characters = word.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => text.extend(characters.next()),
            _ => text.push(character),
        }
    }
    text
}

/// `None` if one of them is not valid.
fn globs(texts: &[String]) -> Option<Pattern> {
    let mut globs = Vec::new();
    for text in texts {
        let mut builder = GlobBuilder::new(text);
        builder.literal_separator(true).backslash_escape(true);
        globs.push(builder.build().ok()?);
    }
    GlobSet::new(globs).ok().map(Pattern::Globs)
}
