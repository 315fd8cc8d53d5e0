//! Notices a new config file, and works out what it changes.

use std::collections::HashSet;
use std::path::PathBuf;

use crate::config::Config;

/// The config file. It is read by its path each time, which follows a ConfigMap's swapped link as no watch would.
pub struct ConfigFile {
    path: PathBuf,
    /// What the last look found.
    seen: Option<Contents>,
    /// What was last given out.
    given: Option<Contents>,
    /// Why that was refused, if it was.
    refusal: Option<String>,
}

type Contents = Result<Vec<u8>, String>;

impl ConfigFile {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            seen: None,
            given: None,
            refusal: None,
        }
    }

    /// The file, once it has changed and then stood still for one more look: half of a file may be valid too.
    /// A refused one is judged again, since a secret or key that it names may arrive after it.
    pub fn look(&mut self) -> Option<Result<Config, String>> {
        let contents = Some(self.contents()?);
        let stands_still = std::mem::replace(&mut self.seen, contents) == self.seen;
        let (is_new, refusal) = (self.seen != self.given, self.refusal.clone());
        let config = (stands_still && (is_new || refusal.is_some())).then(|| self.give());
        config.filter(|_| is_new || self.refusal != refusal)
    }

    /// The file as it is now, changed or not.
    pub fn read(&mut self) -> Result<Config, String> {
        self.seen = self.contents();
        self.give()
    }

    /// A pipe has none, since it was emptied at the start.
    fn contents(&self) -> Option<Contents> {
        if self
            .path
            .metadata()
            .is_ok_and(|metadata| !metadata.is_file())
        {
            return None;
        }
        Some(
            std::fs::read(&self.path)
                .map_err(|cause| format!("cannot read {}: {cause}", self.path.display())),
        )
    }

    fn give(&mut self) -> Result<Config, String> {
        self.given.clone_from(&self.seen);
        let config = self.parse();
        self.refusal = config.as_ref().err().cloned();
        config
    }

    fn parse(&self) -> Result<Config, String> {
        let name = self.path.display().to_string();
        let bytes = self
            .given
            .clone()
            .ok_or_else(|| format!("{name} is not a file, so it cannot be read again"))??;
        let path = std::path::absolute(&self.path)
            .map_err(|cause| format!("cannot find {name}: {cause}"))?;
        let config = Config::parse(&name, &bytes, path.parent().unwrap_or(&path))
            .map_err(|error| error.to_string())?;
        unfit_to_serve(&config).map_or(Ok(config), Err)
    }
}

/// What keeps a valid config from running the daemon.
pub fn unfit_to_serve(config: &Config) -> Option<String> {
    let secret = || {
        config
            .webhooks
            .as_ref()?
            .secret
            .read()
            .err()
            .map(|error| format!("webhooks.secret: {error}"))
    };
    config.lacks_repositories().or_else(secret)
}

/// What a new config means for the loops.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Change {
    /// The repositories whose loops must end. Those that are still configured get new ones.
    pub outdated: HashSet<String>,
    /// Those of them that are no longer there, or whose name now means another branch.
    pub gone: HashSet<String>,
    /// Whether the registries' logins and connections must be made anew.
    pub registries: bool,
}

impl Change {
    pub fn between(old: &Config, new: &Config) -> Self {
        let differs = |key: &&str| old.written()[*key] != new.written()[*key];
        let registries = ["registries", "caFile", "stateDir"].iter().any(differs);
        let all = registries || differs(&"policies");
        let mut change = Self {
            registries,
            ..Self::default()
        };
        for (index, was) in old.repositories.iter().enumerate() {
            let now = new
                .repositories
                .iter()
                .enumerate()
                .find(|(_, now)| now.name == was.name);
            let written = now.map(|(index, _)| &new.written()["repositories"][index]);
            if all || written != Some(&old.written()["repositories"][index]) {
                change.outdated.insert(was.name.clone());
            }
            if now.is_none_or(|(_, now)| now.url != was.url || now.branch != was.branch) {
                change.gone.insert(was.name.clone());
            }
        }
        change
    }
}

