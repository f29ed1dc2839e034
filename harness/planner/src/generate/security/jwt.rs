//! RequestAuthentication as `jwt_authn` (B7, AZ9).

use std::collections::BTreeSet;

use chainproof_mesh::{Mesh, Proxy, Role};
use chainproof_resources::names::{JWT_AUTHN, JWT_AUTHN_TYPE};
use chainproof_resources::{JwtRule, RequestAuthentication};
use chainproof_xds::proto::{any, compact};
use serde_json::{Map, Value, json};

use crate::config::{Filter, Origin, Source};

/// The key of the filter's metadata under which `rbac` finds a token's claims.
pub(super) const PAYLOAD: &str = "payload";

pub fn filter(mesh: &Mesh, proxy: &Proxy, mut policies: Vec<&RequestAuthentication>) -> Option<Filter> {
    let first = policies.iter().find(|policy| !policy.spec.jwt_rules.is_empty())?.meta.clone();
    policies.sort_by_key(|policy| policy.meta.namespace != proxy.namespace);
    let mut rules: Vec<_> = policies.iter().flat_map(|policy| &policy.spec.jwt_rules).collect();
    rules.sort_by_key(|rule| &rule.issuer);
    let named = |(index, rule): (usize, &JwtRule)| (format!("origins-{index}"), provider(mesh, proxy.role, rule));
    let providers: Map<_, _> = rules.into_iter().enumerate().map(named).collect();
    let rules = json!([{"match": {"prefix": "/"}, "requires": requirement(&providers)}]);
    let config = any(JWT_AUTHN_TYPE, json!({"providers": providers, "rules": rules, "bypass_cors_preflight": true}));
    let reason = "one filter checks the JWT rules of all attached RequestAuthentications";
    Some(Filter::new(JWT_AUTHN, config, Origin::new(Source::Policy(first), &["B7"], reason)))
}

/// A request may have no token, but a token that it does have must be valid.
fn requirement(providers: &Map<String, Value>) -> Value {
    let any_of = |requirements: Vec<Value>| json!({"requires_any": {"requirements": requirements}});
    let mut each: Vec<_> = providers.keys().map(|name| json!({"provider_name": name})).collect();
    let mut or_missing: Vec<_> =
        each.iter().map(|named| any_of(vec![named.clone(), json!({"allow_missing": {}})])).collect();
    if each.len() == 1 {
        return or_missing.swap_remove(0);
    }
    each.push(json!({"requires_all": {"requirements": or_missing}}));
    any_of(each)
}

fn provider(mesh: &Mesh, role: Role, rule: &JwtRule) -> Value {
    let headers =
        rule.from_headers.iter().map(|header| compact(json!({"name": header.name, "value_prefix": header.prefix})));
    let claims =
        rule.output_claim_to_headers.iter().map(|to| json!({"header_name": to.header, "claim_name": to.claim}));
    // The control plane fetches a `jwksUri` and inlines the keys. A plan fetches nothing, and says where they are.
    let keys = match rule.jwks.as_str() {
        "" => json!({"keys": [], "jwksUri": rule.jwks_uri}).to_string(),
        inline => inline.to_owned(),
    };
    let mut spaced = vec!["scope", "permission"];
    if mesh.control_plane.dialect.security.space_delimited_claims {
        let own = rule.space_delimited_claims.iter().map(String::as_str);
        spaced = Vec::from_iter(own.chain(spaced).collect::<BTreeSet<_>>());
    }
    compact(json!({
        "issuer": rule.issuer,
        "audiences": rule.audiences,
        "local_jwks": {"inline_string": keys},
        "forward": rule.forward_original_token,
        "forward_payload_header": rule.output_payload_to_header,
        "from_headers": headers.collect::<Vec<_>>(),
        "from_params": rule.from_params,
        "from_cookies": rule.from_cookies,
        "claim_to_headers": claims.collect::<Vec<_>>(),
        "payload_in_metadata": PAYLOAD,
        "normalize_payload_in_metadata": {"space_delimited_claims": spaced},
        // Only these proxies can route by a claim.
        "clear_route_cache": matches!(role, Role::Gateway | Role::Waypoint),
    }))
}
