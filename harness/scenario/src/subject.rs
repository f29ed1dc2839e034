//! What a command is asked about: manifests or a scenario, with the flags laid over it.

use std::path::PathBuf;
use std::time::Duration;

use chainproof_envoy::Version;
use chainproof_mesh::inventory::{self, Hints};
use chainproof_mesh::{LoadOptions, Mesh, Proxy, Role};
use chainproof_observe::error::{Cause, Error, Kind, Result};
use chainproof_observe::instrument::Setup;
use chainproof_observe::live::{Endpoint, Freshness, Node, Real, read_dump};
use chainproof_observe::{Modules, OwnEnvoy};
use chainproof_planner::config::{Config, Connection, Dial, Dialling};
use chainproof_planner::{self as planner, Plan};
use chainproof_repository::{Environment, Layout, Scope};
use chainproof_resources::Inputs;
use chainproof_resources::dialect::{ControlPlane, Dialect, Switch};
use itertools::join;
use rayon::prelude::*;

use crate::file::Scenario;
use crate::names::Names;
use crate::stage::Stage;

/// What the user said beside the files. It outranks a scenario's own settings.
#[derive(Default)]
pub struct Overrides {
    pub dialect: Option<&'static Dialect>,
    pub mixed_sort: Option<bool>,
    pub switches: Vec<(Switch, bool)>,
    pub root_namespace: Option<String>,
    pub proxy: Hints,
    pub connection: Connection,
    /// Filters whose `@type` is to be taken as known.
    pub stand_ins: Vec<String>,
    pub scope: Scope,
}

impl Overrides {
    fn apply_to_load(&self, load: &mut LoadOptions) {
        let control_plane = &mut load.control_plane;
        control_plane.dialect = self.dialect.unwrap_or(control_plane.dialect);
        control_plane.mixed_sort = self.mixed_sort.unwrap_or(control_plane.mixed_sort);
        control_plane.switches.extend(self.switches.iter().copied());
        load.root_namespace = self.root_namespace.clone().or(load.root_namespace.take());
        load.namespace = self.proxy.namespace.clone().or(load.namespace.take());
        load.stand_ins.extend_from_slice(&self.stand_ins);
    }

    fn apply_to_hints(&self, hints: &mut Hints) {
        let given = self.proxy.clone();
        hints.workload = given.workload.or(hints.workload.take());
        hints.role = given.role.or(hints.role);
        hints.namespace = given.namespace.or(hints.namespace.take());
        hints.labels = given.labels.or(hints.labels.take());
        hints.metadata.extend(given.metadata);
        hints.version = given.version.or(hints.version.take());
    }
}

/// Where the config of a real proxy comes from.
pub enum RealSource {
    Dump(PathBuf),
    Xds(Box<Endpoint>),
}

pub struct Subject {
    pub inputs: Inputs,
    pub load: LoadOptions,
    pub hints: Hints,
    pub connection: Connection,
    pub mesh: Mesh,
    /// `None` for plain manifests and for a scenario.
    pub environment: Option<String>,
    /// The files to watch.
    pub files: Vec<PathBuf>,
    /// A scenario's first stage.
    stage: Option<Stage>,
    min_envoy: Option<Version>,
    is_dialect_given: bool,
}

impl Subject {
    /// The only environment of the files, or the one that is asked for.
    pub fn load(files: &[PathBuf], given: &Overrides) -> Result<Self> {
        let layout = Layout::on_disk(files, &given.scope)?;
        Self::load_from(&layout, layout.only()?, files, given)
    }

    /// Every environment that is asked for. One that cannot be read keeps no other from it.
    pub fn load_each(files: &[PathBuf], given: &Overrides) -> Result<Vec<Result<Self>>> {
        let layout = Layout::on_disk(files, &given.scope)?;
        Ok(layout
            .selected()?
            .par_iter()
            .map(|environment| Self::load_from(&layout, environment, files, given))
            .collect())
    }

