//! Shows findings as SARIF 2.1.0, the format that code scanning services read.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Finding, RuleInfo};
use crate::text::one_line;

const ESCAPED_IN_URI: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_')
    .remove(b'~');

/// A SARIF log with one run, which describes only the rules that these findings break.
pub fn sarif(findings: &[Finding]) -> Value {
    let broken_rules: BTreeSet<RuleInfo> = findings
        .iter()
        .map(|finding| RuleInfo::of(finding.rule))
        .collect();
    let rules: Vec<Value> = broken_rules
        .iter()
        .map(|rule| json!({"id": rule.id, "shortDescription": {"text": rule.description}}))
        .collect();
    let driver = json!({"name": "tagpin", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    let results: Vec<Value> = findings.iter().map(sarif_result).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": results}],
    })
}

fn sarif_result(finding: &Finding) -> Value {
    // In a SARIF message, `[text](target)` is a link.
    let text = one_line(&finding.message)
        .replace('\\', r"\\")
        .replace('[', r"\[")
        .replace(']', r"\]");
    let uri = utf8_percent_encode(&finding.path, ESCAPED_IN_URI).to_string();
    // SARIF counts lines from 1.
    let line = finding.line.unwrap_or(1).max(1);
    json!({
        "ruleId": RuleInfo::of(finding.rule).id,
        "level": finding.level(),
        "message": {"text": text},
        "locations": [{"physicalLocation": {
            "artifactLocation": {"uri": uri},
            "region": {"startLine": line},
        }}],
    })
}
