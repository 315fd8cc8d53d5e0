//! Finds the events in a report that have not been notified yet.

use serde::{Deserialize, Serialize};

use super::audience::Audience;
use super::failures::OngoingFailures;
use super::holds::OngoingHolds;
use super::notification::PassEvent;
use crate::report::Report;

/// What one audience already knows about one repository. Its `RepositoryNotifier` compares each
/// report with this, and saves it as JSON in the state directory.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NotifiedState {
    #[serde(flatten)]
    failures: OngoingFailures,
    /// The highest number that was notified. Forges count upwards, so a higher one is new.
    last_pull_request: u64,
    #[serde(default, skip_serializing_if = "OngoingHolds::is_empty")]
    holds: OngoingHolds,
}

impl NotifiedState {
    /// What the receivers will know once the report's events have been notified.
    pub fn after(&self, report: &Report, audience: &Audience) -> Self {
        let numbers = report.pull_requests.iter().map(|pull| pull.number);
        Self {
            failures: self.failures.after(report, audience),
            holds: self.holds.after(report, audience),
            last_pull_request: numbers.fold(self.last_pull_request, u64::max),
        }
    }

    /// The events to notify for `report`, where `after` is the state [after](Self::after) it.
    pub fn events_until(
        &self,
        after: &Self,
        report: &Report,
        audience: &Audience,
    ) -> Vec<PassEvent> {
        let mut events = Vec::new();
        if let Some(update) = PassEvent::update_in(report, audience) {
            events.push(update);
        }
        events.extend(PassEvent::pull_requests_in(
            report,
            audience,
            self.last_pull_request,
        ));
        events.extend(self.holds.new_in(report, audience));
        let begun = after.failures.missing_from(&self.failures);
        if !begun.is_empty() {
            events.push(PassEvent::Failure { failures: begun });
        }
        let ended = self.failures.missing_from(&after.failures);
        if !ended.is_empty() {
            events.push(PassEvent::Recovery { failures: ended });
        }
        events
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::config::OwnConfig;
    use crate::decide::{Decision, HoldKind, Plan, PullLink};
    use crate::scan::Problem;
    use crate::testing::{outage, plan, pod, survey};

    /// For each of the reports in turn, the events that it causes, in words.
    fn notified(reports: impl IntoIterator<Item = Report>) -> Vec<String> {
        let mut state = NotifiedState::default();
        let mut lines = Vec::new();
        for report in reports {
            let after = state.after(&report, &Audience::default());
            let events = state.events_until(&after, &report, &Audience::default());
            let descriptions: Vec<String> = events.iter().map(describe).collect();
            lines.push(descriptions.join(", "));
            state = after;
        }
        lines
    }

    fn describe(event: &PassEvent) -> String {
        match event {
            PassEvent::Failure { failures } => format!("{} began", failures[0].message),
            PassEvent::Recovery { failures } => format!("{} ended", failures[0].message),
            PassEvent::PullRequest { number, .. } => format!("#{number}"),
            PassEvent::Update { .. } => "update".into(),
            PassEvent::Rollback { holds } | PassEvent::Hold { holds } => {
                holds[0].kind.word().into()
            }
        }
    }

    /// A report with one site, in `web.yaml`. The reason for its outcome is "so it is".
    fn with_site(image: &str, outcome: &str) -> Report {
        Report {
            plan: plan("[{name: all}]", &[("web.yaml", &pod(&[image]))], &[outcome]),
            ..Report::default()
        }
    }

    fn with_broken_file(path: &str) -> Report {
        let mut report = Report::default();
        report.plan.problems.push(Problem {
            path: path.into(),
            line: None,
            message: "typo".into(),
        });
        report
    }

    fn with_pull_requests(numbers: &[u64]) -> Report {
        let mut report = Report::default();
        for &number in numbers {
            let url = String::new();
            report.pull_requests.push(Arc::new(PullLink {
                number,
                url,
                opened: None,
            }));
        }
        report
    }

    #[test]
    fn a_failure_is_notified_when_it_begins_and_ends_whatever_changes_meanwhile() {
        let forge_failure = |message: &str| Report {
            other_failures: vec![outage(message)],
            ..Report::default()
        };
        let fetch_failure = Report {
            failure: Some(outage("down")),
            ..Report::default()
        };
        let reports = [
            forge_failure("502"),
            forge_failure("503"),
            fetch_failure,
            forge_failure("504"),
            Report::default(),
            Report::default(),
        ];
        assert_eq!(
            notified(reports),
            ["502 began", "", "down began", "down ended", "502 ended", ""]
        );
    }

    #[test]
    fn an_image_does_not_recover_while_its_file_or_the_config_is_broken() {
        for path in ["web.yaml", OwnConfig::PATH] {
            let reports = [
                with_site("app:1", "failed"),
                with_broken_file(path),
                with_broken_file(path),
                with_site("app:1", "failed"),
                with_site("app:1", "current"),
            ];
            let expected = [
                "so it is began",
                "typo began",
                "",
                "typo ended",
                "so it is ended",
            ];
            assert_eq!(notified(reports), expected);
        }
    }

    #[test]
    fn another_broken_file_hides_an_image_only_if_a_site_is_skipped() {
        let gone = with_broken_file("other.yaml");
        let events = notified([with_site("app:1", "failed"), gone]);
        assert_eq!(events[1], "typo began, so it is ended");

        let mut hidden = with_site("${APP}", "skipped");
        hidden.plan.problems = with_broken_file("other.yaml").plan.problems;
        let events = notified([with_site("app:1", "failed"), hidden]);
        assert_eq!(events[1], "typo began");
    }

    #[test]
    fn a_hold_is_notified_once_even_across_an_outage_and_a_wait_never() {
        let held = |kind: HoldKind| {
            let survey = survey("[{name: all}]", &[("web.yaml", &pod(&["app:1"]))]);
            Report {
                plan: Plan::from_decisions(&survey, [Decision::held(kind, "so it is")]),
                ..Report::default()
            }
        };
        let reports = [
            held(HoldKind::Key("minAge")),
            held(HoldKind::Rollback),
            held(HoldKind::Rollback),
            with_site("app:1", "failed"),
            held(HoldKind::Rollback),
            held(HoldKind::Pause),
            with_site("app:1", "current"),
            held(HoldKind::Pause),
        ];
        let expected = [
            "",
            "rollback",
            "",
            "so it is began",
            "so it is ended",
            "pause",
            "",
            "pause",
        ];
        assert_eq!(notified(reports), expected);
    }

    #[test]
    fn a_pull_request_is_notified_once() {
        let reports = [
            with_pull_requests(&[4]),
            with_pull_requests(&[]),
            with_pull_requests(&[4, 9, 7]),
        ];
        assert_eq!(notified(reports), ["#4", "", "#7, #9"]);
    }

    #[test]
    fn the_saved_state_keeps_its_format() {
        let json = r#"{"failures":{"app":"down"},"files":{"app":["a"]},"last_pull_request":7}"#;
        let state: NotifiedState = serde_json::from_str(json).unwrap();
        assert_eq!(serde_json::to_string(&state).unwrap(), json);

        let without_files = r#"{"failures":{},"last_pull_request":0}"#;
        let state: NotifiedState = serde_json::from_str(without_files).unwrap();
        assert_eq!(state, NotifiedState::default());
    }
}
