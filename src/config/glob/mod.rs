//! Patterns in which `*` stops at `/` and `**` does not.

use std::borrow::Cow;
use std::str::FromStr;

use globset::{GlobBuilder, GlobSet};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::image::{Name, Reference};

/// A pattern for paths and repository names.
#[derive(Debug, Clone)]
pub struct Glob(globset::Glob);

parsed_from_text!(Glob, "A glob: `*` stops at `/` and `**` does not.");

/// A pattern for canonical image names.
#[derive(Debug, Clone)]
pub struct ImageGlob(globset::Glob);

parsed_from_text!(
    ImageGlob,
    "An image name or a glob of names. `nginx` is `docker.io/library/nginx`."
);

/// A list of patterns, any of which may match.
#[derive(Debug, Clone)]
pub struct Globs<G> {
    patterns: Vec<G>,
    set: GlobSet,
}

/// Many lists of patterns, searched as one.
#[derive(Debug, Default)]
pub(super) struct GlobIndex {
    /// Each set, with the owner of each of its patterns.
    sets: Vec<(GlobSet, Vec<usize>)>,
}

fn compile(pattern: &str) -> Result<globset::Glob, String> {
    if pattern.is_empty() {
        return Err("an empty pattern matches nothing; write `**` to match everything".into());
    }
    let built = GlobBuilder::new(pattern)
        .literal_separator(true)
        .backslash_escape(true)
        .build();
    built.map_err(|error| {
        format!(
            "{pattern:?} is not a glob: {}; correct it, or escape with `\\`",
            error.kind()
        )
    })
}

impl FromStr for Glob {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // `./apps/` and `/apps/` can only mean what lies under `apps`.
        let below = if text.ends_with('/') { "**" } else { "" };
        compile(&format!(
            "{}{below}",
            text.trim_start_matches("./").trim_start_matches('/')
        ))
        .map(Self)
    }
}

impl FromStr for ImageGlob {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Ok(name) = text.parse::<Name>() {
            return compile(&globset::escape(name.as_str())).map(Self);
        }
        if text
            .rsplit('/')
            .next()
            .is_some_and(|last| last.contains([':', '@']))
        {
            return Err(format!(
                "{text:?} has a tag or digest, but policies select by name; leave that part out"
            ));
        }
        let wildcards = ['*', '?', '[', '{'];
        if !text.contains(wildcards) {
            text.parse::<Reference>()
                .map_err(|error| error.to_string())?;
        }
        let pattern = match text.split_once('/') {
            Some((first, _)) if first.contains(wildcards) => text.to_owned(),
            None if text.starts_with('*') => text.to_owned(),
            // `docker.io/**` is all of Docker Hub, not only its `library`.
            Some(_) if text.ends_with("/**") => Name::expand(&format!("{text}/"))
                .trim_end_matches('/')
                .to_owned(),
            _ => Name::expand(text),
        };
        compile(&pattern).map(Self)
    }
}

impl AsRef<globset::Glob> for Glob {
    fn as_ref(&self) -> &globset::Glob {
        &self.0
    }
}

impl AsRef<globset::Glob> for ImageGlob {
    fn as_ref(&self) -> &globset::Glob {
        &self.0
    }
}

impl<G: AsRef<globset::Glob>> Globs<G> {
    pub fn new(patterns: Vec<G>) -> Result<Self, String> {
        let set = GlobSet::new(&patterns)
            .map_err(|error| format!("{error}; use fewer or simpler patterns"))?;
        Ok(Self { patterns, set })
    }

    pub fn matches(&self, text: &str) -> bool {
        self.set.is_match(text)
    }

    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        self.patterns.iter().map(|pattern| pattern.as_ref().glob())
    }
}

