//! Confines the `.tagpin.yaml` of a folder to that folder.
//!
//! Such a file writes its paths from its own folder. They are rewritten here to start at the root,
//! so that the rest of tagpin knows only one kind of path.

use super::glob::GlobError;
use super::policy::Policy;
use super::{Glob, Globs, Mistake, Origin};

impl Policy {
    /// The policy as the file at `file`, in `folder`, means it.
    pub(super) fn inside(&self, folder: &str, file: &str) -> Result<Self, GlobError> {
        let mut policy = self.clone();
        policy.origin = Origin::Folder {
            file: file.into(),
            label: format!("{} in {folder}", self.name).into(),
        };
        policy.paths = globs_inside(folder, self.paths.as_ref())?;
        if let Some(promote) = &mut policy.promote {
            promote.from = promote.from.inside(folder)?;
        }
        if let Some(chart) = &mut policy.chart
            && let Some(path) = &mut chart.path
        {
            *path = format!("{folder}/{path}");
        }
        Ok(policy)
    }

    /// A mistake for each list of globs that tries to leave the folder.
    pub(super) fn mistakes_in_folder(&self) -> Vec<Mistake> {
        let sources = self.promote.as_ref().map(|promote| &promote.from);
        let mut mistakes = Vec::from_iter(climbing_glob("paths", self.paths.as_ref()));
        mistakes.extend(climbing_glob("promote.from", sources));
        mistakes
    }
}

pub(super) fn globs_inside(
    folder: &str,
    globs: Option<&Globs<Glob>>,
) -> Result<Option<Globs<Glob>>, GlobError> {
    globs.map(|globs| globs.inside(folder)).transpose()
}

/// The mistake of the first glob under `key` that has `..` in it.
pub(super) fn climbing_glob(key: &str, globs: Option<&Globs<Glob>>) -> Option<Mistake> {
    let climbs = |pattern: &&str| pattern.split(['/', '{', ',', '}']).any(|part| part == "..");
    let pattern = globs?.patterns().find(climbs)?;
    let message = format!(
        "{pattern:?} leaves this file's folder; name a path inside it, or move the setting to a \
         .tagpin.yaml further up"
    );
    Some(Mistake::at(key, message))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use crate::config::OwnConfig;
    use crate::config::policy::Policy;

    fn parse(folder: &str, keys: &str) -> Result<OwnConfig, String> {
        let text = format!("{{version: 1, {keys}}}");
        let parsed = OwnConfig::parse(&format!("{folder}/.tagpin.yaml"), text.as_bytes());
        parsed.map_err(|invalid| invalid.to_string())
    }

    #[test]
    fn every_path_starts_at_the_folder_whatever_that_is_called() {
        let keys = "exclude: [/old], policies: [{name: p, paths: ['{a,b}/*.yaml'], \
                    promote: {from: ['.']}, chart: {path: chart}}]";
        for folder in ["t/a", "t/[a]", "t/*", "t/{a,b}", "t/a\\b", "t/ä ö"] {
            let config = parse(folder, keys).unwrap();
            let policy = &config.policies[0];
            let sources = &policy.promote.as_ref().unwrap().from;
            for (globs, path) in [
                (config.exclude.as_ref().unwrap(), "old/web.yaml"),
                (policy.paths.as_ref().unwrap(), "b/web.yaml"),
                (sources, "web.yaml"),
            ] {
                assert!(globs.matches(&format!("{folder}/{path}")), "{folder}");
                assert!(!globs.matches(&format!("t/b/{path}")), "{folder}");
                assert!(!globs.matches(path), "{folder}");
            }
            let chart = policy.chart.as_ref().unwrap();
            assert_eq!(chart.path, Some(format!("{folder}/chart")));
        }
    }

    #[test]
    fn a_folder_reaches_nothing_outside_itself() {
        for (keys, place) in [
            ("include: ['../b']", "include"),
            ("exclude: ['x/../../b']", "exclude"),
            ("policies: [{name: p, paths: ['{..,x}/b']}]", "paths"),
            ("policies: [{name: p, promote: {from: ['..']}}]", "from"),
            ("policies: [{name: p, chart: {path: ../b}}]", "chart.path"),
            ("policies: [{name: p, health: {cluster: c}}]", "health"),
            (
                "policies: [{name: p, signedBy: [{key: {file: k}}]}]",
                "signedBy",
            ),
            (
                "policies: [{name: p, promote: {from: [s], repository: r}}]",
                "repository",
            ),
            ("notify: []", "notify"),
            ("registries: []", "registries"),
            ("defaults: []", "defaults"),
        ] {
            let message = parse("t/a", keys).unwrap_err();
            assert!(message.contains(&format!("{place}: ")), "{message}");
        }
    }

    /// Whoever adds a key to a policy must decide what it may do in a team's hands, and list it here.
    #[test]
    fn every_policy_key_has_been_judged_for_a_teams_file() {
        // `Policy::inside` confines these to the folder.
        let has_paths = "paths promote chart";
        // `Policy::mistakes_in_own_config` refuses these, or some of their values.
        let is_restricted = "health keep signedBy";
        // These can weaken another key of the operator's, which `survey::limits` prevents.
        let is_limited = "allowSuperseded pullRequest resolveAs tags";
        // The operator's `policies` settle these by setting the same key.
        let is_free = "name images repositories formats markedOnly ignore pause digest \
                       render digestField digestPrefix verify platforms rebuilds minAge window \
                       together publish review builtFrom signer";
        let judged = [has_paths, is_restricted, is_limited, is_free].join(" ");

        let schema = schemars::schema_for!(Policy);
        let properties = schema.get("properties").unwrap().as_object().unwrap();
        let keys: BTreeSet<&str> = properties.keys().map(String::as_str).collect();
        assert_eq!(keys, judged.split_whitespace().collect());

        // Overruled keys are found by comparing policies in their serialized form.
        let serialized = serde_json::to_value(Policy::default()).unwrap();
        let names = serialized.as_object().unwrap().keys();
        assert_eq!(keys, names.map(String::as_str).collect());
    }
}
