//! Takes one resource through admission, reads it, and puts it in the store.

use std::sync::Arc;

use chainproof_resources::admission::Admission;
use chainproof_resources::dialect::Switch;
use chainproof_resources::{
    AuthorizationPolicy, BackendTlsPolicy, DestinationRule, Endpoint, EndpointSlice, Gateway, Kind, Meta, Plugin,
    Policy, ProxyVariables, Reader, Service, Sidecar, VirtualService, Workload,
};
use chainproof_source::error::Result;
use chainproof_xds::proto::items;

use super::history::History;
use super::routes::Unresolved;
use super::sight::Sight;
use super::{findings, installed_filters};
use crate::{Mesh, higress, ingress};

pub struct Applier<'a> {
    mesh: &'a mut Mesh,
    /// Filters whose `@type` counts as known.
    stand_ins: &'a [String],
    sight: Sight,
    pub unresolved: Unresolved,
    /// They wait for injection.
    pub pods: Vec<Workload>,
}

/// A resource that the control plane ignores still counts as accepted: it replaces the version before it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Accepted,
    Refused,
}

impl Verdict {
    fn of(admission: &Admission) -> Self {
        if admission.is_refused() { Self::Refused } else { Self::Accepted }
    }
}

impl<'a> Applier<'a> {
    pub fn new(mesh: &'a mut Mesh, stand_ins: &'a [String], sight: Sight) -> Self {
        Self { mesh, stand_ins, sight, unresolved: Unresolved::default(), pods: Vec::new() }
    }

