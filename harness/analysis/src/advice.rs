//! Tries each suggested edit before it is given: it must remove its finding and add none.

use std::collections::{HashMap, HashSet};

use chainproof_resources::Inputs;
use chainproof_resources::edit::edited;
use chainproof_resources::finding::{Code, Finding, Severity};
use chainproof_resources::names::short;
use chainproof_source::error::Result;
use itertools::{Itertools, join};

use crate::survey::Verdict;

/// How many manifests may be linted again, over all trials. Advice past that is marked as untried.
const BUDGET: usize = 2000;

/// `judge` lints an input without trying its advice.
pub fn try_all(verdict: &mut Verdict, inputs: &Inputs, judge: impl Fn(&Inputs) -> Result<Verdict>) {
    let known = counted(&verdict.findings);
    let mut trials = BUDGET / inputs.manifests.len().max(20);
    for finding in &mut verdict.findings {
        let Some(advice) = finding.advice.take() else { continue };
        let help = finding.help.take().unwrap_or_default();
        if trials == 0 {
            finding.help = Some(format!("{help} (not tried, because the input is large)"));
            continue;
        }
        trials -= 1;
        let Ok(after) = judge(&edited(inputs, &advice.manifest, &[advice.edit])) else { continue };
        let (left, own) = (counted(&after.findings), place(finding));
        let is_cause = |found: &&Finding| {
            let (at, count) = (place(found), |counts: &Counts| counts.get(&place(found)).copied().unwrap_or(0));
            found.severity != Severity::Note
                && (count(&left) > count(&known) || (at == own && count(&left) == count(&known)))
        };
        finding.help = Some(match (after.findings.iter().find(is_cause), swapped(&verdict.orders, &after.orders)) {
            (Some(next), _) => format!("no single edit that was tried mends it. After the nearest, {}", next.message),
            (None, moves) if moves.is_empty() => help,
            (None, moves) => format!("{help}. That also puts {}", join(moves, ", and ")),
        });
    }
}

type Counts = HashMap<(Code, String, u32), usize>;

/// An edit keeps every line where it is, so this tells a finding apart from one that the edit brings.
fn place(finding: &Finding) -> (Code, String, u32) {
    (finding.code, finding.at.file.name.clone(), finding.at.line)
}

fn counted(findings: &[Finding]) -> Counts {
    let mut counts = Counts::new();
    findings.iter().for_each(|finding| *counts.entry(place(finding)).or_default() += 1);
    counts
}

/// A few pairs of filters that are neighbours after the edit, and were only in the opposite order before it.
fn swapped(before: &HashSet<Vec<String>>, after: &HashSet<Vec<String>>) -> Vec<String> {
    let was_ahead = |a: &String, b: &String| {
        before.iter().any(|order| order.iter().skip_while(|name| *name != a).skip(1).any(|name| name == b))
    };
    let neighbours = after.difference(before).flat_map(|order| order.windows(2)).sorted().dedup().collect_vec();
    let turned = neighbours.into_iter().filter(|pair| was_ahead(&pair[1], &pair[0]) && !was_ahead(&pair[0], &pair[1]));
    turned.take(3).map(|pair| format!("{} before {}", short(&pair[0]), short(&pair[1]))).collect()
}
