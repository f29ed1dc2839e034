//! What a control plane holds once the input is applied.

use std::collections::HashMap;
use std::sync::Arc;

use chainproof_resources::MeshConfig;
use chainproof_resources::admission::{Admission, Refusal};
use chainproof_resources::dialect::{ControlPlane, Switch};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{
    AuthorizationPolicy, Created, DestinationRule, Gateway, Inputs, Kind, LoadOptions, Manifest, Meta, Plugin, Policy,
    Service, Sidecar, VirtualService, Workload, closed, plugin_names, release,
};
use chainproof_source::error::Result;

use crate::install::Install;
use crate::store::Store;
use crate::{Registry, admitted, higress, ingress, routing};

pub struct Mesh {
    pub control_plane: ControlPlane,
    pub root_namespace: String,
    pub default_namespace: String,
    /// Whether nobody said which namespace that is.
    pub is_namespace_guessed: bool,
    pub config: MeshConfig,
    pub store: Store,
    pub registry: Registry,
    /// Every resource in force, and those refused.
    pub resources: Vec<Arc<Meta>>,
    /// The earlier versions of those, which a later one replaces.
    pub hidden: Vec<Arc<Meta>>,
    /// The input's, which are not applied.
    pub kustomizations: Vec<Arc<chainproof_source::Document>>,
    /// What applying the input would have said.
    pub findings: Vec<Finding>,
    /// The TLS settings that are left out with no finding, which only an edit makes worth a word.
    pub unplanned_tls: Vec<Finding>,
}

impl Mesh {
    pub fn load(inputs: &Inputs, options: &LoadOptions) -> Result<Self> {
        let dialect = options.control_plane.dialect;
        let Install { config, switches, findings } = Install::find(&inputs.manifests, dialect)?;
        let mut control_plane = options.control_plane.clone();
        control_plane.switches = switches.into_iter().chain(control_plane.switches).collect();
        let root_namespace = options.root_namespace.as_deref().or(config.root_namespace.as_deref());
        let root_namespace =
            root_namespace.filter(|name| !name.is_empty()).unwrap_or(dialect.root_namespace).to_owned();
        let default_namespace = options.namespace.clone().unwrap_or_else(|| {
            let stated =
                inputs.manifests.iter().filter(|m| m.kind.adds_filters()).filter_map(|m| m.namespace.as_deref());
            let usual = if dialect.bundled_gateway { &root_namespace } else { "default" };
            stated.min_by_key(|namespace| (*namespace == root_namespace, *namespace)).unwrap_or(usual).to_owned()
        });
        let mut mesh = Self {
            control_plane,
            root_namespace,
            default_namespace,
            is_namespace_guessed: options.namespace.is_none(),
            config,
            store: Store::default(),
            registry: Registry::default(),
            resources: Vec::new(),
            hidden: Vec::new(),
            kustomizations: inputs.kustomizations.clone(),
            findings,
            unplanned_tls: Vec::new(),
        };
        let mut histories = mesh.histories(&inputs.manifests);
        if dialect.ingress_controller {
            mesh.install_higress(inputs, &mut histories)?;
        }
        histories.sort_by(|a, b| {
            (a[0].created, &a[0].name, &a[0].namespace, a[0].kind).cmp(&(
                b[0].created,
                &b[0].name,
                &b[0].namespace,
                b[0].kind,
            ))
        });
        let mut accepted = Vec::new();
        for history in &histories {
            // A refused update leaves the version before it in force.
            for (position, meta) in history.iter().enumerate().rev() {
                mesh.resources.push(meta.clone());
                if mesh.add(meta, options)? {
                    accepted.push(meta);
                    mesh.hidden.extend_from_slice(&history[..position]);
                    break;
                }
            }
        }
        mesh.findings.extend(release::stand_in(&inputs.manifests, dialect));
        mesh.index_services();
        routing::resolve(&mut mesh);
        mesh.unplanned_tls.extend(accepted.iter().flat_map(|meta| closed::unplanned_tls_of(meta)));
        mesh.findings.extend(accepted.into_iter().flat_map(|meta| closed::left_out_of(meta)));
        mesh.findings.extend(inputs.unplanned.iter().flat_map(|document| closed::unplanned(document, dialect)));
        mesh.registry = Registry::new(&mesh);
        Ok(mesh)
    }

