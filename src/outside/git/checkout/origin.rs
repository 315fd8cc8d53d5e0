//! Reads the URL of a checkout's `origin` remote from its git config file.

use std::fs;
use std::path::{Path, PathBuf};

/// The URL of `origin`, as the repository's own config has it. It may hold a password, so never
/// print it.
pub fn origin(root: &Path) -> Option<String> {
    let config = fs::read(config_path(root)?).ok()?;
    let url = origin_in(&String::from_utf8_lossy(&config))?;
    let is_relative_path = url.starts_with('.');
    if is_relative_path {
        return Some(root.join(url).to_string_lossy().into_owned());
    }
    Some(url)
}

fn config_path(root: &Path) -> Option<PathBuf> {
    let mut git_dir = root.join(".git");
    // In a submodule or a linked work tree, `.git` is a file that names the real folder.
    if let Ok(link) = fs::read_to_string(&git_dir) {
        git_dir = root.join(link.strip_prefix("gitdir:")?.trim());
    }
    // A linked work tree shares the config of the main one.
    if let Ok(shared) = fs::read_to_string(git_dir.join("commondir")) {
        git_dir = git_dir.join(shared.trim());
    }
    Some(git_dir.join("config"))
}

/// The first `url` in a `[remote "origin"]` section.
fn origin_in(config: &str) -> Option<String> {
    let mut is_in_origin = false;
    for line in config.lines() {
        let mut setting = line.trim();
        // A setting may follow its section's header on the same line.
        if let Some(after_bracket) = setting.strip_prefix('[')
            && let Some((header, rest)) = after_bracket.split_once(']')
        {
            is_in_origin = is_origin_header(header);
            setting = rest;
        }
        if is_in_origin
            && let Some((key, value)) = setting.split_once('=')
            && key.trim().eq_ignore_ascii_case("url")
        {
            return Some(unquote(value));
        }
    }
    None
}

/// git accepts both `[remote "origin"]` and the older `[remote.origin]`.
fn is_origin_header(header: &str) -> bool {
    let Some((section, name)) = header.split_once([' ', '\t', '.']) else {
        return false;
    };
    section.eq_ignore_ascii_case("remote") && name.trim().trim_matches('"') == "origin"
}

/// A setting's value without its quotes, its backslashes and any comment after it.
fn unquote(value: &str) -> String {
    let mut text = String::new();
    let mut is_quoted = false;
    let mut characters = value.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '#' | ';' if !is_quoted => break,
            '\\' => text.extend(characters.next()),
            other => text.push(other),
        }
    }
    text.trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_url_of_origin_counts() {
        let config = "[remote \"fork\"]\nurl = a\n\
                      [Remote \"origin\"]\n# url = b\npushurl = c\n\tURL = \"d#1\" ; e\nurl = f";
        assert_eq!(origin_in(config).as_deref(), Some("d#1"));

        let without_url = "[remote \"origin\"]\n[submodule \"origin\"]\nurl = a";
        assert_eq!(origin_in(without_url), None);
    }
}