impl GlobIndex {
    /// Each list comes with a number, its owner.
    pub fn new<'a, G: AsRef<globset::Glob> + 'a>(
        lists: impl Iterator<Item = (usize, &'a Globs<G>)>,
    ) -> Self {
        let mut index = Self::default();
        index.add(&Vec::from_iter(lists));
        index
    }

    /// The owner of each pattern that matches.
    pub fn owners(&self, text: &str) -> impl Iterator<Item = usize> {
        self.sets.iter().flat_map(move |(set, owners)| {
            set.matches(text).into_iter().map(|pattern| owners[pattern])
        })
    }

    /// A set has a size limit. Each list is known to fit in one, so halving comes to an end.
    fn add<G: AsRef<globset::Glob>>(&mut self, lists: &[(usize, &Globs<G>)]) {
        let patterns = lists
            .iter()
            .flat_map(|(owner, list)| list.patterns.iter().map(|pattern| (*owner, pattern)));
        let (owners, patterns): (Vec<usize>, Vec<&G>) = patterns.unzip();
        let set = match lists {
            [] => return,
            [(_, list)] => Ok(list.set.clone()),
            _ => GlobSet::new(patterns),
        };
        match set {
            Ok(set) => self.sets.push((set, owners)),
            Err(_) => lists
                .chunks(lists.len().div_ceil(2))
                .for_each(|half| self.add(half)),
        }
    }
}

impl<'de, G: Deserialize<'de> + AsRef<globset::Glob>> Deserialize<'de> for Globs<G> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(Vec::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl<G: AsRef<globset::Glob>> Serialize for Globs<G> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.patterns())
    }
}

impl<G: JsonSchema> JsonSchema for Globs<G> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        Vec::<G>::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Vec::<G>::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches<G: FromStr<Err = String> + AsRef<globset::Glob>>(pattern: &str, text: &str) -> bool {
        Globs::new(vec![pattern.parse::<G>().unwrap()])
            .unwrap()
            .matches(text)
    }

    #[test]
    fn image_patterns_match_canonical_names() {
        for (pattern, name, expected) in [
            ("nginx", "docker.io/library/nginx", true),
            ("nginx", "ghcr.io/nginx", false),
            ("nginx*", "docker.io/library/nginx-x", true),
            ("bitnami/*", "docker.io/bitnami/redis", true),
            ("bitnami/**", "docker.io/bitnami/redis", true),
            ("docker.io/**", "docker.io/bitnami/redis", true),
            ("ghcr.io/acme/*", "ghcr.io/acme/a/b", false),
            ("ghcr.io/acme/**", "ghcr.io/acme/a/b", true),
            (
                "*.amazonaws.com/**",
                "1.dkr.ecr.eu-west-1.amazonaws.com/a",
                true,
            ),
            ("**/redis", "quay.io/a/redis", true),
            ("**", "localhost:5000/a", true),
            ("localhost:5000/*", "localhost:5000/a", true),
            ("[::1]:5000/a", "[::1]:5000/a", true),
        ] {
            assert_eq!(
                matches::<ImageGlob>(pattern, name),
                expected,
                "{pattern} against {name}"
            );
        }
        assert!(
            "nginx:1.*"
                .parse::<ImageGlob>()
                .unwrap_err()
                .contains("select by name")
        );
        assert!(
            "Nginx"
                .parse::<ImageGlob>()
                .unwrap_err()
                .contains("lower case")
        );
    }

    #[test]
    fn an_index_finds_what_its_lists_find_one_by_one() {
        let lists = [
            &["apps/**"][..],
            &["**/*.yaml", "apps/a.yaml"],
            &[],
            &["apps/*/b.*"],
            &["{apps,infra}/a.yaml"],
        ];
        let lists = lists.map(|list| {
            Globs::<Glob>::new(list.iter().map(|it| it.parse().unwrap()).collect()).unwrap()
        });
        let index = GlobIndex::new(lists.iter().enumerate());
        for (path, owners) in [
            ("apps/a.yaml", &[0, 1, 1, 4][..]),
            ("apps/x/b.json", &[0, 3]),
            ("infra/b.json", &[]),
        ] {
            assert_eq!(Vec::from_iter(index.owners(path)), owners, "{path}");
            assert!(
                lists
                    .iter()
                    .enumerate()
                    .all(|(owner, list)| list.matches(path) == owners.contains(&owner))
            );
        }
    }

    #[test]
    fn a_star_stops_at_a_slash_and_a_folder_means_its_contents() {
        assert!(
            matches::<Glob>("apps/*.yaml", "apps/a.yaml")
                && !matches::<Glob>("apps/*.yaml", "apps/x/a.yaml")
        );
        assert!(
            matches::<Glob>("**/testdata/**", "testdata/a")
                && matches::<Glob>("./apps/", "apps/x/a.yaml")
        );
    }
}
