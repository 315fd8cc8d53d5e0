//! The one door to registries.
