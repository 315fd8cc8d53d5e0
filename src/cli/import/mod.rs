//! `tagpin import` prints policies that take over from Flux's image automation or from Argo CD
//! Image Updater.
//!
//! Only `command` does I/O. It reads the checkout into the `SourceFile`s of `source`, and gives
//! them to `flux` or `argocd`. Both return the `Import` of `output`: the policies, the
//! `repository_keys`, and the `notes` on what could not be carried over.

mod argocd;
mod command;
mod flux;
mod notes;
mod output;
mod repository_keys;
mod source;
#[cfg(test)]
mod tests;

pub(super) use command::{Args, run};
