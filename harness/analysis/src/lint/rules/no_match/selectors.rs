//! Selectors that pick no pod of the input, where the inventory assumes one or asks for none.

use std::collections::HashSet;

use chainproof_mesh::Mesh;
use chainproof_mesh::inventory::Inventory;
use chainproof_resources::finding::{Code, Finding, Istioctl};
use chainproof_resources::names::CAPTURED_ANNOTATION;
use chainproof_resources::{Gateway, Kind, Labels, Meta, Sidecar, Workload};

use crate::lint::pods::{NearMiss, picked, spelt};
use crate::lint::references::Certainty;

pub(super) fn idle(mesh: &Mesh, inventory: &Inventory, certainty: Certainty) -> Vec<Finding> {
    let store = &mesh.store;
    let sidecars = store.sidecars.values().filter_map(|sidecar| idle_sidecar(mesh, inventory, sidecar));
    let gateways = store.gateways.iter().filter_map(|gateway| idle_gateway(mesh, inventory, gateway));
    let as_certain = sidecars.chain(gateways).filter(|idle| idle.certainty == certainty);
    let mut findings: Vec<_> = as_certain.map(|idle| idle.finding).collect();
    if certainty == Certainty::MayBeElsewhere {
        findings.extend(idle_policies(mesh, inventory));
    }
    findings
}

struct Idle {
    finding: Finding,
    certainty: Certainty,
}

fn idle_sidecar(mesh: &Mesh, inventory: &Inventory, sidecar: &Sidecar) -> Option<Idle> {
    let meta = &*sidecar.meta;
    let selector = sidecar.selector.clone().unwrap_or_default();
    if selector.is_empty() && meta.namespace == mesh.root_namespace {
        return None;
    }
    let pods: Vec<_> = picked(mesh, Some(&meta.namespace), &selector).collect();
    let is_ambient = |pod: &&Workload| pod.annotations.contains_key(CAPTURED_ANNOTATION);
    if pods.iter().any(is_ambient) && pods.iter().all(|pod| is_ambient(pod) || is_of_gateway(pod)) {
        let message =
            format!("{meta} reaches no proxy: its pods are in ambient mode, so it limits none of their calls");
        let finding = Code::NoMatch.at(meta.locate("/metadata/name"), message).istioctl(Istioctl::IneffectivePolicy);
        return Some(Idle {
            finding: finding.help("remove it, or give the pods a sidecar"),
            certainty: Certainty::Shown,
        });
    }
    if !pods.is_empty() || selector.is_empty() {
        return None;
    }
    let near = NearMiss::among(mesh.store.workloads.get(&meta.namespace), &selector, |_| true);
    let finding = picks_nothing(meta, "/spec/workloadSelector", &selector, "it limits no pod's calls");
    Some(missed(finding, near, inventory))
}

fn is_of_gateway(pod: &Workload) -> bool {
    pod.meta.as_ref().is_some_and(|meta| meta.kind == Kind::ApiGateway)
}

/// The gateways that come with the control plane are taken to be there.
fn idle_gateway(mesh: &Mesh, inventory: &Inventory, Gateway { meta, selector, .. }: &Gateway) -> Option<Idle> {
    let stock = ["ingressgateway", "istio-ingressgateway", "egressgateway", "istio-egressgateway"];
    let is_stock = selector.values().all(|value| stock.contains(&value.as_str())) || selector.contains_key("higress");
    if meta.kind != Kind::Gateway || meta.is_installed() || (is_stock && !inventory.is_complete) {
        return None;
    }
    if picked(mesh, None, selector).next().is_some() {
        return None;
    }
    let near = NearMiss::among(&mesh.store.all_workloads, selector, |_| true);
    Some(missed(picks_nothing(meta, "/spec/selector", selector, "nothing serves its hosts"), near, inventory))
}

fn missed(finding: Finding, near: Option<NearMiss>, inventory: &Inventory) -> Idle {
    let certainty = Certainty::shown_if(near.is_some() || inventory.is_complete);
    let finding = finding.istioctl(Istioctl::ReferencedResourceNotFound);
    Idle { finding: if let Some(near) = near { finding.help(near.help()) } else { finding }, certainty }
}

