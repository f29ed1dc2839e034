//! A filter or an authorization provider calls a cluster that the proxy does not have (CL1, CL6).
//!
//! Envoy accepts the config, and each call fails. That refuses every request, or silently checks none.

use std::collections::HashSet;

use chainproof_mesh::inventory::Inventory;
use chainproof_mesh::{Clustered, Mesh, Proxy, Role, attachment};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Action, ApplyTo, AuthorizationPolicy, AuthorizationService, Context, Patch};
use chainproof_xds::proto::{items, text};
use serde_json::Value;

use crate::lint::references::{Certainty, Lack, References, Upstream};
use crate::lint::rule::{Planned, Rule, users_patches};

/// Those of the bootstrap, and those that the control plane adds whatever the services are.
const FIXED_CLUSTERS: [&str; 11] = [
    "agent",
    "prometheus_stats",
    "sds-grpc",
    "xds-grpc",
    "zipkin",
    "datadog_agent",
    "envoy_accesslog_service",
    "envoy_metrics_service",
    "BlackHoleCluster",
    "PassthroughCluster",
    "InboundPassthroughCluster",
];

pub(super) struct NoCluster;

impl Rule for NoCluster {
    fn check_plan(&self, planned: &Planned) -> Vec<Finding> {
        let Planned { references, proxy, plan, .. } = planned;
        let attached = plan.outcomes.iter().map(|outcome| &*outcome.patch);
        let added: Vec<_> = attached.filter(|patch| is_for(patch, proxy)).filter_map(added_cluster).collect();
        let clustered = Clustered::on(planned.mesh, proxy);
        let mut findings = Vec::new();
        for patch in planned.applied_patches().map(|outcome| &*outcome.patch) {
            for call in calls(patch).into_iter().filter(|call| !added.contains(&call.cluster)) {
                let lack = match Upstream::in_cluster_name(call.cluster) {
                    Some(to) => references
                        .lack(to, &patch.owner)
                        .or_else(|| references.hidden_from(proxy, to, &patch.owner))
                        .or_else(|| references.unrouted(clustered.as_ref(), to.host)),
                    None if plan.config.clusters.iter().any(|cluster| cluster["name"] == call.cluster) => None,
                    None => lack_of_own_cluster(planned.mesh, references, call.cluster, !added.is_empty()),
                };
                let shown = lack.filter(|lack| lack.certainty == Certainty::Shown);
                findings.extend(shown.map(|lack| call.finding(patch, lack)));
            }
        }
        findings
    }

    fn check_pedantically(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        let references = References::new(mesh);
        let added: HashSet<_> = users_patches(mesh).filter_map(added_cluster).collect();
        let mut findings = Vec::new();
        for patch in users_patches(mesh) {
            for call in calls(patch).into_iter().filter(|call| !added.contains(call.cluster)) {
                let lack = match Upstream::in_cluster_name(call.cluster) {
                    Some(to) => references.lack(to, &patch.owner),
                    None => lack_of_own_cluster(mesh, &references, call.cluster, !added.is_empty()),
                };
                let doubtful = lack.filter(|lack| lack.certainty == Certainty::MayBeElsewhere);
                findings.extend(doubtful.map(|lack| call.finding(patch, lack)));
            }
        }
        findings
    }

    /// A provider whose Service is missing is `unknown-provider`.
    fn check_inventory(&self, mesh: &Mesh, inventory: &Inventory) -> Vec<Finding> {
        let is_custom = |policy: &AuthorizationPolicy| policy.spec.action == Action::Custom;
        if !mesh.store.authorization.values().any(|policy| is_custom(policy)) {
            return Vec::new();
        }
        let references = References::new(mesh);
        let mut findings = Vec::new();
        for proxy in inventory.members.iter().map(|member| &member.proxy).filter(|it| it.role != Role::SidecarOutbound)
        {
            let attached = attachment::policies(mesh, proxy, &mesh.store.authorization, None);
            for policy in attached.into_iter().filter(|policy| is_custom(policy)) {
                let Ok(service) = mesh.authorization_service(&policy.spec.provider) else { continue };
                let to = Upstream { host: service.host, port: Some(service.port), subset: "" };
                let lack =
                    references.lack(to, &policy.meta).or_else(|| references.hidden_from(proxy, to, &policy.meta));
                findings.extend(lack.map(|lack| unreachable_provider(policy, &service, lack)));
            }
        }
        findings
    }
}

