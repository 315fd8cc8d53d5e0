//! Keeps the architecture page's table true: which modules are pure, and which is the one door to a library.

use std::path::Path;

use regex::Regex;

const PURE: &str = "^(image|scan|flux|import|policy|memory|rewrite|review|report|sweep|words)[/.]";

/// Each line that matches, in the product's files whose path below `src` is `wanted`.
fn lines(wanted: impl Fn(&str) -> bool, pattern: &str) -> Vec<String> {
    let (source, pattern) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Regex::new(pattern).unwrap());
    let for_tests = Regex::new(r"\b(tests|simulation|fuzz)\b").unwrap();
    let mut found = Vec::new();
    for entry in ignore::Walk::new(&source).flatten() {
        let path = entry.path().strip_prefix(&source).unwrap().to_str().unwrap();
        if path.ends_with(".rs") && !for_tests.is_match(path) && wanted(path) {
            let text = std::fs::read_to_string(entry.path()).unwrap();
            let product = text.lines().take_while(|line| *line != "mod tests {");
            found.extend(product.filter(|line| pattern.is_match(line)).map(|line| format!("{path}: {line}")));
        }
    }
    found
}

#[test]
fn pure_modules_reach_no_disk_network_or_clock() {
    let pure = Regex::new(PURE).unwrap();
    let outside = r"\bstd::(fs|env|process|thread)\b|\b(tokio|reqwest)::|\b(Utc|Instant|SystemTime)::now|\basync fn";
    let doors = r"\bcrate::(archive|cli|cluster|daemon|forge|http|publish|registry)\b|\bgit::.*(Remote|Store|checkout)";
    for pattern in [outside, doors] {
        assert_eq!(lines(|path| pure.is_match(path), pattern), [""; 0]);
        assert!(!lines(|path| !pure.is_match(path), pattern).is_empty(), "{pattern} finds nothing anywhere");
    }
}

#[test]
fn each_outside_library_has_one_door() {
    for (library, door) in [("git2", "git/"), ("octocrab", "forge/github/")] {
        let pattern = format!(r"\b{library}::");
        assert_eq!(lines(|path| !path.starts_with(door), &pattern), [""; 0]);
        assert!(!lines(|path| path.starts_with(door), &pattern).is_empty(), "{door} does not use {library}");
    }
}
