//! real_registry
