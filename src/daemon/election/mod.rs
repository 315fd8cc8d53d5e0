//! Elects one leader among the daemon's replicas, through a Kubernetes Lease.
//!
//! Only the leader makes passes. Two replicas may both lead for a moment, which is safe, because a
//! git push succeeds only if the branch has not moved since it was fetched.
//!
//! - `candidate` is the task that takes part in the election, and sets this replica's role.
//! - `rules` says who holds a Lease that was read, and edits it to claim or release it.
//! - `lease_client` reads and writes the Lease at the apiserver.
//! - `forwarding` carries the webhooks that reach a standby to the leader, on the same Lease.

mod candidate;
mod forwarding;
mod lease_client;
mod rules;

pub use self::candidate::Candidate;
