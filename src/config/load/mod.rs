//! Reads a config file and finds every mistake in it, although serde stops at the first: the value at fault is
//! noted and cut out, and the rest is read again.

use std::fmt;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use serde_yaml::Value;

use super::complaint::Complaint;
use super::{Mistake, size};
use crate::scan;
use crate::text::yaml::Step;

const MOST_MISTAKES: usize = 200;

/// A config file that cannot be used, with everything that is wrong in it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Invalid {
    pub file: String,
    pub mistakes: Vec<Located>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Located {
    pub line: Option<u32>,
    pub message: String,
}

impl Invalid {
    pub fn whole(file: &str, message: String) -> Self {
        Self {
            file: file.into(),
            mistakes: vec![Located {
                line: None,
                message,
            }],
        }
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self
            .mistakes
            .iter()
            .map(|Located { line, message }| match line {
                Some(line) => format!("{}:{line}: {message}", self.file),
                None => format!("{}: {message}", self.file),
            });
        f.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}

/// `check` finds the mistakes that lie between keys. Relative paths start at `folder`.
pub fn parse<T: DeserializeOwned>(
    file: &str,
    bytes: &[u8],
    folder: Option<&Path>,
    check: impl Fn(&T) -> Vec<Mistake>,
) -> Result<T, Invalid> {
    let text = crate::text::decode_text(bytes);
    let text = text.trim_start_matches('\u{feff}');
    let mut root = read_yaml(text).map_err(|mistake| Invalid {
        file: file.into(),
        mistakes: vec![mistake],
    })?;
    if let Some(folder) = folder {
        anchor_paths(&mut root, folder);
    }
    let (mut pruning, blanks) = (Pruning::default(), blank_policy_keys(&root));
    let parsed = pruning.deserialize::<T>(root);
    for mistake in parsed.iter().flat_map(&check).take(MOST_MISTAKES) {
        pruning.note(mistake);
    }
    match parsed {
        Some(parsed) if pruning.mistakes.is_empty() => {
            if !blanks.is_empty() {
                tracing::warn!(
                    "{}",
                    Invalid {
                        file: file.into(),
                        mistakes: locate(text, blanks)
                    }
                );
            }
            Ok(parsed)
        }
        _ => Err(Invalid {
            file: file.into(),
            mistakes: locate(text, pruning.mistakes),
        }),
    }
}

fn read_yaml(text: &str) -> Result<Value, Located> {
    // Anyone who can commit can write a `.tagpin.yaml`, and a few kilobytes of aliases can stand for gigabytes.
    if size::exceeds(text, scan::MAX_FILE_BYTES) {
        let limit = scan::MAX_FILE_BYTES >> 20;
        let message = format!(
            "with its aliases written out, it is past the limit of {limit} MiB; make it smaller"
        );
        return Err(Located {
            line: None,
            message,
        });
    }
    let read =
        serde_yaml::from_str(text).and_then(|mut root: Value| root.apply_merge().map(|()| root));
    read.map_err(|error| {
        let line = error.location().map(|place| place.line());
        // The parser may notice a fault only on the line after it.
        let near = || {
            text.lines()
                .take(line.unwrap_or(0))
                .skip(line.unwrap_or(0).saturating_sub(2))
        };
        let advice = if near().any(|line| line.trim_start_matches(' ').starts_with('\t')) {
            "indent with spaces, not tabs"
        } else if near().any(|line| line.contains('\u{a0}')) {
            "replace the no-break space here with a plain one"
        } else {
            "check the indentation, and quote values that start with `*`"
        };
        let line = line.and_then(|line| line.try_into().ok());
        Located {
            line,
            message: format!("this is not valid YAML: {error}; {advice}"),
        }
    })
}

/// Commenting out a list's last item leaves such a key, which widens a selector or drops a gate.
fn blank_policy_keys(root: &Value) -> Vec<Mistake> {
    let policies = root["policies"]
        .as_sequence()
        .map_or(&[][..], Vec::as_slice);
    Mistake::in_each("policies", policies, |policy| {
        let blank = policy
            .as_mapping()
            .into_iter()
            .flatten()
            .filter(|(_, value)| value.is_null());
        let advice = "this key has no value, so it counts as left out; give it one, or remove it";
        blank
            .filter_map(|(key, _)| Some(Mistake::at(key.as_str()?, advice)))
            .collect()
    })
}

fn anchor_paths(value: &mut Value, folder: &Path) {
    let holds_path = |key: &str| key == "file" || key.ends_with("File") || key.ends_with("Dir");
    match value {
        Value::Sequence(items) => items.iter_mut().for_each(|item| anchor_paths(item, folder)),
        Value::Mapping(entries) => {
            for (key, value) in entries {
                match value {
                    Value::String(path) if key.as_str().is_some_and(holds_path) => {
                        *path = folder.join(&*path).to_string_lossy().into_owned();
                    }
                    _ => anchor_paths(value, folder),
                }
            }
        }
        _ => {}
    }
}

#[derive(Default)]
struct Pruning {
    mistakes: Vec<Mistake>,
    /// The routes cut out so far, as they are in the file, and the keys that misspelt ones stood for.
    cut: Vec<Vec<Step>>,
}

impl Pruning {
    fn deserialize<T: DeserializeOwned>(&mut self, mut root: Value) -> Option<T> {
        while self.mistakes.len() < MOST_MISTAKES {
            let error = match serde_path_to_error::deserialize(root.clone()) {
                Ok(parsed) => return Some(parsed),
                Err(error) => error,
            };
            let route: Vec<Step> = error.path().iter().map_while(step).collect();
            let in_file = self.route_in_file(&route);
            let complaint = Complaint::reword(&error.inner().to_string());
            let child = |parent: &[Step], key: &str| [parent, &[Step::Key(key.into())]].concat();
            if !complaint
                .missing
                .as_ref()
                .is_some_and(|key| self.cut.contains(&child(&in_file, key)))
            {
                self.mistakes.push(Mistake {
                    route: in_file.clone(),
                    message: complaint.message,
                });
            }
            if let (Some(meant), Some((_, parent))) = (&complaint.meant, in_file.split_last()) {
                self.cut.push(child(parent, meant));
            }
            self.cut.push(in_file);
            cut_out(&mut root, &route)?;
        }
        None
    }

