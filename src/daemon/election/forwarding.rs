//! Forwards refresh requests from a standby to the leader, as JSON in an annotation on the Lease.
//!
//! A webhook may reach any replica, but only the leader makes passes. A standby adds its requests
//! to the annotation, and the leader removes them when it next reads the Lease.

use std::sync::Arc;

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;

use crate::daemon::refresh::RefreshRequest;
use crate::daemon::state::DaemonState;

const ANNOTATION: &str = "tagpin/hints";
/// Kubernetes allows an object's annotations 256 KiB in all.
const MAX_ANNOTATION_BYTES: usize = 64 << 10;

/// Removes the forwarded request from this copy of the Lease. It is empty if there was none.
pub fn take_request(lease: &mut Lease) -> RefreshRequest {
    let Some(json) = lease.annotations_mut().remove(ANNOTATION) else {
        return RefreshRequest::default();
    };
    // A request that another release wrote, and this one cannot read, might be about anything.
    serde_json::from_str(&json).unwrap_or_else(|_| RefreshRequest::everything())
}

/// Merges a request into this copy of the Lease. If the sum does not fit, it becomes a request for
/// everything.
pub fn add_request(lease: &mut Lease, more: RefreshRequest) {
    let mut request = take_request(lease);
    request.merge(more);
    let json = json_if_it_fits(&request).or_else(|| json_if_it_fits(&RefreshRequest::everything()));
    if let Some(json) = json {
        lease.annotations_mut().insert(ANNOTATION.into(), json);
    }
}

fn json_if_it_fits(request: &RefreshRequest) -> Option<String> {
    let json = serde_json::to_string(request).ok()?;
    if json.len() > MAX_ANNOTATION_BYTES {
        return None;
    }
    Some(json)
}

/// Queues a request for forwarding again when it is dropped, unless it is disarmed. So the request
/// is not lost if the write of the Lease fails or is cancelled.
pub struct RequeueGuard {
    daemon: Arc<DaemonState>,
    /// `None` once disarmed.
    request: Option<RefreshRequest>,
}

impl RequeueGuard {
    pub fn new(daemon: Arc<DaemonState>, request: RefreshRequest) -> Self {
        let request = Some(request);
        Self { daemon, request }
    }

    pub fn disarm(mut self) {
        self.request = None;
    }
}

impl Drop for RequeueGuard {
    fn drop(&mut self) {
        if let Some(request) = self.request.take() {
            self.daemon.lock().to_forward.merge(request);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    fn images(numbers: Range<u32>) -> RefreshRequest {
        RefreshRequest::images(numbers.map(|number| format!("app-{number}").parse().unwrap()))
    }

    #[test]
    fn requests_add_up_on_the_lease_and_always_fit() {
        let mut lease = Lease::default();
        add_request(&mut lease, images(0..2));
        add_request(&mut lease, images(1..3));
        assert_eq!(take_request(&mut lease), images(0..3));
        assert_eq!(take_request(&mut lease), RefreshRequest::default());

        add_request(&mut lease, images(0..4000));
        assert_eq!(take_request(&mut lease), RefreshRequest::everything());
    }
}
