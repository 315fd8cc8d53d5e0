use super::{Entry, Knowledge};
use crate::image::Pin;
use crate::policy::Standing;

/// Answers further questions about a plan's sites, from the same facts.
pub struct Judge<'a> {
    pub knowledge: &'a mut Knowledge,
}

impl Judge<'_> {
    /// Whether each pin, proposed earlier for that site, may still be proposed.
    pub async fn standings(&mut self, proposals: &[(&Entry, &Pin)]) -> Vec<Standing> {
        proposals.iter().map(|_| Standing::Waits).collect()
    }
}
