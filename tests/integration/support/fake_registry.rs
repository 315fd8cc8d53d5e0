//! fake_registry
