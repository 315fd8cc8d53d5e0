//! How to reach a forge.
