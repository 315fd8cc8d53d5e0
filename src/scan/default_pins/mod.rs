//! The lines that tagpin adds to a person's files to pin the images that a chart deploys by default.

mod pin;

pub use pin::{DefaultPin, NewPin, PinHome, PinSpot, Upkeep, WrittenPin};
