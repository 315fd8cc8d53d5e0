use std::error::Error as StdError;
use std::time::Duration;

use rustls::AlertDescription::{
    BadCertificate, CertificateExpired, CertificateRequired, UnknownCA,
};

use super::quotable;

/// Why a request brought no response. The caller adds the place and the next step.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Setup(String),
    #[error("{0} is a loopback or link-local address")]
    Local(String),
    #[error("timed out after {}", humantime::format_duration(*.0))]
    Timeout(Duration),
    #[error("its TLS certificate is not trusted ({0})")]
    Certificate(String),
    #[error("the connection failed ({0})")]
    Connection(String),
    #[error("the response is larger than the limit of {} MiB", .0 >> 20)]
    TooLarge(usize),
}

impl Error {
    pub(super) fn from_reqwest(error: reqwest::Error, timeout: Duration) -> Self {
        if error.is_timeout() {
            return Self::Timeout(timeout);
        }
        // A URL's query may hold a signature.
        let error = error.without_url();
        let root = root_cause(&error);
        let words = quotable(&root.to_string(), &[]);
        match (
            root.downcast_ref::<Self>(),
            root.downcast_ref::<rustls::Error>(),
        ) {
            (Some(ours), _) => ours.clone(),
            (_, Some(rustls::Error::InvalidCertificate(_))) => Self::Certificate(words),
            (_, Some(rustls::Error::InvalidMessage(_))) => {
                Self::Connection("the server does not speak TLS".into())
            }
            (
                _,
                Some(rustls::Error::AlertReceived(
                    CertificateRequired | BadCertificate | CertificateExpired | UnknownCA,
                )),
            ) => Self::Setup(format!(
                "the server wants a client certificate that it trusts ({words})"
            )),
            _ if error.is_builder() => {
                Self::Setup(format!("cannot set up the connection: {words}"))
            }
            _ => Self::Connection(words),
        }
    }
}

fn root_cause<'a>(error: &'a (dyn StdError + 'static)) -> &'a (dyn StdError + 'static) {
    // `io::Error::source` skips the error that it wraps.
    let wrapped = error
        .downcast_ref::<std::io::Error>()
        .and_then(|error| Some(error.get_ref()? as &dyn StdError));
    wrapped.or_else(|| error.source()).map_or(error, root_cause)
}
