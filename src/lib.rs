//! Keeps `name:tag@sha256:…` current in git. This library is the resolver of the `tagpin` program,
//! on its own.
//!
//! ```no_run
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let resolver = tagpin::Resolver::new();
//!
//! let pinned = resolver.resolve(&"nginx:1.27".parse()?).await?;
//! println!("{pinned}"); // nginx:1.27@sha256:…
//!
//! let manifests = std::fs::read("deployment.yaml")?;
//! std::fs::write("deployment.yaml", resolver.pin(&manifests).await?)?;
//! # Ok(())
//! # }
//! ```
//!
//! A [`Reference`] keeps the writer's spelling beside the canonical name:
//!
//! ```
//! let image: tagpin::Reference = "nginx:1.27".parse()?;
//! assert_eq!(image.name().as_str(), "docker.io/library/nginx");
//! assert_eq!(image.to_string(), "nginx:1.27");
//! assert!("<none>@<none>".parse::<tagpin::Reference>().is_err());
//! # Ok::<(), tagpin::ParseError>(())
//! ```

// The modules are layers: each uses only those that `docs/architecture.md` lists above it.
mod cli;
mod config;
mod daemon;
mod decide;
mod failure;
#[cfg(test)]
mod fuzz;
mod history;
mod image;
mod outside;
mod pass;
mod report;
mod scan;
mod survey;
#[cfg(test)]
mod testing;
mod text;

#[doc(hidden)]
pub use cli::main;
pub use failure::ErrorKind;
pub use image::{Digest, Name, ParseError, Reference, Tag};
pub use pass::{Error, Resolver};
