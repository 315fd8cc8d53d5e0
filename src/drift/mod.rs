//! What Pods run.
