//! Workflow commands, which GitHub Actions shows on the lines of a pull request.

use std::fmt;

use super::{Finding, describe, summary};
use crate::report::Report;
use crate::text::one_line;

pub struct Annotations<'a>(pub &'a [Finding], pub &'a [Report]);

impl fmt::Display for Annotations<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for finding in self.0 {
            let line = finding
                .line
                .map_or(String::new(), |line| format!(",line={line}"));
            let (file, (rule, _)) = (property(&finding.path), describe(finding.rule));
            // The log shows the message alone, so it repeats the place.
            let place = finding.line.map_or(finding.path.clone(), |line| {
                format!("{}:{line}", finding.path)
            });
            let message = data(&one_line(&format!("{place}: {}", finding.message)));
            writeln!(
                f,
                "::{} file={file}{line},title=tagpin {rule}::{message}",
                finding.level()
            )?;
        }
        writeln!(f, "{}", summary(self.0, self.1))
    }
}

fn data(text: &str) -> String {
    one_line(
        &text
            .replace('%', "%25")
            .replace('\r', "%0D")
            .replace('\n', "%0A"),
    )
    .into_owned()
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
