//! Which pods need their admission compared. Most edits can bear on none, and then no network is built.

use std::collections::BTreeSet;
use std::sync::Arc;

use chainproof_mesh::{Mesh, Proxy};
use chainproof_network::{Dataplane, Network, Pod};
use chainproof_resources::names::{CAPTURED_ANNOTATION, DATAPLANE_MODE_LABEL};
use chainproof_resources::{Kind, Labels, Meta, selects, written_labels};
use chainproof_xds::proto::{find_within, text};
use itertools::Itertools;

use super::admission::{self, Admission};
use super::causes::Causes;
use super::edited::Edited;
use super::edits::{Edit, Edits};
use super::old_and_new::OldAndNew;
use super::pods::{PodPair, pair_pods};
use super::sides::Sides;

/// Only Envoy acts on these.
const OF_ENVOY_ALONE: [Kind; 7] = [
    Kind::EnvoyFilter,
    Kind::WasmPlugin,
    Kind::VirtualService,
    Kind::DestinationRule,
    Kind::HttpRoute,
    Kind::RequestAuthentication,
    Kind::Telemetry,
];

impl<'a> Sides<'a> {
    pub fn networks(&self) -> OldAndNew<Network<'a>> {
        let Self { old, new, .. } = *self;
        rayon::join(|| Network::of(old.mesh, old.hints), || Network::of(new.mesh, new.hints)).into()
    }

    pub(super) fn admissions(&self, edits: &Edits, causes: &Causes) -> Vec<Admission> {
        let meshes = self.meshes();
        let can_matter = self.control_planes_differ() || edits.all.iter().any(can_change_ztunnel);
        let has_ambient = || meshes.each().flat_map(|mesh| &mesh.resources).any(|meta| is_ambient(meta));
        if !(edits.all.iter().any(changes_account) || (can_matter && has_ambient())) {
            return Vec::new();
        }
        let networks = self.networks();
        let mut pods = pair_pods(networks.as_ref());
        pods.extend(unseen_pods(meshes, &pods, edits));
        let hints = self.new.hints;
        match &hints.labels {
            Some(labels) => pods.retain(|pod| {
                hints.namespace.as_ref().is_none_or(|only| *only == pod.new.namespace)
                    && selects(&written_labels(labels), &pod.new.labels)
            }),
            None if hints.role.is_some() => pods.clear(),
            None => {}
        }
        admission::of_pods(networks.as_ref(), &pods, &Edited::of(edits, causes))
    }
}

fn can_change_ztunnel(edit: &Edit) -> bool {
    let (Some(old), Some(new), true) = (&edit.old, &edit.new, edit.latest.kind.is_workload()) else {
        return !OF_ENVOY_ALONE.contains(&edit.latest.kind);
    };
    let versions = OldAndNew { old, new };
    // Of a workload's template, only the metadata and the use of the host's network count. A Pod has no template.
    let templates = versions.map(|meta| &meta.manifest.spec()["template"]);
    templates.new.is_null() || templates.map(|pod| (&pod["metadata"], &pod["spec"]["hostNetwork"])).differ()
}

/// Also for a workload that goes, since it may come back under another name.
fn changes_account(edit: &Edit) -> bool {
    let account = |meta: &Arc<Meta>| {
        let named = |pod: &serde_json::Value| {
            Some(text(pod.get("serviceAccountName").or(pod.get("serviceAccount"))?).to_owned())
        };
        find_within(meta.manifest.spec(), &named)
    };
    edit.latest.kind.is_workload()
        && edit.old.is_some()
        && edit.old.as_ref().map(account) != edit.new.as_ref().map(account)
}

fn is_ambient(meta: &Meta) -> bool {
    let spec = meta.manifest.spec();
    let templates = [&spec["template"], &spec["jobTemplate"]["spec"]["template"]];
    meta.manifest.labels.get(DATAPLANE_MODE_LABEL).is_some_and(|mode| mode == "ambient")
        || meta.manifest.annotations.contains_key(CAPTURED_ANNOTATION)
        || templates.iter().any(|pod| pod["metadata"]["labels"][DATAPLANE_MODE_LABEL] == "ambient")
}

/// An ambient namespace whose workloads the input lacks is taken to have a pod for each edited policy's selector.
fn unseen_pods(meshes: OldAndNew<&Mesh>, known: &[PodPair], edits: &Edits) -> Vec<PodPair> {
    let ambient = meshes.map(|mesh| {
        let namespaces = mesh.resources.iter().filter(|meta| meta.kind == Kind::Namespace && is_ambient(meta));
        BTreeSet::from_iter(namespaces.map(|meta| meta.name.as_str()))
    });
    let mut pods = Vec::new();
    for &namespace in ambient.old.union(&ambient.new).filter(|name| !meshes.new.shows_workloads_of(name)) {
        let edited = edits.all.iter().flat_map(|edit| edit.old.iter().chain(&edit.new));
        let near = edited.filter(|meta| meta.namespace == namespace || meta.namespace == meshes.new.root_namespace);
        let policies = near.filter(|meta| matches!(meta.kind, Kind::AuthorizationPolicy | Kind::PeerAuthentication));
        let is_known = |labels: &Labels| {
            known.iter().any(|pod| pod.new.namespace == namespace && selects(labels, &pod.new.labels))
        };
        let selectors = policies.map(|meta| selector_of(meta)).chain([Labels::new()]).unique();
        for labels in selectors.filter(|labels| !is_known(labels)) {
            pods.push(
                ambient.as_ref().map(|names| Arc::new(unseen_pod(namespace, &labels, names.contains(namespace)))),
            );
        }
    }
    pods
}

fn selector_of(policy: &Meta) -> Labels {
    let written = policy.manifest.spec()["selector"]["matchLabels"].as_object().into_iter().flatten();
    written.map(|(key, value)| (key.clone(), text(value).to_owned())).collect()
}

fn unseen_pod(namespace: &str, labels: &Labels, is_ambient: bool) -> Pod {
    let selector = labels.iter().map(|(key, value)| format!("{key}={value}")).join(",");
    Pod {
        id: if labels.is_empty() {
            format!("pods in {namespace}")
        } else {
            format!("pods in {namespace} with {selector}")
        },
        namespace: namespace.to_owned(),
        labels: labels.clone(),
        annotations: Labels::new(),
        service_account: "default".to_owned(),
        address: Proxy::SOME_ADDRESS,
        is_running: false,
        dataplane: if is_ambient { Dataplane::Ambient } else { Dataplane::None },
        resource: None,
        network_policies: Vec::new(),
    }
}