    /// Notes a mistake between keys, unless it only follows from a neighbouring key's having been cut out.
    fn note(&mut self, mistake: Mistake) {
        let route = self.route_in_file(&mistake.route);
        let follows = |cut: &Vec<Step>| match cut.split_last() {
            Some((Step::Key(key), parent)) => {
                route.starts_with(cut)
                    || (route.starts_with(parent) && mistake.message.contains(key.as_str()))
            }
            _ => false,
        };
        if !self.cut.iter().any(follows) {
            self.mistakes.push(Mistake { route, ..mistake });
        }
    }

    /// Cutting an item out of a list renumbers those after it.
    fn route_in_file(&self, route: &[Step]) -> Vec<Step> {
        let mut in_file = Vec::new();
        for step in route {
            let was_kept = |index: &usize| {
                !self
                    .cut
                    .contains(&[&in_file[..], &[Step::Index(*index)]].concat())
            };
            let step = match step {
                Step::Index(index) => {
                    Step::Index((0..).filter(was_kept).nth(*index).unwrap_or(*index))
                }
                key => key.clone(),
            };
            in_file.push(step);
        }
        in_file
    }
}

fn step(segment: &Segment) -> Option<Step> {
    match segment {
        Segment::Seq { index } => Some(Step::Index(*index)),
        Segment::Map { key } => Some(Step::Key(key.clone())),
        Segment::Enum { .. } | Segment::Unknown => None,
    }
}

fn cut_out(value: &mut Value, route: &[Step]) -> Option<Value> {
    match (value, route) {
        (Value::Mapping(entries), [Step::Key(key)]) => entries.shift_remove(key),
        (Value::Sequence(items), [Step::Index(index)]) => {
            (*index < items.len()).then(|| items.remove(*index))
        }
        (value, [Step::Key(key), rest @ ..]) => cut_out(value.get_mut(key)?, rest),
        (value, [Step::Index(index), rest @ ..]) => cut_out(value.get_mut(index)?, rest),
        (_, []) => None,
    }
}

fn locate(text: &str, mistakes: Vec<Mistake>) -> Vec<Located> {
    let routes: Vec<_> = mistakes
        .iter()
        .map(|mistake| mistake.route.clone())
        .collect();
    let lines = crate::text::yaml::lines_of(text, &routes);
    let mut located: Vec<_> = mistakes
        .iter()
        .zip(lines)
        .map(|(mistake, line)| Located {
            line: Some(line),
            message: mistake.to_string(),
        })
        .collect();
    located.sort();
    located
}

#[cfg(test)]
mod tests {
    use crate::config::{Config, OwnConfig};

