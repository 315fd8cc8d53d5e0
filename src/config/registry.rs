//! How to reach a registry.
