//! Flux's image objects.
