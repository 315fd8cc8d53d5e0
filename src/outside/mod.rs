//! The doors to everything outside the process. Each kind of server has one module, and no other
//! code talks to it.

pub mod cluster;
pub mod files;
pub mod forge;
pub mod git;
pub mod helm;
pub mod http;
pub mod registry;
pub mod sweep;
