//! A mistake in a config file, and the keys that lead to it.

use std::fmt;

use crate::text::yaml::Step;

/// Something wrong in a config file. A section's `mistakes` method gives these for the rules that
/// serde cannot check, and each enclosing section puts its own key in front of the route.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mistake {
    /// The keys and list positions that lead to the value at fault.
    pub route: Vec<Step>,
    /// What is wrong, and what to do about it.
    pub message: String,
}

impl Mistake {
    /// A mistake at dotted `keys`, such as `auth.token`, below the section that reports it.
    pub fn at(keys: &str, message: impl Into<String>) -> Self {
        let keys = keys.split('.').filter(|key| !key.is_empty());
        Self {
            route: keys.map(|key| Step::Key(key.into())).collect(),
            message: message.into(),
        }
    }

    /// A mistake in the whole section or list item that reports it.
    pub fn here(message: impl Into<String>) -> Self {
        Self {
            route: Vec::new(),
            message: message.into(),
        }
    }

    /// The mistakes of a section, as seen from the map that holds the section under `key`.
    pub fn all_under(key: &str, mut mistakes: Vec<Self>) -> Vec<Self> {
        for mistake in &mut mistakes {
            mistake.route.insert(0, Step::Key(key.into()));
        }
        mistakes
    }

    /// The mistakes that `check` finds in each item of the list under `key`.
    pub fn in_each<T>(key: &str, items: &[T], mut check: impl FnMut(&T) -> Vec<Self>) -> Vec<Self> {
        let mut mistakes = Vec::new();
        for (index, item) in items.iter().enumerate() {
            for mut mistake in check(item) {
                mistake.route.insert(0, Step::Index(index));
                mistakes.push(mistake);
            }
        }
        Self::all_under(key, mistakes)
    }
}

/// Prints as `repositories[0].auth.token: message`.
impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, step) in self.route.iter().enumerate() {
            match step {
                Step::Key(key) if depth == 0 => write!(f, "{}", key.escape_debug())?,
                Step::Key(key) => write!(f, ".{}", key.escape_debug())?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        if !self.route.is_empty() {
            f.write_str(": ")?;
        }
        f.write_str(&self.message)
    }
}

/// The rule for every name that reports and logs print: it is not blank, and it is one line.
pub(super) fn is_one_line_name(name: &str) -> bool {
    !name.trim().is_empty() && !name.contains(char::is_control)
}

/// Asserts that there is one mistake, at the dotted `keys`, or no mistake if `keys` is `None`.
#[cfg(test)]
#[track_caller]
pub(super) fn assert_only_mistake_at(mistakes: &[Mistake], keys: Option<&str>, case: &str) {
    let routes: Vec<_> = mistakes.iter().map(|found| found.route.clone()).collect();
    let expected = match keys {
        Some(keys) => vec![Mistake::at(keys, "").route],
        None => Vec::new(),
    };
    assert_eq!(routes, expected, "{case}");
}
