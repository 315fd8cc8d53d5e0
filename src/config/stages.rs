//! Which repositories the policies promote from which.

use super::Config;
use super::repository::Repository;

impl Config {
    /// The other repositories that a site of the repository `target` may be promoted from, directly
    /// or by way of others.
    pub fn upstream_of(&self, target: &str) -> Vec<&Repository> {
        let mut upstream: Vec<&Repository> = Vec::new();
        let mut to_visit = vec![target];
        while let Some(name) = to_visit.pop() {
            let source_names = self.source_names(name);
            for source in &self.repositories {
                let is_source = source_names.contains(&source.name.as_str());
                let is_known = upstream.iter().any(|known| known.name == source.name);
                if is_source && !is_known && source.name != target {
                    upstream.push(source);
                    to_visit.push(&source.name);
                }
            }
        }
        upstream
    }

    /// The `promote.repository` of each policy that applies to the repository `target`.
    fn source_names(&self, target: &str) -> Vec<&str> {
        let mut names = Vec::new();
        for policy in self.policies.iter() {
            let selector = policy.repositories.as_ref();
            if let Some(promote) = &policy.promote
                && selector.is_none_or(|selector| selector.matches(target))
            {
                names.extend(promote.repository.as_deref());
            }
        }
        names
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Invalid, OwnConfig};

    /// Each of the `promotions` is a target and its source, among the repositories `a` to `c`.
    fn config(promotions: &[(&str, &str)]) -> Result<Config, Invalid> {
        let mut text = String::from(
            "version: 1\n\
             repositories: [{name: a, url: /a}, {name: b, url: /b}, {name: c, url: /c}]\n\
             policies:\n",
        );
        for (target, source) in promotions {
            let promote = format!("{{from: [apps], repository: {source}}}");
            text += &format!(
                "- {{name: p, repositories: [{target}], paths: [apps], promote: {promote}}}\n"
            );
        }
        Config::parse("c.yaml", text.as_bytes(), "/etc".as_ref())
    }

    #[test]
    fn the_upstream_has_the_sources_of_sources_and_never_the_target() {
        let config = config(&[("a", "b"), ("b", "c"), ("c", "b")]).unwrap();
        for (target, expected) in [("a", "bc"), ("b", "c"), ("c", "b")] {
            let upstream = config.upstream_of(target);
            let names: String = upstream.iter().map(|one| one.name.as_str()).collect();
            assert_eq!(names, expected);
        }
    }

    #[test]
    fn only_the_operator_names_a_source_repository_and_only_one_that_is_listed() {
        let message = config(&[("a", "d")]).unwrap_err().to_string();
        assert!(message.contains("promote.repository"), "{message}");
        assert!(message.contains("one of: a, b, c"), "{message}");

        let own = b"version: 1\npolicies: [{name: p, promote: {from: [s], repository: a}}]";
        let invalid = OwnConfig::parse(OwnConfig::PATH, own).unwrap_err();
        assert!(invalid.to_string().contains("operator's"), "{invalid}");
    }
}
