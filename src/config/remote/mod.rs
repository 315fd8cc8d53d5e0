//! How to reach a git remote, and whom to commit as.
//!
//! `address` holds a repository's `url`, which `parse` reads and `on_forge` splits for a forge's
//! API. `branch`, `auth`, `author` and `push_option` each hold the key of that name. `access` checks
//! that the URL, the login and the forge fit together.

mod access;
mod address;
mod auth;
mod author;
mod branch;
pub mod on_forge;
mod parse;
mod push_option;

pub(super) use self::access::Access;
pub use self::address::{Address, SshAddress, Url};
pub use self::auth::{Auth, KnownHosts};
pub use self::author::{Author, AuthorError};
pub use self::branch::Branch;
pub use self::push_option::PushOption;
