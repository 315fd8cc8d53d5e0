//! Tests of what patterns match, alone and in an index.

use super::*;

fn globs<G>(patterns: &[&str]) -> Globs<G>
where
    G: FromStr<Err = GlobError> + Pattern,
{
    let patterns = patterns.iter().map(|pattern| pattern.parse().unwrap());
    Globs::new(patterns.collect()).unwrap()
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
        let matches = globs::<ImageGlob>(&[pattern]).matches(name);
        assert_eq!(matches, expected, "{pattern} against {name}");
    }
    let error = |pattern: &str| pattern.parse::<ImageGlob>().unwrap_err().to_string();
    assert!(error("nginx:1.*").contains("select by name"));
    assert!(error("Nginx").contains("lower case"));
}

#[test]
fn an_index_finds_what_its_lists_find_one_by_one() {
    let lists: [Globs<Glob>; 5] = [
        globs(&["apps/**"]),
        globs(&["**/*.yaml", "apps/a.yaml"]),
        globs(&[]),
        globs(&["apps/*/b.*"]),
        globs(&["{apps,infra}/a.yaml"]),
    ];
    let numbered: Vec<_> = lists.iter().enumerate().collect();
    let index = GlobIndex::new(&numbered);
    for (path, expected) in [
        ("apps/a.yaml", vec![0, 1, 4]),
        ("apps/x/b.json", vec![0, 3]),
        ("infra/b.json", vec![]),
    ] {
        let mut found: Vec<usize> = index.matching_lists(path).collect();
        found.sort_unstable();
        found.dedup();
        assert_eq!(found, expected, "{path}");
        for (number, list) in &numbered {
            assert_eq!(list.matches(path), expected.contains(number), "{path}");
        }
    }
}

#[test]
fn a_star_stops_at_a_slash_and_a_folder_means_its_contents() {
    let matches = |pattern, path| globs::<Glob>(&[pattern]).matches(path);
    assert!(matches("apps/*.yaml", "apps/a.yaml"));
    assert!(!matches("apps/*.yaml", "apps/x/a.yaml"));
    assert!(matches("**/testdata/**", "testdata/a"));
    assert!(matches("./apps/", "apps/x/a.yaml"));
}

#[test]
fn a_path_that_names_a_folder_means_all_below_it() {
    for pattern in "a/b /a/b ./a/b a/b/ /./a//b/. a/* */b **/b {a,c}/b a . ./ /".split(' ') {
        let list = globs::<Glob>(&[pattern]);
        assert!(list.matches("a/b/c/d.yaml"), "{pattern}");
        let index = GlobIndex::new(&[(7, &list)]);
        let first = index.matching_lists("a/b/c/d.yaml").next();
        assert_eq!(first, Some(7), "{pattern}");
    }
    for path in ["a/bc/d.yaml", "a/b.yaml", "c/a/b/d.yaml"] {
        assert!(!globs::<Glob>(&["a/b"]).matches(path), "{path}");
    }
    assert!(!globs::<NameGlob>(&["team"]).matches("team/fleet"));
    assert!(!globs::<ImageGlob>(&["ghcr.io/acme"]).matches("ghcr.io/acme/app"));
}
