//! AuthorizationPolicy as `rbac` and `ext_authz` filters (B6, B8).

use std::collections::BTreeMap;

use chainproof_xds::proto::{any, items, text};
use serde_json::{Map, Value, json};

use super::conditions::{Translator, Untranslated};
use crate::config::{Filter, Origin, Source};
use crate::dialect::Switch;
use crate::finding::Code;
use crate::manifest::{Action, AuthorizationPolicy};
use crate::names::{Layer, NETWORK_RBAC_TYPE, RBAC_TYPE};
use crate::plan::Planner;
use crate::plan::chain::Site;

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
    Filter::new(
        &filter_name(layer, "rbac"),
        any(if layer == Layer::Network { NETWORK_RBAC_TYPE } else { RBAC_TYPE }, fields),
        origin,
    )
}

fn origin(policies: &[&AuthorizationPolicy], rule: &'static str, reason: String) -> Origin {
    Origin::new(policies.first().map_or(Source::BuiltIn, |first| Source::Policy(first.meta.clone())), &[rule], reason)
}

impl<'a> Planner<'a> {
    fn policies_with(&self, action: Action, site: &Site) -> Vec<&'a AuthorizationPolicy> {
        let mut policies = self.attached_policies(&self.mesh.store.authorization, site.service);
        policies.retain(|policy| policy.spec.action == action);
        policies
    }

    pub(in crate::plan) fn policy_filters(&self, layer: Layer, site: &Site) -> Vec<Filter> {
        let filter = |(action, word): (Action, &str)| {
            let policies = Some(self.policies_with(action, site)).filter(|policies| !policies.is_empty())?;
            let mut unmodelled = None;
            let origin = origin(&policies, "B8", format!("one filter holds all attached {word} policies"));
            let (shadowed, enforced): (Vec<_>, Vec<_>) = policies.into_iter().partition(|policy| is_dry_run(policy));
            let mut fields = json!({});
            for (field, policies) in [("rules", enforced), ("shadow_rules", shadowed)] {
                if !policies.is_empty() {
                    fields[field] = self.rules(&policies, layer, "", &mut unmodelled);
                }
            }
            Some(Filter { unmodelled, ..rbac(layer, fields, origin) })
        };
        [(Action::Audit, "AUDIT"), (Action::Deny, "DENY"), (Action::Allow, "ALLOW")]
            .into_iter()
            .filter_map(filter)
            .collect()
    }

    /// The policies share one action.
    fn rules(
        &self,
        policies: &[&AuthorizationPolicy],
        layer: Layer,
        prefix: &str,
        unmodelled: &mut Option<String>,
    ) -> Value {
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
                        drop(translated.insert(
                            format!("{prefix}ns[{}]-policy[{}]-rule[{index}]", meta.namespace, meta.name),
                            rule,
                        ))
                    }
                    Err(Untranslated::HttpOnly) => {}
                    Err(Untranslated::NotModelled { field, pointer }) => {
                        let cause = format!("the condition `{field}` of {meta} is not modelled");
                        let at = meta.locate(&format!("/spec/rules/{index}{pointer}"));
                        let help = "its rbac filter keeps its place, but runs as a stand-in that decides nothing";
                        self.findings.borrow_mut().push(Code::NotModelled.at(at, &cause).help(help));
                        *unmodelled = Some(cause);
                    }
                }
            }
        }
        rules["policies"] = translated.into();
        rules
    }

    pub(in crate::plan) fn custom_filters(&self, layer: Layer, site: &Site) -> Vec<Filter> {
        let all = self.policies_with(Action::Custom, site);
        let mut by_provider: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        all.iter().for_each(|policy| by_provider.entry(&policy.spec.provider.name).or_default().push(*policy));
        let deny = |policies: &[&AuthorizationPolicy], cause: &str| {
            let mut unmodelled = None;
            let origin = origin(policies, "B6", format!("{cause}, so what the CUSTOM policies match is denied"));
            let rules = self.rules(policies, layer, "", &mut unmodelled);
            Filter { unmodelled, ..rbac(layer, json!({"rules": rules}), origin) }
        };
        let allows_several = self.dialect().rbac_per_provider && self.is_on(Switch::MultipleCustomProviders);
        if by_provider.len() > 1 && !allows_several {
            let groups = if self.dialect().rbac_per_provider { by_provider.into_values().collect() } else { vec![all] };
            return groups.iter().map(|policies| deny(policies, "several providers are named")).collect();
        }
        let mut filters = Vec::new();
        for (name, policies) in by_provider {
            let Some(service) =
                self.mesh.config.provider(name).and_then(|provider| self.authorization_service(provider))
            else {
                filters.push(deny(&policies, &format!("the mesh config has no usable provider `{name}`")));
                continue;
            };
            if layer == Layer::Network && service.get("grpc_service").is_none() {
                continue;
            }
            let prefix = format!("istio-ext-authz-{name}-");
            let mut unmodelled = None;
            let marker = origin(&policies, "B6", "marks the requests that CUSTOM policies match".to_owned());
            let rules = self.rules(&policies, layer, &prefix, &mut unmodelled);
            filters.push(Filter {
                unmodelled,
                ..rbac(layer, json!({"shadow_rules": rules, "shadow_rules_stat_prefix": CUSTOM_PREFIX}), marker)
            });
            filters.push(ext_authz(
                layer,
                service,
                &prefix,
                origin(&policies, "B6", format!("asks the provider {name} about marked requests")),
            ));
        }
        filters
    }

    /// The fields of `ext_authz` that say whom to ask.
    fn authorization_service(&self, provider: &Value) -> Option<Value> {
        let (settings, is_grpc) = provider
            .get("envoyExtAuthzGrpc")
            .map(|s| (s, true))
            .or_else(|| Some((provider.get("envoyExtAuthzHttp")?, false)))?;
        let host = text(&settings["service"]).rsplit('/').next().filter(|host| !host.is_empty())?;
        let port = chainproof_xds::proto::port(&settings["port"])
            .or_else(|| text(&settings["port"]).parse().ok())
            .filter(|&port| port != 0)?;
        let cluster = self.cluster_for(host, Some(port), "", port);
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
