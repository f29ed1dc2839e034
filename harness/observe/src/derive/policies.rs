//! The requests and the callers that `rbac` and `jwt_authn` filters tell from others.

use chainproof_planner::config::Peer;
use chainproof_xds::proto::{self, items, text};
use serde_json::Value;

use super::partial::PartialRequest;
use super::sample::{self, ANY};

/// Past this, the alternatives of several conditions are each tried once, and not in every combination.
const MOST_COMBINATIONS: usize = 16;
/// An audience that no provider should have.
const OTHER_AUDIENCE: &str = "another-audience";

/// One policy of an `rbac` filter.
pub(super) struct Rule {
    pub operations: Vec<PartialRequest>,
    pub callers: Vec<PartialRequest>,
}

impl Rule {
    pub fn of(policy: &Value) -> Self {
        Self { operations: any_of(items(&policy["permissions"])), callers: any_of(items(&policy["principals"])) }
    }
}

/// The policies of an `rbac` filter's config, those that it only logs or marks included.
pub(super) fn policies(config: &Value) -> impl Iterator<Item = &Value> {
    ["rules", "shadow_rules"]
        .into_iter()
        .filter_map(|rules| config[rules]["policies"].as_object())
        .flat_map(|all| all.values())
}

/// For a provider of `jwt_authn`: a token for each of its audiences, and one for another.
pub(super) fn tokens(provider: &Value) -> Vec<PartialRequest> {
    let audiences = items(&provider["audiences"]).iter().map(text).chain([OTHER_AUDIENCE]);
    let token = |audience: &str| {
        let claims = [("iss", text(&provider["issuer"])), ("aud", audience)];
        PartialRequest {
            claims: claims.map(|(key, value)| (vec![key.to_owned()], value.to_owned())).into(),
            ..PartialRequest::default()
        }
    };
    audiences.map(token).collect()
}

fn any_of(conditions: &[Value]) -> Vec<PartialRequest> {
    conditions.iter().flat_map(requests_for).collect()
}

fn all_of(conditions: &[Value]) -> Vec<PartialRequest> {
    let each = conditions.iter().map(requests_for).filter(|found| !found.is_empty());
    each.fold(vec![PartialRequest::default()], |so_far, next| {
        if so_far.len() * next.len() <= MOST_COMBINATIONS {
            return so_far.iter().flat_map(|partial| next.iter().map(|other| partial.and(other))).collect();
        }
        let in_step = so_far.iter().cycle().zip(next.iter().cycle()).take(so_far.len().max(next.len()));
        in_step.map(|(partial, other)| partial.and(other)).collect()
    })
}

/// Requests that meet a permission or a principal. A negation gives requests on both sides of it.
fn requests_for(condition: &Value) -> Vec<PartialRequest> {
    let Some((kind, inner)) = condition.as_object().and_then(|fields| fields.iter().next()) else { return Vec::new() };
    let parts = || items(inner.get("rules").unwrap_or(&inner["ids"]));
    let from = |from| PartialRequest { from, ..PartialRequest::default() };
    vec![match kind.as_str() {
        "and_rules" | "and_ids" => return all_of(parts()),
        "or_rules" | "or_ids" => return any_of(parts()),
        "not_rule" | "not_id" => return [vec![PartialRequest::default()], requests_for(inner)].concat(),
        "url_path" => PartialRequest::path(sample::of_string(&inner["path"])),
        "uri_template" => PartialRequest::path(sample::of_template(inner)),
        "header" => PartialRequest::header(inner),
        "destination_port" => PartialRequest { port: proto::port(inner), ..PartialRequest::default() },
        "requested_server_name" => PartialRequest { host: sample::of_string(inner), ..PartialRequest::default() },
        "metadata" => PartialRequest::claim(inner),
        "authenticated" => from(identity(&inner["principal_name"])),
        "filter_state" => from(identity(&inner["string_match"])),
        "direct_remote_ip" | "remote_ip" | "source_ip" => {
            from(Peer { ip: text(&inner["address_prefix"]).parse().ok(), ..Peer::default() })
        }
        _ => PartialRequest::default(),
    }]
}

/// A workload whose SPIFFE ID the matcher takes. The sample may be only a part of one, such as `/ns/shop/`.
fn identity(matcher: &Value) -> Peer {
    let sample = sample::of_string(matcher).unwrap_or_default();
    let after = |marker: &str| sample.split_once(marker).and_then(|(_, rest)| rest.split('/').next());
    let [trust_domain, namespace, account] =
        ["spiffe://", "/ns/", "/sa/"].map(|marker| after(marker).filter(|name| !name.is_empty()).map(str::to_owned));
    let namespace = namespace.or_else(|| Some(ANY.to_owned()));
    Peer { trust_domain: trust_domain.filter(|domain| domain != ANY), namespace, service_account: account, ip: None }
}
