//! Pull request text.
