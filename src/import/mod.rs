//! Policies from other tools.
