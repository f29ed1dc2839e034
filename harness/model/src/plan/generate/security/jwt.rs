//! RequestAuthentication as `jwt_authn` (B7).

use chainproof_xds::proto::{any, compact};
use serde_json::{Map, Value, json};

use crate::config::{Filter, Origin, Source};
use crate::manifest::JwtRule;
use crate::names::{JWT_AUTHN, JWT_AUTHN_TYPE};
use crate::plan::generate::chain::Site;
use crate::plan::select::Selection;

/// The key of the filter's metadata under which `rbac` finds a token's claims.
pub(super) const PAYLOAD: &str = "payload";

pub fn jwt_filter(selection: &Selection, site: &Site) -> Option<Filter> {
    let policies = selection.policies_for(&selection.mesh.store.authentication, site.service);
    let first = policies.iter().find(|policy| !policy.spec.jwt_rules.is_empty())?;
    let mut rules: Vec<_> = policies.iter().flat_map(|policy| &policy.spec.jwt_rules).collect();
    rules.sort_by_key(|rule| &rule.issuer);
    let providers: Map<_, _> =
        rules.iter().enumerate().map(|(index, rule)| (format!("origins-{index}"), provider(rule))).collect();

    // A request may have no token, but a token that it does have must be valid.
    let any_of = |requirements: Vec<Value>| json!({"requires_any": {"requirements": requirements}});
    let mut each: Vec<_> = providers.keys().map(|name| json!({"provider_name": name})).collect();
    let mut or_missing: Vec<_> =
        each.iter().map(|named| any_of(vec![named.clone(), json!({"allow_missing": {}})])).collect();
    let requires = if each.len() == 1 {
        or_missing.swap_remove(0)
    } else {
        each.push(json!({"requires_all": {"requirements": or_missing}}));
        any_of(each)
    };
    let rules = json!([{"match": {"prefix": "/"}, "requires": requires}]);
    let config = any(JWT_AUTHN_TYPE, json!({"providers": providers, "rules": rules, "bypass_cors_preflight": true}));
    let reason = "one filter checks the JWT rules of all attached RequestAuthentications";
    Some(Filter::new(JWT_AUTHN, config, Origin::new(Source::Policy(first.meta.clone()), &["B7"], reason)))
}

fn provider(rule: &JwtRule) -> Value {
    let headers =
        rule.from_headers.iter().map(|header| compact(json!({"name": header.name, "value_prefix": header.prefix})));
    let claims =
        rule.output_claim_to_headers.iter().map(|to| json!({"header_name": to.header, "claim_name": to.claim}));
    // The control plane fetches a `jwksUri` itself and inlines the keys, which a plan cannot do.
    let keys = if rule.jwks.is_empty() { r#"{"keys":[]}"# } else { &rule.jwks };
    compact(json!({
        "issuer": rule.issuer, "audiences": rule.audiences, "local_jwks": {"inline_string": keys},
        "forward": rule.forward_original_token, "forward_payload_header": rule.output_payload_to_header,
        "from_headers": headers.collect::<Vec<_>>(), "from_params": rule.from_params, "from_cookies": rule.from_cookies,
        "claim_to_headers": claims.collect::<Vec<_>>(), "payload_in_metadata": PAYLOAD,
    }))
}
