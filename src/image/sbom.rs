//! Reads the packages of an image from its SBOM, in SPDX's or CycloneDX's JSON.

use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Identity;

/// How the predicate type of an SBOM starts. A version may follow.
const PREDICATE_TYPES: [&str; 2] = ["https://spdx.dev/Document", "https://cyclonedx.org/bom"];

/// The packages that an image's publisher lists for it. Every text in it is the publisher's.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Sbom {
    /// The versions of each package, by its package URL without `pkg:`, version and qualifiers, as
    /// in `deb/debian/openssl`. A package with no such URL goes by its name.
    pub packages: BTreeMap<String, BTreeSet<String>>,
    /// `None` unless the SBOM has a keyless signature that verifies.
    pub signer: Option<Identity>,
}

#[derive(Deserialize)]
struct Statement<Predicate> {
    predicate: Predicate,
}

/// The parts of both formats that matter here. The rest is skipped unread, which saves memory.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    spdx_version: Option<IgnoredAny>,
    bom_format: Option<IgnoredAny>,
    #[serde(alias = "components")]
    packages: Option<Vec<Package>>,
}

/// One of SPDX's packages, or of CycloneDX's components.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Package {
    name: Option<String>,
    #[serde(alias = "versionInfo")]
    version: Option<String>,
    #[serde(rename = "type", alias = "primaryPackagePurpose")]
    kind: Option<String>,
    /// CycloneDX has the package URL here, and SPDX among the `external_refs`.
    purl: Option<String>,
    external_refs: Option<Vec<ExternalRef>>,
    components: Option<Vec<Package>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExternalRef {
    reference_locator: Option<String>,
}

impl Sbom {
    pub fn is_predicate_type(predicate_type: &str) -> bool {
        let mut known_types = PREDICATE_TYPES.iter();
        known_types.any(|known| predicate_type.starts_with(known))
    }

    /// Reads an in-toto statement. `None` if its predicate is not an SBOM that lists any package.
    pub fn of_statement(json: &[u8]) -> Option<Self> {
        if let Ok(statement) = serde_json::from_slice::<Statement<Document>>(json) {
            return statement.predicate.into_sbom();
        }
        // `cosign attest --type spdx` stores the whole document as one string.
        let statement: Statement<String> = serde_json::from_slice(json).ok()?;
        Self::of_document(statement.predicate.as_bytes())
    }

    /// As [`Self::of_statement`], for a document with no statement around it.
    pub fn of_document(json: &[u8]) -> Option<Self> {
        serde_json::from_slice::<Document>(json).ok()?.into_sbom()
    }

    fn add(&mut self, packages: Vec<Package>) {
        for mut package in packages {
            self.add(package.components.take().unwrap_or_default());
            if let Some((name, version)) = package.name_and_version() {
                self.packages.entry(name).or_default().insert(version);
            }
        }
    }
}

impl Document {
    fn into_sbom(self) -> Option<Sbom> {
        if self.spdx_version.is_none() && self.bom_format.is_none() {
            return None;
        }
        let mut sbom = Sbom::default();
        sbom.add(self.packages?);
        // An empty list comes from a scan that failed, and would show every package as removed.
        (!sbom.packages.is_empty()).then_some(sbom)
    }
}

impl Package {
    /// `None` for a mere file, and for the image itself, which differs in every build.
    fn name_and_version(&self) -> Option<(String, String)> {
        let kind = self.kind.as_deref().unwrap_or_default();
        if kind.eq_ignore_ascii_case("file") || kind.eq_ignore_ascii_case("container") {
            return None;
        }
        let Some(url) = self.url_without_scheme() else {
            return Some((self.name.clone()?, self.version.clone()?));
        };
        if url.starts_with("oci/") {
            return None;
        }
        // Qualifiers name such things as the distribution's release, which changes by itself.
        let url = url.split(['?', '#']).next()?;
        match url.rsplit_once('@') {
            // The scope of an npm package starts with an `@` too.
            Some((name, version)) if !name.ends_with('/') => {
                Some((decoded(name), decoded(version)))
            }
            _ => Some((decoded(url), self.version.clone().unwrap_or_default())),
        }
    }

    fn url_without_scheme(&self) -> Option<&str> {
        let references = self.external_refs.iter().flatten();
        let locators = references.filter_map(|reference| reference.reference_locator.as_ref());
        let mut urls = self.purl.iter().chain(locators);
        urls.find_map(|url| url.strip_prefix("pkg:"))
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Each package as `name version`.
    fn listed(predicate: &Value) -> Option<Vec<String>> {
        let statement = json!({"predicate": predicate}).to_string();
        let mut lines = Vec::new();
        for (name, versions) in Sbom::of_statement(statement.as_bytes())?.packages {
            lines.extend(versions.iter().map(|version| format!("{name} {version}")));
        }
        Some(lines)
    }

    #[test]
    fn both_formats_give_the_same_names_whatever_the_qualifiers() {
        let cyclonedx = json!({"bomFormat": "CycloneDX", "components": [
            {"type": "file", "name": "/etc/passwd", "version": "1"},
            {"type": "operating-system", "name": "debian", "version": "12", "components": [
                {"purl": "pkg:deb/debian/zlib@1%3A1.2?distro=debian-12.4"},
            ]},
            {"purl": "pkg:npm/%40acme/ui@2.0"},
            {"purl": "pkg:npm/@acme/ui", "version": "1.0"},
        ]});
        let package = |url: &str| {
            let locators = ["cpe:2.3:a:x", url].map(|text| json!({"referenceLocator": text}));
            json!({"name": "x", "externalRefs": locators})
        };
        let spdx = json!({"spdxVersion": "SPDX-2.3", "packages": [
            {"name": "debian", "versionInfo": "12"},
            {"name": "the document's root"},
            package("pkg:oci/app@sha256%3A0a"),
            package("pkg:deb/debian/zlib@1:1.2?distro=debian-12.5#lib"),
            package("pkg:npm/@acme/ui@2.0"),
            package("pkg:npm/@acme/ui@1.0"),
        ]});
        let expected = [
            "deb/debian/zlib 1:1.2",
            "debian 12",
            "npm/@acme/ui 1.0",
            "npm/@acme/ui 2.0",
        ];
        let as_string = json!(spdx.to_string());
        for predicate in [cyclonedx, spdx, as_string] {
            assert_eq!(listed(&predicate).unwrap(), expected);
        }
    }

    #[test]
    fn what_is_malformed_or_empty_is_no_sbom() {
        for predicate in [
            json!(null),
            json!("SPDXVersion: SPDX-2.3"),
            json!({"components": [{"purl": "pkg:deb/a@1"}]}),
            json!({"bomFormat": "CycloneDX", "components": []}),
            json!({"bomFormat": "CycloneDX", "components": [7]}),
        ] {
            assert_eq!(listed(&predicate), None, "{predicate}");
        }
        let nested = r#"{"bomFormat": "CycloneDX", "components": ["#.repeat(10_000);
        assert_eq!(Sbom::of_document(nested.as_bytes()), None);
    }
}
