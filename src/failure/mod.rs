//! What every error can tell its caller: whether trying again may help, and how long to wait first.
//!
//! Each module has its own error type. One that can reach a pass or the library's user implements
//! [`Classified`].

mod backoff;

use std::error::Error;
use std::fmt;
use std::sync::Arc;

pub use backoff::Backoff;

/// What sort of trouble an error is, and so what to do about it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// It may end by itself, as an outage, a timeout or a rate limit does. Trying again soon is
    /// worthwhile.
    Passing,
    /// It stays until somebody changes something, as a denied login or a mistake in a file does.
    Lasting,
    /// The server answered that the thing asked for does not exist.
    Absent,
}

/// An error that knows its [`ErrorKind`].
pub trait Classified: Error {
    /// Whether the error is passing, lasting, or an absence.
    fn kind(&self) -> ErrorKind;
}

/// An error of any module, with its kind and its chain of causes.
///
/// The pure layers and the reports hold errors in this form, because they may not name the error
/// types of the doors. Cloning is cheap, so every site of an image can share the one error that its
/// registry gave.
#[derive(Debug, Clone)]
pub struct Failure {
    kind: ErrorKind,
    error: Arc<dyn Error + Send + Sync>,
}

impl Failure {
    /// For an error that cannot tell its own kind.
    pub fn new(kind: ErrorKind, error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self {
            kind,
            error: Arc::from(error.into()),
        }
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The error of this type, if this is one or was caused by one.
    pub fn find<E: Error + 'static>(&self) -> Option<&E> {
        let error: &(dyn Error + 'static) = self.error.as_ref();
        std::iter::successors(Some(error), |&error| error.source())
            .find_map(|error| error.downcast_ref())
    }

    /// Whether trying again before the next scheduled pass may help.
    pub fn is_passing(&self) -> bool {
        self.kind == ErrorKind::Passing
    }
}

impl<E: Classified + Send + Sync + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(error.kind(), error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl Error for Failure {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.error.source()
    }
}

/// Two failures are equal if a user would be told the same about both.
impl PartialEq for Failure {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && self.to_string() == other.to_string()
    }
}

impl Eq for Failure {}
