//! Shows findings as workflow commands, which GitHub Actions puts on the lines of a pull request.

use std::fmt;

use super::{Finding, RuleInfo, summary};
use crate::report::Report;
use crate::text::one_line;

/// Displays an `::error` or `::warning` command for each finding, and then the reports' total.
pub struct Annotations<'a>(pub &'a [Finding], pub &'a [Report]);

impl fmt::Display for Annotations<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(findings, reports) = *self;
        for finding in findings {
            write_command(f, finding)?;
        }
        writeln!(f, "{}", summary(findings, reports))
    }
}

fn write_command(f: &mut fmt::Formatter<'_>, finding: &Finding) -> fmt::Result {
    let mut properties = format!("file={}", escape_property(&finding.path));
    let mut place = finding.path.clone();
    if let Some(line) = finding.line {
        properties += &format!(",line={line}");
        place += &format!(":{line}");
    }
    properties += &format!(",title=tagpin {}", RuleInfo::of(finding.rule).id);

    // The workflow's log shows the message alone, so the message repeats the place.
    let message = format!("{place}: {}", finding.message);
    let message = escape_message(&one_line(&message));
    writeln!(f, "::{} {properties}::{message}", finding.level())
}

fn escape_message(text: &str) -> String {
    let escaped = text
        .replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A");
    one_line(&escaped).into_owned()
}

fn escape_property(text: &str) -> String {
    escape_message(text).replace(':', "%3A").replace(',', "%2C")
}