    /// What was assumed about the control plane and the resources.
    pub fn filled(&self) -> Vec<String> {
        let own = || self.resources.iter().filter(|meta| !meta.is_installed() && meta.kind.adds_filters());
        let install = format!("a default install, with the root namespace {}", self.root_namespace);
        let namespace = own()
            .any(|meta| meta.manifest.namespace.is_none())
            .then(|| format!("the namespace {} for resources without one", self.default_namespace));
        let ages = (own().filter(|meta| matches!(meta.created, Created::OnApply(_))).count() > 1)
            .then(|| "one creation time for resources without one (O8)".to_owned());
        [Some(install), namespace, ages].into_iter().flatten().collect()
    }

    /// The versions of each resource, in the order in which they are applied.
    fn histories(&mut self, manifests: &[Arc<Manifest>]) -> Vec<Vec<Arc<Meta>>> {
        let mut histories: HashMap<_, Vec<Arc<Meta>>> = HashMap::new();
        for manifest in manifests {
            let mut meta = Meta::new(manifest.clone(), &self.default_namespace);
            let history = histories.entry((meta.kind, meta.namespace.clone(), &manifest.name)).or_default();
            if let Some(earlier) = history.last() {
                meta.created = earlier.created;
                if earlier.manifest.step == manifest.step {
                    let message =
                        format!("{meta} is also at {}. The later one wins, as with kubectl apply", earlier.locate(""));
                    let finding = Code::DuplicateResource.at(meta.locate("/metadata/name"), message);
                    self.findings.push(finding.help("rename one of them, or remove the earlier"));
                }
            }
            history.push(Arc::new(meta));
        }
        histories.into_values().collect()
    }

    fn install_higress(&mut self, inputs: &Inputs, histories: &mut Vec<Vec<Arc<Meta>>>) -> Result<()> {
        let mut current: Vec<&Meta> = histories.iter().filter_map(|history| Some(&**history.last()?)).collect();
        current.sort_by_key(|&meta| (&meta.name, &meta.namespace));
        let settings = higress::Settings::find(&inputs.manifests, &mut self.findings);
        let mut installed = higress::installed(&self.root_namespace, &settings, &current, &mut self.findings)?;
        let replaced = |name: &str| {
            current.iter().any(|m| m.kind == Kind::EnvoyFilter && m.name == name && m.namespace == self.root_namespace)
        };
        installed.retain(|manifest| manifest.kind != Kind::EnvoyFilter || !replaced(&manifest.name));
        histories
            .extend(installed.into_iter().map(|manifest| vec![Arc::new(Meta::new(manifest, &self.default_namespace))]));
        Ok(())
    }

