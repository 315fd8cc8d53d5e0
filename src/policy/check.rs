//! The verdicts of `check`.
