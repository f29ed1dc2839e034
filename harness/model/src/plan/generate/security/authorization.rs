//! AuthorizationPolicy as `rbac` and `ext_authz` filters (B6, B8).

use std::collections::BTreeMap;

use chainproof_xds::proto::{any, items, text};
use serde_json::{Map, Value, json};

use super::conditions::{Translator, Untranslated};
use crate::config::{Filter, Origin, Reason, Source};
use crate::dialect::Switch;
use crate::finding::Code;
use crate::manifest::{Action, AuthorizationPolicy};
use crate::names::{Layer, NETWORK_RBAC_TYPE, RBAC_TYPE};
use crate::plan::generate::chain::Site;
use crate::plan::generate::clusters::cluster_for;
use crate::plan::select::Selection;

const CUSTOM_PREFIX: &str = "istio_ext_authz_";

fn is_dry_run(policy: &AuthorizationPolicy) -> bool {
    policy.meta.manifest.annotations.get("istio.io/dry-run").is_some_and(|value| value == "true")
}

fn filter_name(layer: Layer, name: &str) -> String {
    format!("envoy.filters.{}.{name}", layer.word())
}

fn rbac(layer: Layer, mut fields: Value, origin: Origin) -> Filter {
    if layer == Layer::Network {
        fields["stat_prefix"] = "tcp.".into();
    }
    let config = any(if layer == Layer::Network { NETWORK_RBAC_TYPE } else { RBAC_TYPE }, fields);
    let unmodelled = origin.caveats.last().map(|caveat| caveat.message.clone());
    Filter { unmodelled, ..Filter::new(&filter_name(layer, "rbac"), config, origin) }
}

fn origin(policies: &[&AuthorizationPolicy], rule: &'static str, reason: impl Into<Reason>) -> Origin {
    Origin::new(policies.first().map_or(Source::BuiltIn, |first| Source::Policy(first.meta.clone())), &[rule], reason)
}

fn policies_with<'a>(selection: &Selection<'a>, action: Action, site: &Site) -> Vec<&'a AuthorizationPolicy> {
    let mut policies = selection.policies_for(&selection.mesh.store.authorization, site.service);
    policies.retain(|policy| policy.spec.action == action);
    policies
}

pub fn policy_filters(selection: &Selection, layer: Layer, site: &Site) -> Vec<Filter> {
    let filter = |action| {
        let policies = Some(policies_with(selection, action, site)).filter(|policies| !policies.is_empty())?;
        let mut origin = origin(&policies, "B8", Reason::Policies(action));
        let (shadowed, enforced): (Vec<_>, Vec<_>) = policies.into_iter().partition(|policy| is_dry_run(policy));
        let mut fields = json!({});
        for (field, policies) in [("rules", enforced), ("shadow_rules", shadowed)] {
            if !policies.is_empty() {
                fields[field] = rules(&policies, layer, "", &mut origin);
            }
        }
        Some(rbac(layer, fields, origin))
    };
    [Action::Audit, Action::Deny, Action::Allow].into_iter().filter_map(filter).collect()
}

/// The policies share one action.
fn rules(policies: &[&AuthorizationPolicy], layer: Layer, prefix: &str, origin: &mut Origin) -> Value {
    let mut translated = Map::new();
    let mut rules = json!({});
    for policy in policies {
        let (meta, action) = (&policy.meta, policy.spec.action);
        if action != Action::Allow {
            rules["action"] = if action == Action::Audit { "LOG" } else { "DENY" }.into();
        }
        for (index, rule) in policy.spec.rules.iter().enumerate() {
            match (Translator { layer, action }).policy(rule) {
                Ok(rule) => {
                    let name = format!("{prefix}ns[{}]-policy[{}]-rule[{index}]", meta.namespace, meta.name);
                    translated.insert(name, rule);
                }
                Err(Untranslated::HttpOnly) => {}
                Err(Untranslated::NotModelled { field, pointer }) => {
                    let cause = format!("the condition `{field}` of {meta} is not modelled");
                    let at = meta.locate(&format!("/spec/rules/{index}{pointer}"));
                    let help = "its rbac filter keeps its place, but runs as a stand-in that decides nothing";
                    origin.caveats.push(Code::NotModelled.at(at, &cause).help(help));
                }
            }
        }
    }
    rules["policies"] = translated.into();
    rules
}