    fn load_from(layout: &Layout, environment: &Environment, files: &[PathBuf], given: &Overrides) -> Result<Self> {
        if layout.is_plain() {
            return Self::load_plain(files, given);
        }
        layout.check_paths(None)?;
        let subject = Self::of_environment(layout, environment, given)?;
        if subject.inputs.is_blank() && layout.environments.len() == 1 {
            return Err(no_manifest(files));
        }
        Ok(Self { files: files.to_vec(), ..subject })
    }

    pub(crate) fn of_environment(layout: &Layout, environment: &Environment, given: &Overrides) -> Result<Self> {
        let subject = Self::in_namespace(layout.read(environment)?, environment.namespace.clone(), given)?;
        Ok(Self { environment: Some(environment.name.clone()), ..subject })
    }

    /// A single file that is no manifest may be a scenario.
    fn load_plain(files: &[PathBuf], given: &Overrides) -> Result<Self> {
        let inputs = match Inputs::from_paths(files) {
            // A failed `helm template` must not pass for a mesh with nothing in it.
            Ok(inputs) if inputs.is_blank() && !files.is_empty() => return Err(no_manifest(files)),
            Ok(inputs) => inputs,
            Err(error) => match (error.kind(), files) {
                (Kind::Input { at, cause: Cause::NoKind }, [only])
                    if only.is_file() && has_scenario_keys(&at.file.text) =>
                {
                    match Scenario::load(only)? {
                        Some(scenario) => return Self::of_scenario(scenario, given),
                        None => Inputs::default(),
                    }
                }
                _ => return Err(error.into()),
            },
        };
        Ok(Self { files: files.to_vec(), ..Self::of(inputs, given)? })
    }

    /// For manifests that have been read already.
    pub(crate) fn of(inputs: Inputs, given: &Overrides) -> Result<Self> {
        Self::in_namespace(inputs, None, given)
    }

    fn in_namespace(mut inputs: Inputs, namespace: Option<String>, given: &Overrides) -> Result<Self> {
        inputs.fill_variables()?;
        let load = LoadOptions { namespace, ..LoadOptions::new(ControlPlane::new(inputs.dialect())) };
        Self::assemble(inputs, load, Hints::default(), Connection::default(), given)
    }

    /// Its first stage: in the given dialect if it lists that, and else in its first.
    fn of_scenario(scenario: Scenario, given: &Overrides) -> Result<Self> {
        let listed = given.dialect.filter(|asked| scenario.dialects.iter().any(|dialect| dialect.name == asked.name));
        let stage = scenario.stages(listed.unwrap_or(scenario.dialects[0]))?.swap_remove(0);
        let subject = Self::assemble(
            stage.inputs.clone(),
            stage.load.clone(),
            scenario.hints(),
            stage.connection.clone(),
            given,
        )?;
        Ok(Self { stage: Some(stage), min_envoy: scenario.min_envoy(), files: scenario.files, ..subject })
    }

    fn assemble(
        inputs: Inputs,
        mut load: LoadOptions,
        mut hints: Hints,
        connection: Connection,
        given: &Overrides,
    ) -> Result<Self> {
        given.apply_to_load(&mut load);
        given.apply_to_hints(&mut hints);
        let connection = given.connection.clone().or(connection);
        connection.check().map_err(Error::usage)?;
        // Resources without a namespace are meant for that of the workload.
        if let Some((namespace, _)) = hints.workload.as_ref().and_then(|id| id.split_once('/')) {
            load.namespace.get_or_insert_with(|| namespace.to_owned());
        }
        let mesh = Mesh::load(&inputs, &load)?;
        inventory::resolve_workload(&mesh, &mut hints)?;
        Ok(Self {
            inputs,
            load,
            hints,
            connection,
            mesh,
            environment: None,
            files: Vec::new(),
            stage: None,
            min_envoy: None,
            is_dialect_given: given.dialect.is_some(),
        })
    }

    /// The same input in another dialect.
    pub(crate) fn in_dialect(&self, dialect: &'static Dialect) -> Result<Self> {
        let mut load = self.load.clone();
        load.control_plane.dialect = dialect;
        Ok(Self {
            mesh: Mesh::load(&self.inputs, &load)?,
            inputs: self.inputs.clone(),
            load,
            hints: self.hints.clone(),
            connection: self.connection.clone(),
            environment: self.environment.clone(),
            files: Vec::new(),
            stage: None,
            min_envoy: self.min_envoy,
            is_dialect_given: true,
        })
    }