    /// Whether the resource was accepted.
    fn add(&mut self, meta: &Arc<Meta>, options: &LoadOptions) -> Result<bool> {
        let dialect = self.control_plane.dialect;
        let mut admission = Admission { meta, dialect, findings: &mut self.findings, refusal: None };
        admission.check_schema();
        let refusal = admission.refusal;
        if meta.kind.adds_filters() {
            return Ok(self.add_filters(meta, refusal, options));
        } else if refusal.is_some() {
            return Ok(false);
        }
        let (store, namespace) = (&mut self.store, meta.namespace.clone());
        match meta.kind {
            Kind::AuthorizationPolicy => {
                store.authorization.add(namespace, AuthorizationPolicy::read_rules(meta, dialect)?.into())
            }
            Kind::RequestAuthentication => store.authentication.add(namespace, Policy::read(meta)?.into()),
            Kind::PeerAuthentication => store.peer_authentication.add(namespace, Policy::read(meta)?.into()),
            Kind::Telemetry => store.telemetry.add(namespace, Policy::read(meta)?.into()),
            Kind::Sidecar => store.sidecars.add(namespace, Sidecar::read(meta)?.into()),
            Kind::Service | Kind::ServiceEntry => store.services.extend(Service::read(meta)?.into_iter().map(Arc::new)),
            kind if kind.is_workload() => Workload::read(meta).into_iter().for_each(|pod| store.add_workload(pod)),
            Kind::Gateway => store.add_gateway(Gateway::read(meta)?),
            Kind::VirtualService => store.add_routes(VirtualService::read(meta)?),
            Kind::Ingress if dialect.ingress_controller && ingress::is_served(meta) => {
                let asks_for_basic_auth = ingress::Annotations::of(meta).either().has("auth-type");
                store.filter_names.extend(asks_for_basic_auth.then(|| "basic-auth".to_owned()));
                store.ingresses.push(ingress::Ingress::read(meta)?);
            }
            Kind::McpBridge | Kind::Http2Rpc if !dialect.ingress_controller => {
                let message = format!("{meta} is ignored: {} has no Higress kinds (D2)", dialect.name);
                self.findings
                    .push(Code::ResourceIgnored.at(meta.locate("/kind"), message).help("use a Higress dialect"));
            }
            kind if kind.is_gateway_api() => store.gateway_api.add(meta)?,
            Kind::DestinationRule => store.destination_rules.push(DestinationRule::read(meta)?.into()),
            _ => {}
        }
        Ok(true)
    }

    fn add_filters(&mut self, meta: &Arc<Meta>, refusal: Option<Refusal>, options: &LoadOptions) -> bool {
        let dialect = self.control_plane.dialect;
        let mut admission = Admission { meta, dialect, findings: &mut self.findings, refusal };
        let store = &mut self.store;
        if meta.kind == Kind::EnvoyFilter {
            let filter = admitted::envoy_filter(meta, &mut admission, options);
            let written = chainproof_xds::proto::items(&meta.manifest.spec()["configPatches"]).iter();
            store
                .filter_names
                .extend(written.filter_map(|patch| Some(patch["patch"]["value"]["name"].as_str()?.to_owned())));
            if !meta.is_installed() {
                store.user_envoy_filters.push(filter.clone());
            }
            if filter.refusal.is_none() {
                store.envoy_filters.add(meta.namespace.clone(), filter);
            }
            return admission.refusal.is_none();
        }
        store.filter_names.insert(plugin_names(meta, dialect).1);
        let is_untranslated = dialect.traffic_extensions && !self.control_plane.is_on(Switch::KubernetesSource);
        let ignored = match meta.kind {
            Kind::HigressPlugin if !dialect.controller_plugins => {
                Some(("has no Higress kinds (D2)", "use extensions.istio.io's WasmPlugin"))
            }
            Kind::TrafficExtension if !dialect.traffic_extensions => {
                Some(("has no TrafficExtension (D2)", "use a WasmPlugin"))
            }
            Kind::WasmPlugin if is_untranslated => {
                Some(("translates only WasmPlugins from Kubernetes (O7)", "use a TrafficExtension"))
            }
            _ => None,
        };
        if let Some((cause, help)) = ignored {
            admission.report(
                Code::ResourceIgnored,
                "/kind",
                format!("{meta} is ignored: {} {cause}", dialect.name),
                help,
            );
            return true;
        }
        let mut plugin = Plugin::admit(meta, &mut admission);
        if meta.kind == Kind::HigressPlugin {
            plugin = plugin.and_then(|plugin| higress::convert_plugin(plugin, &self.root_namespace, &mut admission));
        }
        if let Some(plugin) = plugin.filter(|_| admission.refusal.is_none()).map(Arc::new) {
            store.plugins.add(meta.namespace.clone(), plugin.clone());
            store.user_plugins.push(plugin);
        }
        admission.refusal.is_none()
    }
}
