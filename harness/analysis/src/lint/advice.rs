//! Tries each suggested edit before it is given: it must remove its finding and add none.

use std::collections::{BTreeSet, HashMap};

use chainproof_resources::Inputs;
use chainproof_resources::edit::edited;
use chainproof_resources::finding::{Code, Finding, Severity};
use chainproof_resources::names::short;
use chainproof_source::error::Result;
use itertools::Itertools;

use super::survey::{Orders, Verdict};

/// How many manifests may be linted again, over all trials. Advice past that is marked as untried.
const BUDGET: usize = 2000;
/// A trial counts as at least this many manifests, however small the input is.
const SMALLEST_TRIAL: usize = 20;

/// `judge` lints an input without trying its advice.
pub(super) fn try_all(verdict: &mut Verdict, inputs: &Inputs, judge: impl Fn(&Inputs) -> Result<Verdict>) {
    let before = Tally::of(&verdict.findings);
    let mut trials_left = BUDGET / inputs.manifests.len().max(SMALLEST_TRIAL);
    for finding in &mut verdict.findings {
        let Some(advice) = finding.advice.take() else { continue };
        let help = finding.help.take().unwrap_or_default();
        if trials_left == 0 {
            finding.help = Some(format!("{help} (not tried, because the input is large)"));
            continue;
        }
        trials_left -= 1;
        let Ok(after) = judge(&edited(inputs, &advice.manifest, &[advice.edit])) else { continue };
        finding.help = Some(match objection(finding, &before, &after.findings) {
            Some(next) => format!("no single edit that was tried mends it. After the nearest, {}", next.message),
            None => with_side_effects(help, &verdict.orders, &after.orders),
        });
    }
}

/// An edit keeps every line where it is, so this tells a finding apart from one that the edit brings.
#[derive(PartialEq, Eq, Hash)]
struct Spot {
    code: Code,
    file: String,
    line: u32,
}

impl Spot {
    fn of(finding: &Finding) -> Self {
        Self { code: finding.code, file: finding.at.file.name.clone(), line: finding.at.line }
    }
}

/// How many findings each spot has.
struct Tally(HashMap<Spot, usize>);

impl Tally {
    fn of(findings: &[Finding]) -> Self {
        Self(findings.iter().map(Spot::of).counts())
    }

    fn at(&self, spot: &Spot) -> usize {
        self.0.get(spot).copied().unwrap_or(0)
    }
}

/// The first error or warning that an edit brings, or the one that it was meant to mend if that is still there.
fn objection<'a>(to_mend: &Finding, before: &Tally, remaining: &'a [Finding]) -> Option<&'a Finding> {
    let after = Tally::of(remaining);
    let own_spot = Spot::of(to_mend);
    remaining.iter().filter(|finding| finding.severity != Severity::Note).find(|finding| {
        let spot = Spot::of(finding);
        let is_new = after.at(&spot) > before.at(&spot);
        let is_unmended = spot == own_spot && after.at(&spot) == before.at(&spot);
        is_new || is_unmended
    })
}

/// Adds a few pairs of filters that are neighbours after the edit, and were only in the opposite order before it.
fn with_side_effects(help: String, before: &Orders, after: &Orders) -> String {
    let was_ahead = |first: &String, second: &String| {
        before.iter().any(|order| order.iter().skip_while(|name| *name != first).skip(1).any(|name| name == second))
    };
    let neighbours: BTreeSet<(&String, &String)> =
        after.difference(before).flat_map(|order| order.iter().tuple_windows()).collect();
    let swapped =
        neighbours.into_iter().filter(|(first, second)| was_ahead(second, first) && !was_ahead(first, second));
    let moves =
        swapped.take(3).map(|(first, second)| format!("{} before {}", short(first), short(second))).join(", and ");
    if moves.is_empty() { help } else { format!("{help}. That also puts {moves}") }
}