fn unreachable_provider(policy: &AuthorizationPolicy, service: &AuthorizationService, lack: Lack) -> Finding {
    let attempt = format!("{} asks {} at {}:{}", policy.meta, policy.spec.provider, service.host, service.port);
    let effect = if service.settings.fail_open { "requests pass unchecked" } else { "all that it matches is denied" };
    lack.finding(Code::NoCluster, policy.meta.locate("/spec/provider/name"), &attempt, effect)
}

/// Both sides of a sidecar share its clusters, though a plan may cover only one.
fn is_for(patch: &Patch, proxy: &Proxy) -> bool {
    match patch.matches.context {
        Context::SidecarInbound | Context::SidecarOutbound => proxy.role.is_sidecar(),
        Context::Gateway => proxy.role == Role::Gateway,
        _ => true,
    }
}

fn added_cluster(patch: &Patch) -> Option<&str> {
    patch.value["name"].as_str().filter(|_| patch.apply_to == ApplyTo::Cluster)
}

/// For a name that is not a service's cluster, so that only a patch can give it.
fn lack_of_own_cluster(mesh: &Mesh, references: &References, name: &str, has_others: bool) -> Option<Lack> {
    if FIXED_CLUSTERS.contains(&name) || name.starts_with("inbound") || name.starts_with("outbound_") {
        return None;
    }
    let host = references.services.named(name).map(|service| service.qualified_host(name));
    let meant = mesh.store.services_by_host.get(host.as_deref().unwrap_or(name)).first();
    let help = match meant.and_then(|service| Some((service.stream_ports().next()?.number, &service.host))) {
        Some((port, host)) => format!("a service's cluster has a name such as outbound|{port}||{host}"),
        None => "add it with a CLUSTER patch for the same proxies, or pass the file that does".to_owned(),
    };
    let cause = "no patch gives the proxy a cluster of that name".to_owned();
    Some(Lack { certainty: Certainty::shown_if(has_others || meant.is_some()), cause, help })
}

struct Call<'a> {
    cluster: &'a str,
    /// What happens when it fails.
    effect: &'static str,
}

impl Call<'_> {
    fn finding(&self, patch: &Patch, lack: Lack) -> Finding {
        let attempt = format!("{patch} calls the cluster {}", self.cluster);
        lack.finding(Code::NoCluster, patch.locate("/patch/value"), &attempt, self.effect)
    }
}

fn calls(patch: &Patch) -> Vec<Call<'_>> {
    let mut calls = Vec::new();
    let is_route = matches!(patch.apply_to, ApplyTo::RouteConfiguration | ApplyTo::VirtualHost | ApplyTo::HttpRoute);
    collect(&patch.value, if is_route { "those requests get 503" } else { "each call fails" }, &mut calls);
    calls.retain(|call| !call.cluster.is_empty());
    calls
}

fn collect<'a>(value: &'a Value, effect: &'static str, calls: &mut Vec<Call<'a>>) {
    let effect = value.get("@type").map_or(effect, |_| effect_in(value));
    let named = [&value["cluster"], &value["collector_cluster"], &value["envoy_grpc"]["cluster_name"]];
    let weighted = items(&value["weighted_clusters"]["clusters"]).iter().map(|share| &share["name"]);
    calls.extend(named.into_iter().chain(weighted).map(|name| Call { cluster: text(name), effect }));
    let fields = value.as_object().into_iter().flatten().filter(|(key, _)| !key.ends_with("metadata"));
    // A struct's fields are a plugin's own, whatever their names.
    if !text(&value["@type"]).ends_with("google.protobuf.Struct") {
        for inner in fields.map(|(_, field)| field).chain(items(value)) {
            collect(inner, effect, calls);
        }
    }
}

