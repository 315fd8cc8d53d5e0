//! The one door to forges.
