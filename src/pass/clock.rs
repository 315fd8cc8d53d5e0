//! The time of day, as a pass reads it.

use std::sync::Arc;

use chrono::{DateTime, Utc};

/// Tells the time of day. The simulation gives a pass a clock that it controls.
#[derive(Clone)]
pub struct Clock(pub Arc<dyn Fn() -> DateTime<Utc> + Send + Sync>);

impl Clock {
    pub fn system() -> Self {
        Self(Arc::new(Utc::now))
    }

    pub fn now(&self) -> DateTime<Utc> {
        (self.0)()
    }
}
