//! Reads facts about deployments.

use crate::scan::findings::Findings;
use crate::scan::source::Source;

#[derive(Debug)]
pub enum Fact {}

pub(super) fn read(_source: &Source, _findings: &mut Findings) {}
