//! Mistakes that serde cannot see, because they lie between keys.

use crate::text::yaml::Step;

/// Something wrong in a config file, and the keys that lead to it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mistake {
    pub route: Vec<Step>,
    pub message: String,
}

impl Mistake {
    /// A mistake at dotted `keys` (`auth.token`) below the section that reports it. The message says what to do.
    pub fn at(keys: &str, message: impl Into<String>) -> Self {
        let route = keys
            .split('.')
            .filter(|key| !key.is_empty())
            .map(|key| Step::Key(key.into()))
            .collect();
        Self {
            route,
            message: message.into(),
        }
    }

    /// A mistake for each rule that is broken. A rule is whether it is broken, its keys and its message.
    pub fn of_rules<'a>(rules: impl IntoIterator<Item = (bool, &'a str, &'a str)>) -> Vec<Self> {
        rules
            .into_iter()
            .filter(|(broken, ..)| *broken)
            .map(|(_, keys, message)| Self::at(keys, message))
            .collect()
    }

    /// The same mistake, seen from the map that holds its section under `key`.
    pub fn under(mut self, key: &str) -> Self {
        self.route.insert(0, Step::Key(key.into()));
        self
    }

    /// The mistakes of each item of the list under `key`.
    pub fn in_each<T>(key: &str, items: &[T], mut check: impl FnMut(&T) -> Vec<Self>) -> Vec<Self> {
        let mut all = Vec::new();
        for (index, item) in items.iter().enumerate() {
            for mut mistake in check(item) {
                mistake.route.insert(0, Step::Index(index));
                all.push(mistake.under(key));
            }
        }
        all
    }
}

impl std::fmt::Display for Mistake {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (depth, step) in self.route.iter().enumerate() {
            match step {
                Step::Key(key) => write!(
                    f,
                    "{}{}",
                    if depth == 0 { "" } else { "." },
                    key.escape_debug()
                )?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        write!(
            f,
            "{}{}",
            if self.route.is_empty() { "" } else { ": " },
            self.message
        )
    }
}
