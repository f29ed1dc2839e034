//! A route's retries, faults and CORS policy (R9).

use chainproof_resources::{CorsPolicy, Duration, Fault, Percent, Retries, UnmatchedPreflights};
use chainproof_xds::proto::{any, compact};
use serde_json::{Value, json};

use super::matches::string_matcher;

const ON_STATUS: &str = "retriable-status-codes";
const USUAL_CONDITIONS: &str = "connect-failure,refused-stream,unavailable,cancelled,retriable-status-codes";

/// In the order of their numbers.
const GRPC_STATUSES: &str = "OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS \
    PERMISSION_DENIED RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE \
    DATA_LOSS UNAUTHENTICATED";

/// Whether requests keep to an endpoint, so that a retry does not look for another.
#[derive(Clone, Copy, PartialEq)]
pub enum Stickiness {
    None,
    Hashed,
}

/// Two retries unless something else is written. `None` for no retries.
pub fn retry(written: Option<&Retries>, stickiness: Stickiness) -> Option<Value> {
    let usual = Retries { attempts: 2, ..Retries::default() };
    let retries = written.unwrap_or(&usual);
    if retries.attempts <= 0 {
        return None;
    }
    let listed = retries.retry_on.as_ref().map(|on| on.0.as_str()).filter(|on| !on.is_empty());
    let (conditions, statuses) = listed.map_or_else(|| (USUAL_CONDITIONS.to_owned(), Vec::new()), retry_conditions);
    let other_host = retries.retry_ignore_previous_hosts.unwrap_or(stickiness == Stickiness::None).then(|| {
        let config = any("envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate", json!({}));
        [json!({"name": "envoy.retry_host_predicates.previous_hosts", "typed_config": config})]
    });
    let other_locality = retries.retry_remote_localities.then(|| {
        let message = "envoy.extensions.retry.priority.previous_priorities.v3.PreviousPrioritiesConfig";
        let config = any(message, json!({"update_frequency": 2}));
        json!({"name": "envoy.retry_priorities.previous_priorities", "typed_config": config})
    });
    Some(compact(json!({
        "retry_on": conditions,
        "num_retries": retries.attempts,
        "per_try_timeout": retries.per_try_timeout.as_ref().map(Duration::as_str),
        "retry_priority": other_locality,
        "retry_host_predicate": other_host,
        "host_selection_retry_max_attempts": 5,
        "retriable_status_codes": statuses,
        "retry_back_off": retries.backoff.as_ref().map(|interval| json!({"base_interval": interval.as_str()})),
    })))
}

/// Istio lists statuses among the conditions. Envoy has a field for them, and a condition that turns it on.
fn retry_conditions(listed: &str) -> (String, Vec<u16>) {
    let mut conditions = Vec::new();
    let mut statuses = Vec::new();
    for word in listed.split(',').map(str::trim).filter(|word| !word.is_empty()) {
        match word.parse() {
            Ok(status @ 100..600) => statuses.push(status),
            _ => conditions.push(word),
        }
    }
    if !statuses.is_empty() && !conditions.contains(&ON_STATUS) {
        conditions.push(ON_STATUS);
    }
    (conditions.join(","), statuses)
}

/// Envoy's fraction for a percentage, or else for a whole number of percent. For none at all it has no numerator.
pub fn fraction(exact: Option<Percent>, whole: u32) -> Value {
    let (numerator, denominator) =
        exact.map_or((whole, None), |exact| ((exact.value * 10_000.0) as u32, Some("MILLION")));
    compact(json!({"numerator": (numerator > 0).then_some(numerator), "denominator": denominator}))
}

pub fn fault(written: &Fault) -> Option<Value> {
    let delay = written.delay.as_ref().and_then(|delay| {
        let length = delay.fixed_delay.as_ref()?.as_str();
        Some(json!({"fixed_delay": length, "percentage": fraction(delay.percentage, delay.percent)}))
    });
    let abort = written.abort.as_ref().and_then(|abort| {
        let number = |name: &String| GRPC_STATUSES.split_whitespace().position(|known| known == name).unwrap_or(0);
        let grpc_status = abort.grpc_status.as_ref().map(number);
        let percentage = abort.percentage.map(|exact| fraction(Some(exact), 0));
        let fields = json!({"http_status": abort.http_status, "grpc_status": grpc_status, "percentage": percentage});
        (abort.http_status.is_some() || grpc_status.is_some()).then(|| compact(fields))
    });
    if delay.is_none() && abort.is_none() {
        return None;
    }
    Some(any("envoy.extensions.filters.http.fault.v3.HTTPFault", compact(json!({"delay": delay, "abort": abort}))))
}

pub fn cors(written: &CorsPolicy) -> Value {
    let origins: Vec<_> = match &written.allow_origins[..] {
        [] => written.allow_origin.iter().map(|origin| json!({"exact": origin})).collect(),
        matches => matches.iter().filter_map(string_matcher).collect(),
    };
    let mut fields = compact(json!({
        "allow_origin_string_match": origins,
        "allow_methods": written.allow_methods.join(","),
        "allow_headers": written.allow_headers.join(","),
        "expose_headers": written.expose_headers.join(","),
        "max_age": written.max_age.as_ref().map(Duration::whole_seconds),
        "filter_enabled": {"default_value": {"numerator": 100}},
    }));
    // Both are wrappers, in which false is not the same as unset.
    if let Some(allowed) = written.allow_credentials {
        fields["allow_credentials"] = allowed.into();
    }
    fields["forward_not_matching_preflights"] = (written.unmatched_preflights == UnmatchedPreflights::Forward).into();
    any("envoy.extensions.filters.http.cors.v3.CorsPolicy", fields)
}
