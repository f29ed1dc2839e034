//! Applies the input to an empty cluster, as kubectl and the control plane would.

mod apply;
mod chart_telemetry;
mod endpoints;
mod findings;
mod history;
mod install;
mod installation;
mod installed_filters;
mod operator_gateways;
mod options;
mod pods;
mod routes;
mod services;
mod sight;
mod waypoints;

use std::collections::HashSet;
use std::sync::Arc;

use apply::Applier;
use chainproof_resources::dialect::Dialect;
use chainproof_resources::{Inputs, Kind, Manifest, Meta, closed};
use chainproof_source::error::Result;
use history::History;
use install::Install;
pub(crate) use install::overlay;
pub use options::LoadOptions;
use sight::Sight;

use crate::store::Store;
use crate::{Mesh, Registry, Topics, Waypoints, gateway_api, higress};

impl Mesh {
    pub fn load(inputs: &Inputs, options: &LoadOptions) -> Result<Self> {
        let dialect = options.control_plane.dialect;
        let mut mesh = Self::without_resources(inputs, options)?;

        let secrets = dialect.ingress_controller.then(|| higress::Secrets::among(&inputs.manifests, &mesh));
        let mut histories = History::of_each(&inputs.manifests, secrets.as_ref(), &mut mesh);
        if let Some(secrets) = &secrets {
            let installed = mesh.install_higress(inputs, secrets, &histories)?;
            histories.extend(installed);
        } else {
            let installed = mesh.install_gateways(inputs, &histories)?;
            histories.extend(installed);
        }
        histories.sort_by(|a, b| a.seniority().cmp(&b.seniority()));

        let sight = Sight::new(&mesh, &histories);
        let mut applier = Applier::new(&mut mesh, &options.stand_ins, sight);
        let mut in_force = Vec::new();
        for history in &histories {
            in_force.extend(applier.apply(history)?);
        }
        let Applier { unresolved, pods, .. } = applier;
        mesh.findings.extend(closed::unmodelled_release(&inputs.manifests, dialect));

        // From here on, one resource may refer to another.
        pods::create(&mut mesh, pods, &in_force);
        let deployed = gateway_api::deployed_services(&mesh, &unresolved.gateway_api)?;
        mesh.store.services.extend(deployed.into_iter().map(Arc::new));
        services::index(&mut mesh);
        mesh.waypoints = Waypoints::new(&mesh);
        routes::resolve(&mut mesh, unresolved);
        mesh.report_left_out(inputs, &in_force);
        mesh.registry = Registry::new(&mesh.store, &mesh.config, &mesh.root_namespace);
        mesh.topics = Topics::of(&mesh);
        Ok(mesh)
    }

    /// The control plane as the input and the options set it up. The options win.
    fn without_resources(inputs: &Inputs, options: &LoadOptions) -> Result<Self> {
        let dialect = options.control_plane.dialect;
        let mut findings = Vec::new();
        let mut install = installation::find(&inputs.manifests, dialect, &mut findings)?;
        let Install { mut config, mut switches, findings: unread } =
            Install::find(&inputs.manifests, dialect, &install)?;
        findings.extend(unread);
        if dialect.ingress_controller {
            higress::Setup {
                install: &mut install,
                config: &mut config,
                switches: &mut switches,
                findings: &mut findings,
            }
            .read(&inputs.manifests);
        }
        let mut control_plane = options.control_plane.clone();
        control_plane.switches = switches.into_iter().chain(control_plane.switches).collect();
        let stated_root = options.root_namespace.as_deref().or(config.root_namespace.as_deref());
        let root_namespace = stated_root.filter(|name| !name.is_empty()).unwrap_or(dialect.root_namespace).to_owned();
        let default_namespace = match &options.namespace {
            Some(namespace) => namespace.clone(),
            None => guess_namespace(inputs, dialect, &root_namespace).to_owned(),
        };
        Ok(Self {
            control_plane,
            root_namespace,
            default_namespace,
            is_namespace_guessed: options.namespace.is_none(),
            config,
            install,
            store: Store::default(),
            registry: Registry::default(),
            waypoints: Waypoints::default(),
            topics: Topics::default(),
            resources: Vec::new(),
            hidden: Vec::new(),
            kustomizations: inputs.kustomizations.clone(),
            network_policies: inputs.network_policies.clone(),
            findings,
        })
    }

    /// What Higress's chart and controller add. An EnvoyFilter of the input takes the place of theirs of that name.
    fn install_higress(
        &mut self,
        inputs: &Inputs,
        secrets: &higress::Secrets,
        histories: &[History],
    ) -> Result<Vec<History>> {
        let mut current: Vec<&Meta> = histories.iter().map(History::latest).collect();
        current.sort_by_key(|&meta| (&meta.name, &meta.namespace));
        let settings = higress::GivenSettings::among(&inputs.manifests, &mut self.findings);
        self.install.trace_collector = higress::TraceCollector::of(&settings);
        let installer = higress::Installer {
            root_namespace: &self.root_namespace,
            controller: &self.install.higress,
            given: &settings,
            secrets,
        };
        let mut installed = installer.manifests(&current, &mut self.findings)?;
        let is_replaced = |name: &str| {
            let mut filters = current.iter().filter(|meta| meta.kind == Kind::EnvoyFilter);
            filters.any(|meta| meta.name == name && meta.namespace == self.root_namespace)
        };
        installed.retain(|manifest| manifest.kind != Kind::EnvoyFilter || !is_replaced(&manifest.name));
        Ok(installed.into_iter().map(|manifest| History::new(self.meta_of(manifest))).collect())
    }

    /// What an IstioOperator's gateways are rendered as, unless the input has that too.
    fn install_gateways(&mut self, inputs: &Inputs, histories: &[History]) -> Result<Vec<History>> {
        let installed = operator_gateways::manifests(self, &inputs.manifests)?;
        if installed.is_empty() {
            return Ok(Vec::new());
        }
        let mut present: HashSet<_> = histories.iter().map(|history| history.latest().id()).collect();
        let newest_first = installed.into_iter().rev().map(|manifest| self.meta_of(manifest));
        Ok(newest_first.filter(|meta| present.insert(meta.id())).map(History::new).collect())
    }

    fn meta_of(&self, manifest: Arc<Manifest>) -> Meta {
        Meta::new(manifest, &self.default_namespace, &self.install.cluster_domain)
    }

    /// Closed reading. It comes last, when every reader has taken what it understands.
    fn report_left_out(&mut self, inputs: &Inputs, in_force: &[&Arc<Meta>]) {
        for meta in in_force {
            self.findings.extend(closed::left_out_of(meta));
        }
        self.findings.extend(inputs.unread.iter().cloned());
        for document in &inputs.unplanned {
            self.findings.extend(closed::unplanned(document, self.control_plane.dialect));
        }
        self.findings.iter_mut().for_each(closed::excuse_variable);
    }
}

/// For resources that name none: the first by name that a filter's resource has, and the root namespace last.
fn guess_namespace<'a>(inputs: &'a Inputs, dialect: &Dialect, root_namespace: &'a str) -> &'a str {
    let filters = inputs.manifests.iter().filter(|manifest| manifest.kind.adds_filters());
    let stated = filters.filter_map(|manifest| manifest.namespace.as_deref());
    let usual = if dialect.bundled_gateway { root_namespace } else { "default" };
    stated.min_by_key(|&namespace| (namespace == root_namespace, namespace)).unwrap_or(usual)
}
