//! Scan, link, settle, rewrite and scan again.
//!
//! An input is a tree in which `>>> PATH [ENCODING]` starts each file. In a file of seeds, `===` parts the trees.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use super::{Checked, Fault, edited, ensure, kind_of, run};
use crate::config::Policies;
use crate::image::{Digest, Pin, Reference, Tag};
use crate::scan::rewrite::{self, Edit};
use crate::scan::{self, FileScan, Site, Subject};
use crate::survey::{Rules, Survey};

type Files = BTreeMap<String, Vec<u8>>;

static POLICIES: LazyLock<Policies> = LazyLock::new(|| {
    let policies = "[{name: prod}, {name: summed, paths: ['summed/**'], digestField: checksum}]";
    serde_yaml::from_str(policies).unwrap()
});

/// In each of these, `|` parts the tokens.
const VALUES: &str = "app|app:1|ghcr.io/acme/web:1.10|:1|@DIGEST|DIGEST|1.10|latest|${X}|{{ x }}|<none>|\"|'|\\| |\n";
const MARKERS: &str = " # tagpin: track| # tagpin: image=app| // tagpin: pause| # tagpin: ignore| policy=prod|\
    # tagpin: track\n| # {\"$imagepolicy\": \"apps:web\"}| # {\"$imagepolicy\": \"apps:web:tag\"}|\
    :digest|:name|:tag|/*|*/|<!--|-->|;|--|`|=|,|+|docker://|&a |*a|!Ref |!!int ";
const DOCKERFILE: &str = "FROM |ARG |COPY |ONBUILD |RUN | AS build|--from=|--platform=x |\\\n|`\n|# escape=`\n|\
    # syntax=|<<EOF|<<-EOF|\nEOF\n|$BASE|${BASE}|BASE=|scratch|#| # tagpin: ignore";
const YAML: &str = "&a |*a|<<: *a|!!str |!!int |!!float |!!null |!Ref |! |? |- |: |, |{|}|[|]|>-\n          |~|null|\"\"|\
    \n---\n|\n...\n| # note|\\x31|\\\n|image|tag|digest|sha|newTag|newName|name|repository|registry|\nkeep: *a\n";

#[test]
fn dockerfiles() {
    fuzz(include_str!("seeds/dockerfiles.txt"), DOCKERFILE);
}

#[test]
fn markers() {
    fuzz(include_str!("seeds/markers.txt"), MARKERS);
}

#[test]
fn formats() {
    fuzz(include_str!("seeds/formats.txt"), YAML);
}

fn fuzz(seeds: &str, tokens: &str) {
    let old = Digest::of(b"old");
    let filled = |text: &str| {
        text.replace("DIGEST", old.as_str())
            .replace("HEX", old.hex())
    };
    let (seeds, tokens) = (filled(seeds), filled(&format!("{VALUES}|{tokens}")));
    run(
        &Vec::from_iter(seeds.split("===\n")),
        &Vec::from_iter(tokens.split('|')),
        check,
    );
}

fn files(tree: &str) -> Files {
    let parts = tree
        .split(">>> ")
        .skip(1)
        .filter_map(|part| part.split_once('\n'));
    let saved = parts.filter_map(|(head, text)| {
        let mut words = head.split_whitespace();
        let (path, marked) = (words.next()?, format!("\u{feff}{text}"));
        let bytes: Vec<u8> = match words.next() {
            Some("bom") => marked.into(),
            Some("utf16") => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Some("latin1") => text
                .chars()
                .map(|c| u8::try_from(c).unwrap_or(0x92))
                .collect(),
            _ => text.into(),
        };
        Some((path.to_owned(), bytes))
    });
    saved.collect()
}

fn sites(files: &Files) -> Vec<Arc<Site>> {
    let scans: Vec<FileScan> = files
        .iter()
        .map(|(path, bytes)| scan::scan(path, bytes))
        .collect();
    let survey = Survey::new(
        &scans,
        None,
        Rules {
            repository: None,
            policies: &POLICIES,
        },
        |_| true,
    );
    survey.sites.into_iter().map(|(site, _)| site).collect()
}

fn pinnable(site: &Site) -> Option<&Reference> {
    site.subject
        .image()
        .filter(|_| matches!(site.subject, Subject::Image(_)))
}

fn pin(site: &Site, tag: Option<&Tag>) -> Option<Pin> {
    let image = pinnable(site)?;
    let tag = tag.cloned().unwrap_or_else(|| image.tag_or_latest());
    Some(Pin {
        digest: Digest::of(format!("{}:{tag}", image.name()).as_bytes()),
        tag,
    })
}

