//! JUnit XML, with one suite for each Envoy, and errors apart from failures.

use std::collections::BTreeMap;

use chainproof_scenario::{RunResult, Verdict};
use chainproof_text::printable;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::terminal::{plain, result_in_brief, result_in_full};
use super::words::run::title;

pub fn run(results: &[RunResult]) -> Result<String, quick_junit::SerializeError> {
    let mut suites = BTreeMap::new();
    for result in results {
        let mut status = match result.outcome {
            Verdict::Pass => TestCaseStatus::success(),
            Verdict::Skip | Verdict::KnownFailure => TestCaseStatus::skipped(),
            Verdict::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Verdict::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        };
        if let Some(detail) = &result.detail {
            status.set_message(printable(detail.lines().next().unwrap_or_default()));
            status.set_description(plain(&result_in_full(result)));
        }
        let mut case = TestCase::new(printable(title(result).trim_end()), status);
        case.set_classname(printable(&result.scenario)).set_time(result.duration);
        let has_unsaid_hints = result.detail.is_none() && !result.hints.is_empty();
        if result.has_caveats() || has_unsaid_hints || result.newer_envoy.is_some() {
            case.set_system_out(plain(&result_in_brief(result)));
        }
        let name =
            if result.envoy.is_empty() { "files".to_owned() } else { printable(&format!("Envoy {}", result.envoy)) };
        suites.entry(name.clone()).or_insert_with(|| TestSuite::new(name)).add_test_case(case);
    }
    let mut report = Report::new("chainproof");
    report.add_test_suites(suites.into_values());
    report.to_string()
}
