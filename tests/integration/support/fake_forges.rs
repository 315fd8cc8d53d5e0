//! fake_forges
