//! Whole trees, from their bytes through linking and policies to the edited bytes.
//!
//! A tree is one text, in which `>>> path` starts each file. `«old→new»` is an edit, `<name:tag>` is the hash of that
//! image's digest, and `<old>` that of an outdated one.

mod builds;
mod charts;
mod flux;
mod helm;
mod kustomize;
mod markers;
mod oddities;
mod styles;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::*;
use crate::image::{Digest, Pin, Reference};
use crate::scan::Subject;
use crate::scan::rewrite::{self, Edit};

type Files = BTreeMap<String, Vec<u8>>;

/// The ways in which editors save a file.
const SAVED_AS: [fn(&str) -> Vec<u8>; 4] = [
    |text| text.into(),
    |text| text.trim_end().into(),
    |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
    |text| {
        format!("\u{feff}{}", text.replace('\n', "\r\n"))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    },
];

/// One side of a tree: `$1` before its edits, `$2` after them.
fn files(tree: &str, side: &str, save: fn(&str) -> Vec<u8>) -> Files {
    static EDIT: LazyLock<Regex> = LazyLock::new(|| Regex::new("«([^→]*)→([^»]*)»").unwrap());
    static HASH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"<(old|[a-z0-9/._-]+:[A-Za-z0-9._-]+)>").unwrap());
    let hash = |found: &Captures| match found[1].parse::<Reference>().unwrap() {
        image if image.tag().is_none() => Digest::of(b"").hex().to_owned(),
        image => pin(&image, None).digest.hex().to_owned(),
    };
    let tree = EDIT.replace_all(tree, side);
    let tree = HASH.replace_all(&tree, hash);
    let parts = tree
        .split(">>> ")
        .skip(1)
        .map(|part| part.split_once('\n').unwrap());
    parts
        .map(|(path, text)| (path.to_owned(), save(text)))
        .collect()
}

fn pin(image: &Reference, tag: Option<&str>) -> Pin {
    let tag = tag.map_or(image.tag_or_latest(), |tag| tag.parse().unwrap());
    Pin {
        digest: Digest::of(format!("{}:{tag}", image.name()).as_bytes()),
        tag,
    }
}

fn survey_of(files: &Files) -> Survey {
    let scans: Vec<FileScan> = files
        .iter()
        .map(|(path, bytes)| scan::scan(path, bytes))
        .collect();
    let own = files.get(OwnConfig::PATH).map(Vec::as_slice);
    Survey::new(
        &scans,
        own,
        Rules {
            repository: None,
            policies: &Default::default(),
        },
        |_| true,
    )
}

fn survey(tree: &str) -> Survey {
    survey_of(&files(tree, "$1", SAVED_AS[0]))
}

/// Edits one site at a time, so that each meets a file that has changed since the survey.
fn pinned(mut files: Files, tag: Option<&str>) -> Files {
    for (site, settings) in survey_of(&files).sites {
        if let (Subject::Image(image), None) = (
            &site.subject,
            settings.switched_on_by(|policy| &policy.ignore),
        ) {
            let bytes = files.get_mut(&*site.path).unwrap();
            *bytes = rewrite::apply(
                &site.path,
                bytes,
                &[Edit {
                    site: &site,
                    to: &pin(image, tag),
                }],
            )
            .unwrap();
        }
    }
    files
}

fn shown(files: &Files) -> String {
    files
        .iter()
        .map(|(path, bytes)| format!(">>> {path}\n{}", crate::text::decode_text(bytes)))
        .collect()
}

/// The tree gets exactly its edits, however it is saved, and then rests. `reports` has words from each report of a
/// site that is left alone, and then of each problem. With a `tag`, every site moves to that one.
#[track_caller]
fn assert_edits(tree: &str, tag: Option<&str>, reports: &[&str]) {
    let Survey {
        sites, problems, ..
    } = survey(tree);
    let left = sites.iter().filter_map(|(site, _)| match &site.subject {
        Subject::Image(_) => None,
        Subject::Skipped { reason, .. } => {
            Some(format!("{}:{} skipped: {reason}", site.path, site.line))
        }
        Subject::Malformed { reason, .. } => {
            Some(format!("{}:{} failed: {reason}", site.path, site.line))
        }
    });
    let found: Vec<String> = left
        .chain(
            problems
                .iter()
                .map(|it| format!("{} problem: {}", it.path, it.message)),
        )
        .collect();
    let fits = found.len() == reports.len()
        && found
            .iter()
            .zip(reports)
            .all(|(found, words)| found.contains(words));
    assert!(fits, "found {found:#?}, wanted {reports:#?} in{tree}");

    for save in SAVED_AS {
        let (got, wanted) = (
            pinned(files(tree, "$1", save), tag),
            files(tree, "$2", save),
        );
        assert!(
            got == wanted,
            "got\n{}\nwanted\n{}",
            shown(&got),
            shown(&wanted)
        );
        for (site, _) in survey_of(&got).sites {
            if let Subject::Image(image) = &site.subject
                && image.digest().is_some()
            {
                assert_eq!(
                    image.pin(),
                    Some(pin(image, tag)),
                    "{}:{}",
                    site.path,
                    site.line
                );
            }
        }
        assert!(pinned(got, tag) == wanted, "a second pass changed{tree}");
    }
}

#[track_caller]
fn assert_pins(tree: &str, reports: &[&str]) {
    assert_edits(tree, None, reports);
}

#[test]
fn an_older_version_of_a_file_is_settled_against_the_present_tree() {
    let present = survey(
        "
>>> .tagpin.yaml
{version: 1, policies: [{name: hidden, images: [app], resolveAs: ghcr.io/acme/app}]}
>>> values.yaml
image: {repository: app, tag: v3}
",
    );
    let older = present.relink(&scan::scan(
        "values-prod.yaml",
        b"image: {tag: v1}\nfluentd: {tag: logs}",
    ));
    let images: Vec<_> = older
        .iter()
        .map(|site| site.subject.image().unwrap().to_string())
        .collect();
    assert_eq!(images, ["ghcr.io/acme/app:v1"]);
}

#[test]
fn a_site_whose_own_digest_field_has_changed_is_stale() {
    let tree = ">>> .tagpin.yaml\n{version: 1, policies: [{name: p, digestField: sum}]}\n\
                >>> values.yaml\nimage: {repository: a, tag: v1«→, sum: sha256:<old>»}";
    let (site, later) = (
        &survey(tree).sites[0].0,
        &files(tree, "$2", SAVED_AS[0])["values.yaml"],
    );
    let to = pin(site.subject.image().unwrap(), None);
    let result = rewrite::apply("values.yaml", later, &[Edit { site, to: &to }]);
    assert!(
        matches!(result, Err(rewrite::Error::Stale { .. })),
        "{result:?}"
    );
}