    fn mistakes(text: &str) -> Vec<String> {
        let invalid = Config::parse("c.yaml", text.as_bytes(), "/etc".as_ref()).unwrap_err();
        invalid.to_string().lines().map(String::from).collect()
    }

    #[test]
    fn every_mistake_is_found_in_one_run_with_its_line() {
        let found = mistakes(
            "version: 1
repositories:
  - name: a
    ulr: https://example.com/a.git
  - name: b
    url: https://example.com/b.git
    scedule: 5m
    exclude: [ok, '[', '{']
  - name: b
    url: https://example.com/c.git
  - url: https://example.com/d.git
policies:
  - name: p
    pause: maybe
    images: nginx
",
        );
        let expected = [
            "c.yaml:4: repositories[0].ulr: unknown key; did you mean `url`?",
            "c.yaml:7: repositories[1].scedule: unknown key; did you mean `schedule`?",
            "c.yaml:8: repositories[1].exclude[1]: \"[\" is not a glob",
            "c.yaml:8: repositories[1].exclude[2]: \"{\" is not a glob",
            "c.yaml:9: repositories[2].name: another repository has this name",
            "c.yaml:11: repositories[3]: `name` is missing; add it",
            "c.yaml:14: policies[0].pause: this must be `true` or `false`",
            "c.yaml:15: policies[0].images: this must be a list",
        ];
        assert_eq!(found.len(), expected.len(), "{found:#?}");
        for (found, expected) in found.iter().zip(expected) {
            assert!(found.starts_with(expected), "{found}");
        }
    }

    #[test]
    fn a_pasted_secret_is_refused_once_and_not_repeated() {
        for section in [
            "repositories: [{name: a, url: 'https://example.com/a', auth: {token: hunter2}}]",
            "repositories: [{name: a, url: 'https://example.com/a', auth: hunter2}]",
            "repositories: [{name: a, url: 'https://me:hunter2@example.com/a'}]",
            "registries: [{host: ghcr.io, username: me, password: hunter2}]",
        ] {
            let found = mistakes(&format!("version: 1\n{section}"));
            assert!(
                found.len() == 1 && !found[0].contains("hunter2"),
                "{found:?}"
            );
        }
    }

    #[test]
    fn an_empty_or_broken_file_says_what_to_do() {
        assert_eq!(mistakes(""), ["c.yaml:1: `version` is missing; add it"]);
        assert!(mistakes("version: 2")[0].contains("upgrade tagpin"));
        assert!(mistakes("version: 1\nlisten: [\n")[0].contains("not valid YAML"));
        assert!(mistakes("version: 1\npolicies:\n\t- name: a\n")[0].ends_with("not tabs"));
        assert!(mistakes("version:\u{a0}1\npolicies: []\n")[0].contains("no-break space"));
        assert!(mistakes("version: '1'")[0].ends_with("a whole number, without quotes"));
    }

    #[test]
    fn aliases_cannot_fill_the_memory() {
        let policies = |count, end| {
            let (list, uses) = (
                "a, ".repeat(count),
                "- {name: p, images: *all}\n".repeat(count),
            );
            OwnConfig::parse(
                format!("version: 1\nexclude: &all [{list}]\npolicies:\n{uses}{end}").as_bytes(),
            )
        };
        assert!(policies(3, "").is_ok());
        // The parser has made the copies by the time it meets a later fault.
        for end in ["", "policies: []", "]"] {
            assert!(
                policies(1100, end)
                    .unwrap_err()
                    .to_string()
                    .contains("limit of 16 MiB"),
                "{end}"
            );
        }
    }

    #[test]
    fn relative_paths_start_at_the_config_file() {
        let text = "\u{feff}version: 1\r\nstateDir: cache\r\n";
        let config = Config::parse("c.yaml", text.as_bytes(), "/etc/tagpin".as_ref()).unwrap();
        assert_eq!(
            config.state_dir().unwrap().to_str(),
            Some("/etc/tagpin/cache")
        );
    }

    #[test]
    fn a_repository_cannot_configure_registries() {
        let invalid = OwnConfig::parse(b"version: 1\nregistries: []").unwrap_err();
        assert!(
            invalid
                .to_string()
                .starts_with(".tagpin.yaml:2: registries: unknown key"),
            "{invalid}"
        );
    }
}
