//! Takes apart the paths of a tree's files. They are relative to its root, and use `/`.

use super::STDIN_PATH;

/// Whether the file is read as YAML. Standard input is, and so is Kustomize's `Kustomization`.
pub fn is_yaml(path: &str) -> bool {
    path == STDIN_PATH
        || has_extension(path, "yaml")
        || has_extension(path, "yml")
        || file_name(path) == "Kustomization"
}

pub fn is_yaml_or_json(path: &str) -> bool {
    is_yaml(path) || has_extension(path, "json")
}

fn has_extension(path: &str, extension: &str) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, found)| found.eq_ignore_ascii_case(extension))
}

/// Whether the file has one of the `extensions`, in any case. They are separated by spaces.
pub fn has_any_extension(path: &str, extensions: &str) -> bool {
    let Some((_, found)) = file_name(path).rsplit_once('.') else {
        return false;
    };
    extensions
        .split_ascii_whitespace()
        .any(|extension| extension.eq_ignore_ascii_case(found))
}

/// Whether any of the parts between the path's slashes is `name`.
pub fn has_part(path: &str, name: &str) -> bool {
    path.split('/').any(|part| part == name)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The folder that holds the file. It is empty at the root of the tree.
pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The folders that hold the file, from the root down. The root is `""`.
pub fn folders_above(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    let below_root = path.match_indices('/').map(|(end, _)| &path[..end]);
    [""].into_iter().chain(below_root)
}

/// The path that `relative` leads to from `folder`.
pub fn joined(folder: &str, relative: &str) -> String {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// A YAML file's name in lower case, without its extension. `None` for any other file.
pub fn yaml_stem(path: &str) -> Option<String> {
    if !is_yaml(path) {
        return None;
    }
    let name = file_name(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    Some(stem.to_ascii_lowercase())
}
