//! The one door to HTTP: deadlines, capped bodies, CAs, proxies, and text that is safe to show.

mod address;
mod client;
mod error;
mod message;
mod stamp;
mod text;

pub use address::is_local;
pub use client::{Client, Reach, Settings};
pub use error::Error;
pub use message::{NO_BODY, Request, Response, basic_authorization, bearer_authorization};
pub use stamp::Stamp;
pub use text::{quotable, redacted};