/// The keys that are read only at the start, and have changed since.
pub fn needs_restart(first: &Config, new: &Config) -> Vec<&'static str> {
    let hooks = |config: &Config| config.webhooks.as_ref().map(|webhooks| webhooks.listen);
    let keys = [
        ("listen", first.listen != new.listen),
        ("webhooks.listen", hooks(first) != hooks(new)),
        (
            "leaderElection",
            first.leader_election != new.leader_election,
        ),
        ("caFile", first.ca_file != new.ca_file),
    ];
    keys.into_iter()
        .filter(|(_, changed)| *changed)
        .map(|(key, _)| key)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOTH: &str = "repositories: [{name: a, url: /a}, {name: b, url: /b}]";

    fn config(text: &str) -> Config {
        Config::parse(
            "c.yaml",
            format!("version: 1\n{text}").as_bytes(),
            "/etc".as_ref(),
        )
        .unwrap()
    }

    #[test]
    fn only_the_loops_that_a_change_touches_are_outdated() {
        let names = |names: &str| names.chars().map(String::from).collect();
        for (new, outdated, gone, registries) in [
            (
                "repositories: [{url: /b, name: b}, {name: c, url: /c}, {name: a, url: /a}] # moved",
                "",
                "",
                false,
            ),
            (
                "repositories: [{name: a, url: /a, schedule: 1h}, {name: b, url: /b}]",
                "a",
                "",
                false,
            ),
            (
                "repositories: [{name: a, url: /a, branch: next}]",
                "ab",
                "ab",
                false,
            ),
            (
                &format!("{BOTH}\nnotify: [{{kind: json, url: {{env: U}}}}]"),
                "",
                "",
                false,
            ),
            (
                &format!("{BOTH}\npolicies: [{{name: all}}]"),
                "ab",
                "",
                false,
            ),
            (
                &format!("{BOTH}\nregistries: [{{host: a.example}}]"),
                "ab",
                "",
                true,
            ),
        ] {
            let expected = Change {
                outdated: names(outdated),
                gone: names(gone),
                registries,
            };
            assert_eq!(
                Change::between(&config(BOTH), &config(new)),
                expected,
                "{new}"
            );
        }
    }

    #[test]
    fn ports_need_a_restart_and_the_webhook_secret_does_not() {
        let hooks = |port, name| {
            config(&format!(
                "webhooks: {{listen: '[::1]:{port}', secret: {{env: {name}}}}}"
            ))
        };
        assert!(needs_restart(&hooks(1, "A"), &hooks(1, "B")).is_empty());
        assert_eq!(
            needs_restart(&hooks(1, "A"), &hooks(2, "A")),
            ["webhooks.listen"]
        );
    }

    #[test]
    fn a_file_is_given_out_once_and_only_when_it_has_stopped_changing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("c.yaml");
        let mut file = ConfigFile::new(path.clone());
        for text in [
            "version: 1\nrepositories: [{name: a, url: /a}]",
            &format!("version: 1\n{BOTH}"),
        ] {
            std::fs::write(&path, text).unwrap();
            assert!(file.look().is_none());
        }
        assert_eq!(file.look().unwrap().unwrap().repositories.len(), 2);
        assert!(file.look().is_none());
        std::fs::remove_file(&path).unwrap();
        assert!(
            file.look().is_none() && file.look().unwrap().unwrap_err().starts_with("cannot read")
        );
    }

    #[test]
    fn a_refused_file_is_taken_once_its_secret_has_arrived() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("c.yaml");
        let hooks = "webhooks: {listen: '127.0.0.1:0', secret: {file: hook}}";
        std::fs::write(&path, format!("version: 1\n{BOTH}\n{hooks}")).unwrap();
        let mut file = ConfigFile::new(path);
        assert!(file.read().unwrap_err().starts_with("webhooks.secret") && file.look().is_none());
        std::fs::write(folder.path().join("hook"), "s3cret").unwrap();
        assert!(file.look().unwrap().is_ok() && file.look().is_none());
    }
}
