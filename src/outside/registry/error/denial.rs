//! The ways in which a registry denies access to an image.

use super::Error;
use crate::failure::{Classified, ErrorKind};
use crate::image::{Name, Tag};
use crate::outside::registry::response::ResponseSummary;

/// The details of an [`Error::Denied`].
#[derive(Debug, Clone, thiserror::Error)]
pub enum Denial {
    /// The server wants a login, and tagpin found none.
    #[error(
        "{server} answered {response}, and there is no login for it in {searched}; \
         check the image's name, then run `docker login` \
         or set `username` and `password` under `registries`"
    )]
    NoLogin {
        server: String,
        response: ResponseSummary,
        /// Where tagpin looked for a login.
        searched: String,
    },

    /// The login is wrong, or may not pull the image.
    #[error(
        "{server} answered {response} to the login from {login_origin}; \
         check the image's name, and that the login is current and may pull it"
    )]
    LoginRejected {
        server: String,
        response: ResponseSummary,
        login_origin: String,
    },

    /// The login may not push or remove a keep-tag.
    #[error(
        "{server} answered {response} to the login from {login_origin}; \
         let that login write to the image's repository"
    )]
    MayNotWrite {
        server: String,
        response: ResponseSummary,
        login_origin: String,
    },

    /// The registry redirected the request to another server, which denied it.
    #[error(
        "{host} redirects to {target}, which answered {response}; \
         a login never follows a redirect, \
         so if that is the registry, make it the `endpoint` under `registries`"
    )]
    AfterRedirect {
        host: String,
        target: String,
        response: ResponseSummary,
    },

    /// The registry has the image, but a rule of its own forbids pulling it.
    #[error(
        "{host} blocks this image, as Harbor does with one that is vulnerable, unsigned or not \
         scanned yet: it answered {response}; let the scan finish, push an image that passes, \
         or change the project's policy"
    )]
    BlockedByPolicy {
        host: String,
        response: ResponseSummary,
    },

    /// `doctor` did not find an image. Some registries answer a login that may not pull with 404.
    #[error(
        "{host} has no {name}:{tag}, or hides it; check the name, and that the login may pull it"
    )]
    ImageHidden { host: String, name: Name, tag: Tag },

    /// `doctor` did not find an image's tag list.
    #[error(
        "the tags of {name} cannot be listed: the registry has no such list; \
         check that the login may list them"
    )]
    TagListHidden { name: Name },

    /// `doctor` got no access to an image's tag list.
    #[error("the tags of {name} cannot be listed: {cause}")]
    TagListDenied {
        name: Name,
        #[source]
        cause: Error,
    },
}

impl Classified for Denial {
    fn kind(&self) -> ErrorKind {
        match self {
            // The cause may be an outage of the cloud that issues the login.
            Self::TagListDenied { cause, .. } => cause.kind(),
            _ => ErrorKind::Lasting,
        }
    }
}