/// Those that the inventory has not ruled out already.
fn idle_policies(mesh: &Mesh, inventory: &Inventory) -> Vec<Finding> {
    let store = &mesh.store;
    let unreached: HashSet<_> = inventory.unreached.iter().map(|(meta, _)| meta.id()).collect();
    let authorization = store.authorization.values().map(|policy| (&policy.meta, &policy.attachment));
    let telemetry = store.telemetry.values().map(|policy| (&policy.meta, &policy.attachment));
    let selective = telemetry.filter(|(_, attachment)| !attachment.selector.is_empty());
    let mut findings = Vec::new();
    for (meta, attachment) in authorization.chain(selective) {
        let selector = &attachment.selector;
        let scope = Some(meta.namespace.as_str()).filter(|namespace| *namespace != mesh.root_namespace);
        let is_for_all = scope.is_none() && selector.is_empty();
        if is_for_all || !attachment.targets.is_empty() || meta.is_installed() || unreached.contains(&meta.id()) {
            continue;
        }
        if picked(mesh, scope, selector).next().is_none() {
            let is_telemetry = meta.kind == Kind::Telemetry;
            let known =
                if is_telemetry { Istioctl::ReferencedResourceNotFound } else { Istioctl::NoMatchingWorkloadsFound };
            let pointer = if selector.is_empty() { "/metadata/name" } else { "/spec/selector" };
            findings.push(picks_nothing(meta, pointer, selector, "it holds for no request").istioctl(known));
        }
    }
    findings
}

fn picks_nothing(meta: &Meta, pointer: &str, selector: &Labels, effect: &str) -> Finding {
    let wanted =
        if selector.is_empty() { format!("in {}", meta.namespace) } else { format!("with {}", spelt(selector)) };
    let message = format!("{meta} finds no pod {wanted} in the input, so {effect} (S2)");
    Code::NoMatch.at(meta.locate(pointer), message).help("correct that, or pass the workload's file too")
}

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Nothing, OnlyIfPedantic, Warning};
    use crate::lint::testing::{BANK, check_among_pods, gateway, http_server, sidecar, with_waypoint};

    #[test]
    fn a_selector_needs_a_pod() {
        let public = gateway("public", &http_server("'*'"));
        for (yaml, expected) in [
            (sidecar("a", "app: cart"), Nothing),
            (sidecar("a", "app: kart"), Warning("write `app: cart`, as Deployment shop/cart has it [IST0101]")),
            (sidecar("a", "app: mail"), OnlyIfPedantic("no pod with app=mail")),
            (sidecar("pay/a", "app: till"), Warning("[IST0167]")),
            (sidecar("pay/a", ""), Warning("in ambient mode")),
            (sidecar("istio-system/a", ""), Nothing),
            (public.clone(), Nothing),
            (public.replace("ingressgateway", "inner"), OnlyIfPedantic("nothing serves its hosts")),
            (resource("AuthorizationPolicy", "closed", ""), Nothing),
            (resource("AuthorizationPolicy", "far/closed", ""), OnlyIfPedantic("[IST0127]")),
        ] {
            check_among_pods(Code::NoMatch, &yaml, expected);
        }
    }

    #[test]
    fn a_target_needs_a_waypoint_that_takes_it() {
        for (serves, expected) in [("'all'", Nothing), ("'workload'", Warning("pay/gate does not take the Service"))] {
            let bank = with_waypoint("pay", "").replace("'service'", serves);
            check_among_pods(Code::NoMatch, &(bank + &resource("AuthorizationPolicy", "pay/closed", BANK)), expected);
        }
    }

    #[test]
    fn the_pods_of_a_gateway_that_is_deployed_by_hand_need_its_label() {
        let listeners = "listeners: [{name: http, port: 80, protocol: HTTP}]";
        let target = "targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: edge}]";
        for (addresses, expected) in [("", Nothing), ("{type: Hostname, value: web}", Warning("lack the label"))] {
            let spec = format!("gatewayClassName: istio, addresses: [{addresses}], {listeners}");
            let yaml = resource("Gateway", "edge", &spec) + &resource("AuthorizationPolicy", "closed", target);
            check_among_pods(Code::NoMatch, &yaml, expected);
        }
    }
}
