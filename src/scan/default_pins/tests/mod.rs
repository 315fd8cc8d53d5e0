//! Tests of the lines that pin default images, and what those tests share.
//!
//! In an expected text, a line that starts with `+` is one that tagpin adds. `§` stands for a
//! digest, and `¶` for its hexadecimal digits.

mod adding;
mod generated;
mod scanning;
mod upkeep;

use std::sync::Arc;

use super::*;
use crate::image::{Digest, Pin};
use crate::scan::rewrite::{self, Edit, Error};
use crate::scan::site::WriteTarget;
use crate::scan::split::Form;
use crate::scan::{Site, scan};
use crate::text::yaml::Address;

const PATH: &str = "values.yaml";
const RELEASE: &str = "kind: HelmRelease\nmetadata: {name: web}\n";
const TAG_PIN: &str = "tag: \"1.4@§\" # tagpin: default=acme/web:1.4 chart=1.0.0";

fn digest() -> Digest {
    Digest::of(b"first")
}

fn filled(text: &str) -> String {
    let text = text.replace("TAG_PIN", TAG_PIN);
    let text = text.replace("ADDED", "# tagpin: added");
    let text = text.replace('§', digest().as_str());
    text.replace('¶', digest().hex())
}

/// The text without the lines that start with `+`, and the text with them.
fn without_and_with(text: &str) -> (String, String) {
    let text = filled(text);
    let lines = || text.split_inclusive('\n');
    let without = lines().filter(|line| !line.starts_with('+')).collect();
    let with = lines().map(|line| line.trim_start_matches('+')).collect();
    (without, with)
}

fn spec() -> Address {
    Address::root(0).under(&["spec"])
}

fn values_file() -> PinHome {
    PinHome::Values {
        owner: Address::root(0),
        keys: &[],
    }
}

fn release_values() -> PinHome {
    PinHome::Values {
        owner: spec(),
        keys: &["values"],
    }
}

fn site_for(image: &str, home: PinHome, spot: Option<PinSpot>) -> Site {
    let workload = Some("HelmRelease web".into());
    let pin = NewPin { home, spot };
    Site::for_new_default_pin(PATH.into(), 1, workload, image.parse().unwrap(), pin)
}

/// A new pin of `acme/web:1.4` under `keys`, which `/` separates. The last key decides its form.
fn value_pin(home: PinHome, keys: &str) -> Site {
    let (prefix, form) = match keys.rsplit('/').next() {
        Some("sha") => ("", Form::Hex),
        Some("digest") => ("", Form::Whole),
        Some("suffix") => ("", Form::Suffix),
        Some("reference") => ("acme/web:1.4@", Form::Whole),
        _ => ("1.4@", Form::Whole),
    };
    let spot = PinSpot {
        keys: keys.split('/').map(String::from).collect(),
        prefix: prefix.into(),
        form,
        chart_version: "1.0.0".into(),
    };
    site_for("acme/web:1.4", home, Some(spot))
}

fn selector(image: &str) -> Site {
    site_for(image, PinHome::PostRenderer(spec()), None)
}

fn sites_of(bytes: impl AsRef<[u8]>) -> Vec<Site> {
    let sites = scan(PATH, bytes.as_ref()).sites;
    sites.into_iter().map(Arc::unwrap_or_clone).collect()
}

/// The pins of a file, each with this upkeep.
fn pins_of(bytes: impl AsRef<[u8]>, upkeep: &Upkeep) -> Vec<Site> {
    let mut pins = Vec::new();
    for mut site in sites_of(bytes) {
        if let Some(mut pin) = site.written_pin().cloned() {
            pin.upkeep = upkeep.clone();
            site.place = WriteTarget::Default(Arc::new(DefaultPin::Written(pin)));
            pins.push(site);
        }
    }
    pins
}

/// Edits each site to its own tag with this digest.
fn apply_digest(bytes: &[u8], sites: &[Site], digest: &Digest) -> Result<Vec<u8>, Error> {
    let pin_for = |site: &Site| Pin {
        tag: site.subject.image().unwrap().tag_or_latest(),
        digest: digest.clone(),
    };
    let pins: Vec<Pin> = sites.iter().map(pin_for).collect();
    let edits = sites.iter().zip(&pins).map(|(site, to)| Edit { site, to });
    rewrite::apply(PATH, bytes, &edits.collect::<Vec<_>>())
}

fn apply(text: &str, sites: &[Site]) -> Result<String, Error> {
    let bytes = apply_digest(text.as_bytes(), sites, &digest())?;
    Ok(String::from_utf8(bytes).unwrap())
}

fn cause_of(result: Result<String, Error>) -> RefusalCause {
    match result {
        Err(Error::Refused(refusal)) => refusal.cause,
        other => panic!("not refused: {other:?}"),
    }
}
