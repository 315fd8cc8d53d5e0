//! The objects that deploy a chart of the [`ChartServer`](crate::support::charts::ChartServer),
//! each at its version 1.0.0.

use crate::support::charts::{HTTP_URL, OCI_URL};

/// A person's values, which set the chart's image to the tag 4.2.0.
pub fn own_tag(chart: &str) -> String {
    format!("image:\n  repository: ghcr.io/acme/{chart}\n  tag: 4.2.0\n")
}

/// The YAML `text` as the value of `key`.
pub fn under(key: &str, text: &str) -> String {
    format!("{key}:\n{}", indented(2, text))
}

pub fn indented(spaces: usize, text: &str) -> String {
    let indent = |line| format!("{}{line}\n", " ".repeat(spaces));
    text.lines().map(indent).collect()
}

/// A HelmRelease and its OCI source, with these lines at the end of its `spec`.
pub fn helm_release(chart: &str, spec: &str) -> String {
    format!(
        "apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {{name: {chart}, namespace: apps}}
spec: {{type: oci, url: '{OCI_URL}'}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {{name: {chart}, namespace: apps}}
spec:
  interval: 1h # This comment stays.
  chart:
    spec:
      chart: {chart}
      version: 1.0.0
      sourceRef: {{kind: HelmRepository, name: {chart}}}
{}",
        indented(2, spec)
    )
}

pub fn release_with_values(chart: &str, values: &str) -> String {
    helm_release(chart, &under("values", values))
}

/// A HelmRelease with the values of [`own_tag`].
pub fn release_with_tag(chart: &str) -> String {
    release_with_values(chart, &own_tag(chart))
}

/// An Application of a chart in the HTTP repository, with these lines under `helm`.
pub fn application(chart: &str, helm: &str) -> String {
    let mut text = format!(
        "apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {{name: {chart}, namespace: argocd}}
spec:
  destination: {{name: in-cluster, namespace: apps}}
  sources:
    - repoURL: {HTTP_URL}
      chart: {chart}
      targetRevision: 1.0.0
"
    );
    if !helm.is_empty() {
        text += &indented(6, &under("helm", helm));
    }
    text
}

/// An Application that takes these values files from the repository at `url`.
pub fn application_with_files(chart: &str, url: &str, paths: &[&str]) -> String {
    let item = |path| format!("- $fleet/{path}\n");
    let items: String = paths.iter().map(item).collect();
    let application = application(chart, &under("valueFiles", &items));
    format!("{application}    - {{repoURL: '{url}', ref: fleet}}\n")
}

/// A kustomization with one item of `helmCharts`, which ends with these lines.
pub fn kustomization(chart: &str, lines: &str) -> String {
    format!(
        "helmCharts:
  - name: {chart}
    repo: {HTTP_URL}
    version: 1.0.0
    releaseName: {chart}
{}",
        indented(4, lines)
    )
}

/// A helmfile with one release, which ends with these lines.
pub fn helmfile(chart: &str, lines: &str) -> String {
    format!(
        "repositories:
  - {{name: acme, url: '{HTTP_URL}'}}
releases:
  - name: {chart}
    chart: acme/{chart}
    version: 1.0.0
{}",
        indented(4, lines)
    )
}
