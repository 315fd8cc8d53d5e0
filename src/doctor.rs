//! Trying each credential.