/// What a failed call does to a request, in the filter that has this config.
fn effect_in(config: &Value) -> &'static str {
    let type_url = config.get("type_url").map_or(text(&config["@type"]), text);
    let settings = if config.get("type_url").is_some() { &config["value"] } else { config };
    match type_url.rsplit('.').next().unwrap_or_default() {
        "ExtAuthz" | "ExternalProcessor" if settings["failure_mode_allow"] == true => "requests pass unchecked",
        "ExtAuthz" if settings.get("status_on_error").is_none() && type_url.contains(".http.") => "requests get 403",
        "ExtAuthz" => "requests are refused",
        "ExternalProcessor" => "requests get 500",
        "RateLimit" if settings["failure_mode_deny"] == true => "requests are refused",
        "RateLimit" => "nothing is limited",
        "JwtAuthentication" => "requests with a token get 401",
        "TcpProxy" => "connections are closed",
        _ => "each call fails",
    }
}

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::{mesh_settings, resource};

    use super::*;
    use crate::lint::testing::Expected::{Nothing, OnlyIfPedantic, Warning};
    use crate::lint::testing::{cart, check};

    fn asking(cluster: &str, settings: &str) -> String {
        let config = format!(
            "{{'@type': type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz, \
             grpc_service: {{envoy_grpc: {{cluster_name: '{cluster}'}}}}, {settings}}}"
        );
        let patch = format!("patch: {{operation: INSERT_FIRST, value: {{name: ask, typed_config: {config}}}}}");
        let on_inbound = "applyTo: HTTP_FILTER, match: {context: SIDECAR_INBOUND}";
        resource("EnvoyFilter", "ask", &format!("configPatches: [{{{on_inbound}, {patch}}}]"))
    }

    fn only_istio_system() -> String {
        resource("Sidecar", "default", "egress: [{hosts: [istio-system/*]}]")
    }

    #[test]
    fn a_filter_needs_the_cluster_that_it_calls() {
        let adding = |name| {
            let patch = format!("patch: {{operation: ADD, value: {{name: {name}}}}}");
            let outbound = "applyTo: CLUSTER, match: {context: SIDECAR_OUTBOUND}";
            resource("EnvoyFilter", "add", &format!("configPatches: [{{{outbound}, {patch}}}]"))
        };
        let right = "outbound|80||cart.shop.svc.cluster.local";
        let wrong = "outbound|8080||cart.shop.svc.cluster.local";
        for (yaml, expected) in [
            (asking(right, ""), Nothing),
            (asking(wrong, ""), Warning("no port 8080, so requests get 403")),
            (asking(wrong, "failure_mode_allow: true"), Warning("so requests pass unchecked")),
            (asking(right, "") + &only_istio_system(), Warning("list it in the `egress`")),
            (asking("outbound|80||opa.far.svc.cluster.local", ""), OnlyIfPedantic("no Service far/opa")),
            (asking("cart", ""), Warning("such as outbound|80||cart.shop.svc.cluster.local")),
            (asking("opa", ""), OnlyIfPedantic("no patch gives")),
            (asking("opa", "") + &adding("opa"), Nothing),
            (asking("opa", "") + &adding("oppa"), Warning("no patch gives")),
            (asking("xds-grpc", ""), Nothing),
        ] {
            check(Code::NoCluster, &(cart() + &yaml), expected);
        }
    }

    #[test]
    fn so_does_a_provider() {
        let provider = |port: u16| {
            let service = format!("{{service: cart.shop.svc.cluster.local, port: {port}}}");
            mesh_settings(&format!("extensionProviders: [{{name: door, envoyExtAuthzHttp: {service}}}]"))
        };
        let policy = resource("AuthorizationPolicy", "ask", "action: CUSTOM, provider: {name: door}, rules: [{}]");
        for (yaml, expected) in [
            (provider(80), Nothing),
            (provider(8080), Warning("no port 8080, so all that it matches is denied")),
            (provider(80) + &only_istio_system(), Warning("hidden from a proxy in shop")),
        ] {
            check(Code::NoCluster, &(cart() + &policy + &yaml), expected);
        }
    }
}