/// With a `tag`, every site moves to that one.
fn pinned(files: &Files, sites: &[Arc<Site>], tag: Option<&Tag>) -> Result<Files, Fault> {
    let mut result = files.clone();
    for (path, bytes) in &mut result {
        let pins = Vec::from_iter(
            sites
                .iter()
                .filter(|site| *site.path == **path)
                .map(|site| (site, pin(site, tag))),
        );
        let edits = Vec::from_iter(pins.iter().filter_map(|(site, to)| {
            Some(Edit {
                site,
                to: to.as_ref()?,
            })
        }));
        if !edits.is_empty() {
            let refused = |error: rewrite::Error| Fault {
                rule: "a site can be pinned",
                detail: error.to_string(),
            };
            *bytes = rewrite::apply(path, bytes, &edits).map_err(refused)?;
        }
    }
    Ok(result)
}

fn check(tree: &str) -> Checked {
    let before = files(tree);
    let found = sites(&before);
    if !tree.contains('\r') {
        let seen = |sites: &[Arc<Site>]| {
            Vec::from_iter(
                sites
                    .iter()
                    .filter_map(|site| Some(format!("{}: {}", site.line, pinnable(site)?))),
            )
        };
        let (unix, windows) = (
            seen(&found),
            seen(&sites(&files(&tree.replace('\n', "\r\n")))),
        );
        ensure!(
            unix == windows,
            "line ends change no site",
            "{unix:?} against {windows:?}"
        );
    }
    if found.iter().any(|site| pinnable(site).is_some()) && !marks_half_a_string(tree) {
        check_pass(tree, &before, &found, None)?;
        check_pass(
            tree,
            &before,
            &found,
            Some(&edited::NEW_TAG.parse().unwrap()),
        )?;
    }
    Ok(found.iter().map(|site| trait_of(site)).collect())
}

/// A marked line is read alone. If a string is open there, its edit may rightly be refused.
fn marks_half_a_string(tree: &str) -> bool {
    let is_marked = |line: &&str| line.contains("tagpin:") || line.contains("$imagepolicy");
    tree.split(['\n', '\r']).filter(is_marked).any(|line| {
        ['"', '\'']
            .iter()
            .any(|quote| line.matches(*quote).count() % 2 == 1)
    })
}

fn check_pass(
    tree: &str,
    before: &Files,
    found: &[Arc<Site>],
    tag: Option<&Tag>,
) -> Result<(), Fault> {
    let after = pinned(before, found, tag)?;
    for ((path, old), new) in before
        .iter()
        .zip(after.values())
        .filter(|((_, old), new)| old != new)
    {
        edited::check(path, old, new, &edited::new_keys(tree), tag.is_some())?;
    }
    // A marker on one of Flux's own objects has that edited, which changes what the other markers mean.
    if flux_objects(before) != flux_objects(&after) {
        return Ok(());
    }
    let again = sites(&after);
    ensure!(
        again.len() == found.len(),
        "an edit makes and loses no site",
        "{} for {}",
        again.len(),
        found.len()
    );
    for (old, new) in found.iter().zip(&again) {
        let wanted = pin(old, tag).map(|pin| (pin.tag, old.holds_digest().then_some(pin.digest)));
        let got = pinnable(new).map(|image| (image.tag_or_latest(), image.digest().cloned()));
        let same_name =
            pinnable(old).map(Reference::typed_name) == pinnable(new).map(Reference::typed_name);
        ensure!(
            same_name && got == wanted,
            "a site reads back",
            "{:?} became {:?}",
            old.subject,
            new.subject
        );
    }
    ensure!(
        pinned(&after, &again, tag)? == after,
        "a second rewrite changes nothing",
        "with the tag {tag:?}"
    );
    Ok(())
}

fn flux_objects(files: &Files) -> Vec<String> {
    let objects = |(path, bytes): (&String, &Vec<u8>)| {
        let text = crate::text::decode_text(bytes);
        let documents = crate::text::yaml::parse(&text).unwrap_or_default();
        format!("{:?}", crate::scan::flux::Objects::read(path, &documents))
    };
    files
        .iter()
        .filter(|(_, bytes)| crate::text::decode_text(bytes).contains("fluxcd.io"))
        .map(objects)
        .collect()
}

fn trait_of(site: &Site) -> String {
    let outcome = match &site.subject {
        Subject::Image(image) => {
            format!(
                "{:?}",
                (
                    image.tag().is_some(),
                    image.digest().is_some(),
                    site.holds_digest()
                )
            )
        }
        Subject::Skipped { reason, .. } | Subject::Malformed { reason, .. } => kind_of(reason),
    };
    format!(
        "{} {outcome} {} {}",
        site.format,
        site.marker.is_some(),
        site.occurrence.min(5)
    )
}