    /// Gives the version that ends up in force. A refused update leaves the one before it in force.
    pub fn apply<'h>(&mut self, history: &'h History) -> Result<Option<&'h Arc<Meta>>> {
        let versions = history.versions();
        for (position, meta) in versions.iter().enumerate().rev() {
            self.mesh.resources.push(meta.clone());
            let is_read = self.sight.includes(meta, self.mesh);
            let verdict = if is_read { self.apply_version(meta)? } else { self.admit_unread(meta) };
            if verdict == Verdict::Accepted {
                self.mesh.hidden.extend_from_slice(&versions[..position]);
                return Ok(is_read.then_some(meta));
            }
        }
        Ok(None)
    }

    /// The cluster still judges a resource that the control plane will not read.
    fn admit_unread(&mut self, meta: &Arc<Meta>) -> Verdict {
        Verdict::of(&Admission::begin(meta, &self.mesh.control_plane, &mut self.mesh.findings))
    }

    fn apply_version(&mut self, meta: &Arc<Meta>) -> Result<Verdict> {
        match meta.kind.reader() {
            Reader::EnvoyFilter => return Ok(self.apply_envoy_filter(meta)),
            Reader::Plugin => return Ok(self.apply_plugin(meta)),
            _ => {}
        }
        if Admission::begin(meta, &self.mesh.control_plane, &mut self.mesh.findings).is_refused() {
            return Ok(Verdict::Refused);
        }
        let dialect = self.mesh.control_plane.dialect;
        match meta.kind.missing_crd(dialect) {
            Some(crd) => self.mesh.findings.push(findings::missing_crd(meta, dialect, crd)),
            None => self.read(meta)?,
        }
        Ok(Verdict::Accepted)
    }

    /// Reads a resource that its schema has accepted.
    fn read(&mut self, meta: &Arc<Meta>) -> Result<()> {
        let dialect = self.mesh.control_plane.dialect;
        let store = &mut self.mesh.store;
        let namespace = meta.namespace.clone();
        match meta.kind.reader() {
            Reader::AuthorizationPolicy => {
                store.authorization.add(namespace, AuthorizationPolicy::read_rules(meta, dialect)?.into());
            }
            Reader::RequestAuthentication => store.authentication.add(namespace, Policy::read(meta)?.into()),
            Reader::PeerAuthentication => store.peer_authentication.add(namespace, Policy::read(meta)?.into()),
            Reader::Telemetry => store.telemetry.add(namespace, Policy::read(meta)?.into()),
            Reader::Sidecar => store.sidecars.add(namespace, Sidecar::read(meta)?.into()),
            Reader::Service => store.services.extend(Service::read(meta)?.into_iter().map(Arc::new)),
            Reader::WorkloadEntry => store.workload_entries.add(namespace, Endpoint::read(meta)?),
            Reader::EndpointSlice => {
                if let Some(slice) = EndpointSlice::read(meta) {
                    store.slices.add([namespace, slice.service.clone()], slice);
                }
            }
            Reader::WorkloadGroup => _ = store.namespaces_with_groups.insert(namespace),
            Reader::DestinationRule => store.destination_rules.push(DestinationRule::read(meta)?.into()),
            Reader::BackendTls
                if !dialect.clusters.stable_backend_tls && !self.mesh.control_plane.is_on(Switch::AlphaGatewayApi) =>
            {
                self.mesh.findings.push(findings::alpha_kind(meta, dialect));
            }
            Reader::BackendTls => self.unresolved.backend_tls.push(BackendTlsPolicy::read(meta)?),
            Reader::Gateway => store.add_gateway(Gateway::read(meta)?),
            Reader::ProxyConfig => store.proxy_variables.add(namespace, ProxyVariables::read(meta)?),
            Reader::Workload => self.pods.extend(Workload::read(meta)),
            Reader::VirtualService => self.unresolved.routes.push(VirtualService::read(meta)?),
            Reader::GatewayApi => self.unresolved.gateway_api.add(meta)?,
            Reader::Ingress => {
                if dialect.ingress_controller && self.mesh.install.higress.serves(meta) {
                    if ingress::Annotations::of(meta).either().has("auth-type") {
                        store.filter_names.insert("basic-auth".to_owned());
                    }
                    self.unresolved.ingresses.push(ingress::Ingress::read(meta)?);
                }
            }
            // These are read as they are admitted, or as the install is worked out.
            Reader::EnvoyFilter | Reader::Plugin | Reader::HigressController | Reader::Setting => {}
        }
        Ok(())
    }

    /// Even one that is refused is kept among the user's, so that its patches can be explained.
    fn apply_envoy_filter(&mut self, meta: &Arc<Meta>) -> Verdict {
        let Mesh { control_plane, findings, store, .. } = &mut *self.mesh;
        let mut admission = Admission::begin(meta, control_plane, findings);
        let filter = if meta.is_installed() {
            installed_filters::admit(&mut admission, self.stand_ins)
        } else {
            let filter = Arc::new(admission.envoy_filter(self.stand_ins));
            store.user_envoy_filters.push(filter.clone());
            filter
        };
        for patch in items(&meta.manifest.spec()["configPatches"]) {
            store.filter_names.extend(patch["patch"]["value"]["name"].as_str().map(str::to_owned));
        }
        if filter.refusal.is_none() {
            store.envoy_filters.add(meta.namespace.clone(), filter);
        }
        Verdict::of(&admission)
    }

    fn apply_plugin(&mut self, meta: &Arc<Meta>) -> Verdict {
        let Mesh { control_plane, findings, store, root_namespace, install, .. } = &mut *self.mesh;
        let dialect = control_plane.dialect;
        let mut admission = Admission::begin(meta, control_plane, findings);
        store.filter_names.insert(Plugin::filter_name_of(meta, dialect));
        if let Some(crd) = meta.kind.missing_crd(dialect) {
            admission.findings.push(findings::missing_crd(meta, dialect, crd));
            return Verdict::Accepted;
        }
        let needs_translation = meta.kind == Kind::WasmPlugin && dialect.traffic_extensions;
        if needs_translation && !control_plane.is_on(Switch::KubernetesSource) {
            admission.findings.push(findings::untranslated_plugin(meta, dialect));
            return Verdict::Accepted;
        }
        let mut plugin = admission.plugin();
        if meta.kind == Kind::HigressPlugin {
            plugin = plugin
                .and_then(|plugin| higress::convert_plugin(plugin, &install.higress, root_namespace, &mut admission));
        }
        if let Some(plugin) = plugin
            && !admission.is_refused()
        {
            let plugin = Arc::new(plugin);
            store.plugins.add(meta.namespace.clone(), plugin.clone());
            store.user_plugins.push(plugin);
        }
        Verdict::of(&admission)
    }
}
