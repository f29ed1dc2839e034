//! The answer of `explain`, as labelled facts.

use chainproof_analysis::Why;
use chainproof_planner::config::Filter;
use chainproof_resources::names::short;
use chainproof_scenario::answers::explain::Explanation;
use chainproof_scenario::answers::trial::Observed;
use chainproof_text::some_of;
use itertools::join;

use super::NAMED_PROXIES;

pub struct ExplainReport<'a> {
    pub explanation: &'a Explanation,
    pub why: Option<Why>,
    pub observed: Option<Observed>,
}

#[derive(PartialEq)]
pub struct Fact {
    pub label: &'static str,
    pub text: String,
}

impl Fact {
    pub fn new(label: &'static str, text: impl Into<String>) -> Self {
        Self { label, text: text.into() }
    }
}

/// Which chain this is, and what was assumed to get it.
pub fn facts(explanation: &Explanation) -> Vec<Fact> {
    let Explanation { control_plane, proxy, inferred, context, .. } = explanation;
    let real = if explanation.is_real { ", but the chain is a real control plane's" } else { "" };
    let inferred = if inferred.is_empty() { String::new() } else { format!(" (inferred: {})", inferred.join(", ")) };
    let chain = format!("{} of the listener {}", explanation.chain().label(), explanation.listener().name());
    let mut facts = vec![
        Fact::new("dialect", format!("{control_plane}{real}")),
        Fact::new("proxy", format!("{proxy}, version {}{inferred}", proxy.version)),
        Fact::new("connection", explanation.dial.to_string()),
        Fact::new("chain", chain),
    ];
    if !context.others.is_empty() {
        let others = some_of(&context.others, NAMED_PROXIES);
        facts.push(Fact::new("others", format!("{others}. Pick one with --workload")));
    }
    for plugin in &context.plugins_left_out {
        let text = format!("{plugin}, whose `match` or `type` fits no chain of this proxy (S9 to S11)");
        facts.push(Fact::new("left out", text));
    }
    facts.extend(context.filled.iter().map(|what| Fact::new("filled in", what)));
    facts.extend(context.notes.iter().map(|note| Fact::new("note", note)));
    facts
}

/// Why a filter is where it is, and which of the rules for that no source has confirmed.
pub fn reason(explanation: &Explanation, filter: &Filter) -> String {
    let dialect = explanation.control_plane.dialect;
    let mut reason = filter.origin.reason.to_string();
    let unverified = join(filter.origin.rules.iter().filter(|rule| dialect.is_unverified(rule)), ", ");
    if !unverified.is_empty() {
        reason += &format!("; {unverified} is unverified in this dialect");
    }
    if filter.body["disabled"] == true {
        reason += "; disabled, so off unless a route turns it on";
    }
    reason
}

/// What became of the request.
pub fn observed_facts(observed: &Observed) -> Vec<Fact> {
    let seen = &observed.seen;
    let last = match &seen.late_answerer {
        Some(name) => short(name).to_owned(),
        None => seen.labels().concat().pop().unwrap_or_default(),
    };
    let answer = match seen.details.as_str() {
        "via_upstream" if observed.is_pod_assumed => "by the upstream, for a pod that is assumed".to_owned(),
        "via_upstream" => "by the upstream".to_owned(),
        "" if seen.is_closed && !last.is_empty() => format!("closed at {last}"),
        "" if seen.late_answerer.is_some() => format!("by {last}"),
        "" => String::new(),
        details => format!("by {last}: {details}"),
    };
    let client = match &observed.unseen_identity {
        Some(identity) => format!("none: {identity} shows only by mTLS, which this connection does not use"),
        None => seen.principal.clone(),
    };
    let mut facts = vec![
        Fact::new("identity", client),
        Fact::new("route", &seen.route),
        Fact::new("cluster", &seen.cluster),
        Fact::new("split", seen.split.clone().unwrap_or_default()),
        Fact::new("answered", answer),
    ];
    facts.retain(|fact| !fact.text.is_empty());
    facts.extend(seen.code_logs.iter().map(|line| Fact::new("logged", line)));
    facts
}
