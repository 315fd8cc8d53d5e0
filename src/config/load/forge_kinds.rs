//! Fills in a repository's `forge.kind` where its `url` leaves no doubt.

use serde_yaml::Value;

use crate::config::remote::Url;

/// Any `forge` that still has no `kind` afterwards is reported as a mistake, like any missing key.
pub fn fill_in(root: &mut Value) {
    let repositories = root.get_mut("repositories");
    let Some(repositories) = repositories.and_then(Value::as_sequence_mut) else {
        return;
    };
    for repository in repositories {
        if let Some(kind) = kind_from_url(repository)
            && let Some(Value::Mapping(forge)) = repository.get_mut("forge")
        {
            forge.entry("kind".into()).or_insert(kind);
        }
    }
}

fn kind_from_url(repository: &Value) -> Option<Value> {
    let url: Url = repository["url"].as_str()?.parse().ok()?;
    serde_yaml::to_value(url.known_forge()?).ok()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use crate::config::Config;
    use crate::config::forge::Kind;

    fn kind_of(url: &str) -> Option<Kind> {
        let entry = format!("{{name: r, url: '{url}', auth: {{token: {{env: T}}}}, forge: {{}}}}");
        let text = format!("version: 1\nrepositories: [{entry}]");
        let config = Config::parse("tagpin.yaml", text.as_bytes(), Path::new("/")).ok()?;
        config.repositories[0].forge_kind()
    }

    #[test]
    fn the_kind_may_be_left_out_only_where_the_url_tells_it() {
        for (url, expected) in [
            ("git@github.com:a/b.git", Some(Kind::Github)),
            ("git@bitbucket.org:a/b.git", Some(Kind::BitbucketCloud)),
            ("https://a@bitbucket.org/a/b", Some(Kind::BitbucketCloud)),
            ("git@ssh.dev.azure.com:v3/o/p/r", Some(Kind::AzureDevOps)),
            ("https://tfs.example/c/p/_git/r", Some(Kind::AzureDevOps)),
            ("https://bitbucket.example/scm/p/r.git", None),
            ("https://bitbucket.org.example/a/b.git", None),
        ] {
            assert_eq!(kind_of(url), expected, "{url}");
        }
    }
}
