//! How to reach a git remote.