    /// A real proxy's config. The subject is then about the proxy that the source describes.
    pub async fn fetch(&mut self, source: &RealSource, deadline: Duration) -> Result<Real> {
        match source {
            RealSource::Dump(path) => {
                let real = read_dump(path)?;
                if let Some(node) = &real.node {
                    self.fill_from(node)?;
                }
                Ok(real)
            }
            RealSource::Xds(endpoint) => {
                if let Some(node) = endpoint.node() {
                    self.fill_from(&node)?;
                }
                let mut watch = endpoint.watch(&self.mesh, &self.proxy(), deadline).await?;
                watch.config(Freshness::Any).await
            }
        }
    }

    /// Takes from the node whatever the flags and the files leave open.
    fn fill_from(&mut self, node: &Node) -> Result<()> {
        node.fill(&mut self.hints);
        let current = self.load.control_plane.dialect;
        let is_default = !self.is_dialect_given && current.name == Dialect::default_for(false).name;
        if is_default
            && let Some(stated) = node.dialect()
            && stated.name != current.name
        {
            self.load.control_plane.dialect = stated;
            self.mesh = Mesh::load(&self.inputs, &self.load)?;
        }
        Ok(())
    }

    pub fn own_envoy(&self) -> OwnEnvoy {
        OwnEnvoy::of(self.mesh.control_plane.dialect).at_least(self.min_envoy)
    }

    pub fn proxy(&self) -> Proxy {
        inventory::infer(&self.mesh, &self.hints)
    }

    pub(crate) fn options(&self) -> planner::Options<'_> {
        planner::Options { connections: std::slice::from_ref(&self.connection), ..Default::default() }
    }

    pub fn plan(&self, proxy: &Proxy) -> Result<Plan> {
        Ok(planner::plan(&self.mesh, proxy, self.options())?)
    }

    /// The role of a real proxy. Its listeners tell all but which side of a sidecar is meant.
    pub(crate) fn role_in(&self, config: &Config, inferred: Role) -> Role {
        let has_port = |role| self.connection.port.is_none_or(|port| config.ports(role).contains(&port));
        self.hints.role.unwrap_or(match config.apparent_role() {
            Role::SidecarInbound if inferred == Role::SidecarOutbound => inferred,
            Role::SidecarInbound if !has_port(Role::SidecarInbound) && has_port(Role::SidecarOutbound) => {
                Role::SidecarOutbound
            }
            apparent => apparent,
        })
    }

    /// Fails unless the connection reaches a chain.
    pub(crate) fn dial(&self, config: &Config, role: Role) -> Result<Dial> {
        let dial = config.dial(role, &self.connection).ok_or_else(|| Error::usage(config.no_listener(role)))?;
        if dial.chain.is_some() {
            return Ok(dial);
        }
        let listener = &config.listeners[dial.listener];
        let chains = join(listener.chains.iter().map(|chain| chain.label()), "; ");
        Err(Error::usage(format!(
            "no filter chain of {} takes a connection with {dial}. Its chains are: {chains}",
            listener.name()
        )))
    }

    pub(crate) fn names(&self, config: &Config) -> Names {
        let mut names = Names::default();
        names.add_mesh(&self.mesh);
        names.add_inputs(&self.inputs);
        names.add_config(config);
        names
    }

    /// A scenario's stand-ins and modules.
    pub(crate) fn setup(&self, config: &Config) -> Result<(Setup, Modules)> {
        let asked = self.stage.as_ref().map(|stage| stage.setup(&self.names(config)));
        let (setup, modules) = asked.transpose()?.unwrap_or_default();
        Ok((Setup { trust_domain: Some(self.mesh.config.trust_domain().to_owned()), ..setup }, modules))
    }
}

fn has_scenario_keys(text: &str) -> bool {
    ["requests", "resources", "rejected"].iter().any(|key| text.contains(key))
}

fn no_manifest(files: &[PathBuf]) -> Error {
    Error::usage(format!("{} holds no manifest", join(files.iter().map(|file| file.display()), ", ")))
}
