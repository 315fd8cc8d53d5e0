//! Findings for CI.
