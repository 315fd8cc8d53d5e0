//! The imported settings that belong in an entry of `repositories`.

use std::fmt::{self, Display};

use serde::Serialize;
use serde_json::{Map, Value};

use crate::text::one_line;

const HEADING: &str = "\
# == For the repository's entry ==
#
# Add these keys to the entry in `repositories`. A path such as /secrets/NAME/KEY is where tagpin's
# chart mounts the Secret NAME once it is listed in the chart's `secrets`.
#
";

/// Each different set of keys, with the objects that call for it. They print as comments, because
/// an import does not know the rest of the entry, and must stay valid as a `.tagpin.yaml`.
#[derive(Default, Serialize)]
pub struct RepositoryKeys(Vec<KeySet>);

#[derive(Serialize)]
struct KeySet {
    keys: Map<String, Value>,
    subjects: Vec<String>,
}

impl RepositoryKeys {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, keys: Map<String, Value>, subject: String) {
        if keys.is_empty() {
            return;
        }
        match self.0.iter_mut().find(|known| known.keys == keys) {
            Some(known) => known.subjects.push(subject),
            None => self.0.push(KeySet {
                keys,
                subjects: vec![subject],
            }),
        }
    }
}

impl Display for RepositoryKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.is_empty() {
            f.write_str(HEADING)?;
        }
        for set in &self.0 {
            for subject in &set.subjects {
                writeln!(f, "# From {}:", one_line(subject))?;
            }
            let yaml = serde_yaml::to_string(&set.keys).map_err(|_| fmt::Error)?;
            for line in yaml.lines() {
                writeln!(f, "#   {}", one_line(line))?;
            }
            writeln!(f, "#")?;
        }
        Ok(())
    }
}