pub fn custom_filters(selection: &Selection, layer: Layer, site: &Site) -> Vec<Filter> {
    let all = policies_with(selection, Action::Custom, site);
    let mut by_provider: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    all.iter().for_each(|policy| by_provider.entry(&policy.spec.provider.name).or_default().push(*policy));
    let deny = |policies: &[&AuthorizationPolicy], reason: Reason| {
        let mut origin = origin(policies, "B6", reason);
        let rules = rules(policies, layer, "", &mut origin);
        rbac(layer, json!({"rules": rules}), origin)
    };
    let per_provider = selection.dialect().rbac_per_provider;
    if by_provider.len() > 1 && !(per_provider && selection.is_on(Switch::MultipleCustomProviders)) {
        let groups = if per_provider { by_provider.into_values().collect() } else { vec![all] };
        return groups.iter().map(|policies| deny(policies, Reason::SeveralProviders)).collect();
    }
    let mut filters = Vec::new();
    for (name, policies) in by_provider {
        let provider = selection.mesh.config.provider(name);
        let Some(service) = provider.and_then(|provider| authorization_service(selection, provider)) else {
            filters.push(deny(&policies, Reason::UnusableProvider(name.to_owned())));
            continue;
        };
        if layer == Layer::Network && service.get("grpc_service").is_none() {
            continue;
        }
        let prefix = format!("istio-ext-authz-{name}-");
        let mut marker = origin(&policies, "B6", "marks the requests that CUSTOM policies match");
        let rules = rules(&policies, layer, &prefix, &mut marker);
        filters.push(rbac(layer, json!({"shadow_rules": rules, "shadow_rules_stat_prefix": CUSTOM_PREFIX}), marker));
        let asker = origin(&policies, "B6", Reason::AsksProvider(name.to_owned()));
        filters.push(ext_authz(layer, service, &prefix, asker));
    }
    filters
}

/// The fields of `ext_authz` that say whom to ask.
fn authorization_service(selection: &Selection, provider: &Value) -> Option<Value> {
    let (settings, is_grpc) = provider
        .get("envoyExtAuthzGrpc")
        .map(|s| (s, true))
        .or_else(|| Some((provider.get("envoyExtAuthzHttp")?, false)))?;
    let host = text(&settings["service"]).rsplit('/').next().filter(|host| !host.is_empty())?;
    let port = chainproof_xds::proto::port(&settings["port"])
        .or_else(|| text(&settings["port"]).parse().ok())
        .filter(|&port| port != 0)?;
    let cluster = cluster_for(selection, host, Some(port), "", port);
    let mut fields = json!({"transport_api_version": "V3"});
    if settings["failOpen"] == true {
        fields["failure_mode_allow"] = true.into();
    }
    if is_grpc {
        fields["grpc_service"] = json!({"envoy_grpc": {"cluster_name": cluster}, "timeout": "600s"});
        return Some(fields);
    }
    let uri = json!({"uri": format!("http://{host}"), "cluster": cluster, "timeout": "600s"});
    fields["http_service"] =
        chainproof_xds::proto::compact(json!({"server_uri": uri, "path_prefix": text(&settings["pathPrefix"])}));
    let headers: Vec<_> = items(&settings["includeRequestHeadersInCheck"])
        .iter()
        .map(|name| json!({"exact": text(name), "ignore_case": true}))
        .collect();
    if !headers.is_empty() {
        fields["allowed_headers"] = json!({"patterns": headers});
    }
    Some(fields)
}

fn ext_authz(layer: Layer, mut fields: Value, policy_prefix: &str, origin: Origin) -> Filter {
    fields["filter_enabled_metadata"] = json!({
        "filter": filter_name(layer, "rbac"),
        "path": [{"key": format!("{CUSTOM_PREFIX}shadow_effective_policy_id")}],
        "value": {"string_match": {"prefix": policy_prefix}},
    });
    if layer == Layer::Network {
        fields["stat_prefix"] = "tcp.".into();
    }
    let config = any(&format!("envoy.extensions.filters.{}.ext_authz.v3.ExtAuthz", layer.word()), fields);
    Filter::new(&filter_name(layer, "ext_authz"), config, origin)
}
