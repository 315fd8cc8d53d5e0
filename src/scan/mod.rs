//! Finds the places where images are written.
