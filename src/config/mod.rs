//! Typed settings and their validation.

/// Lets the config hold a type as the text that its `FromStr` reads.
macro_rules! parsed_from_text {
    ($type:ident, $description:literal) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string", "description": $description})
            }
        }
    };
}

/// Writes a type back as the text that its `Display` gives.
macro_rules! serialized_as_text {
    ($type:ident) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
    };
}

pub mod commit_template;
mod complaint;
mod crontab;
mod duration;
pub mod forge;
mod format;
pub mod gates;
mod glob;
mod load;
pub mod loopback;
mod mistake;
mod policies;
pub mod policy;
pub mod pulls;
pub mod registry;
pub mod remote;
pub mod repository;
mod schedule;
mod secret;
pub mod service;
pub mod signature;
mod size;
pub mod tags;
mod top;

pub use complaint::nearest;
pub use crontab::Crontab;
pub use duration::Duration;
pub use format::Format;
pub use glob::{Glob, Globs, ImageGlob};
pub use load::Invalid;
pub use mistake::Mistake;
pub use policies::Policies;
pub use schedule::Schedule;
pub use secret::{Secret, SecretError};
pub use top::{Config, OwnConfig};
