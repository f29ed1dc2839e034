//! The annotations that configure a gateway's default `rbac` and `local_ratelimit` for a route (H4).

use chainproof_resources::parse_address_block;
use chainproof_xds::proto::any;
use serde_json::{Map, Value, json};

use super::annotations::{Annotations, entries};

pub const ALLOW_LIST: &str = "whitelist-source-range";
const DEFAULT_BURST: u32 = 5;

/// Fields of Envoy's route, or null.
pub fn route_fields(annotations: &Annotations) -> Value {
    let configs = [("rbac", allow_list(annotations)), ("local_ratelimit", rate_limit(annotations))];
    let configs: Map<_, _> = configs
        .into_iter()
        .filter_map(|(name, config)| Some((format!("envoy.filters.http.{name}"), config?)))
        .collect();
    if configs.is_empty() { Value::Null } else { json!({"typed_per_filter_config": configs}) }
}

fn allow_list(annotations: &Annotations) -> Option<Value> {
    let under = annotations.either();
    let principal = |entry: &str| {
        let range = parse_address_block(entry);
        if range.is_none() {
            under.refuse(ALLOW_LIST, "wholly addresses and ranges with commas between them");
        }
        range.map(
            |(address, length)| json!({"remote_ip": {"address_prefix": address.to_string(), "prefix_len": length}}),
        )
    };
    let list = under.text(ALLOW_LIST).filter(|list| entries(list).all(|entry| entry != "*"))?;
    let allowed: Vec<_> = entries(&list).filter_map(principal).collect();
    if allowed.is_empty() {
        return None;
    }
    let policy = json!({"permissions": [{"any": true}], "principals": [{"not_id": {"or_ids": {"ids": allowed}}}]});
    let rules = json!({"action": "DENY", "policies": {"ip-access-control": policy}});
    Some(any("envoy.extensions.filters.http.rbac.v3.RBACPerRoute", json!({"rbac": {"rules": rules}})))
}

fn rate_limit(annotations: &Annotations) -> Option<Value> {
    let under = annotations.own();
    let units = [("route-limit-rpm", "60s"), ("route-limit-rps", "1s")];
    let (name, interval) = units.into_iter().find(|(name, _)| under.has(name))?;
    let positive = |name| under.parsed(name, "a number above 0", |text| text.parse::<u32>().ok().filter(|n| *n > 0));
    let rate = positive(name)?;
    let multiplier = "route-limit-burst-multiplier";
    let burst = rate.checked_mul(if under.has(multiplier) { positive(multiplier)? } else { DEFAULT_BURST })?;
    let always = |key: &str| json!({"default_value": {"numerator": 100}, "runtime_key": key});
    let config = json!({
        "stat_prefix": "http_local_rate_limiter",
        "status": {"code": "TooManyRequests"},
        "token_bucket": {"max_tokens": burst, "tokens_per_fill": rate, "fill_interval": interval},
        "filter_enabled": always("local_rate_limit_enabled"),
        "filter_enforced": always("local_rate_limit_enforced"),
        "response_headers_to_add": [{"header": {"key": "x-local-rate-limit", "value": "true"}, "append": false}],
    });
    Some(any("envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit", config))
}
