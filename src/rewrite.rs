//! Splices new references into a file.
