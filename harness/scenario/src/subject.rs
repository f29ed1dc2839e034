//! What a command is asked about: manifests or a scenario, with the flags laid over it.

use std::path::PathBuf;

use chainproof_envoy::Version;
use chainproof_mesh::inventory::Hints;
use chainproof_mesh::{Mesh, Proxy, Role};
use chainproof_observe::error::{Cause, Error, Kind, Result};
use chainproof_observe::instrument::Setup;
use chainproof_observe::{Modules, OwnEnvoy};
use chainproof_planner::config::{Config, Connection, Dial, Dialling};
use chainproof_planner::{self as planner, Plan};
use chainproof_resources::dialect::{ControlPlane, Dialect, Switch};
use chainproof_resources::{Inputs, LoadOptions};
use itertools::join;

use crate::{Names, Scenario, Stage};

/// What the user said beside the files. It outranks a scenario's own settings.
#[derive(Default)]
pub struct Overrides {
    pub dialect: Option<&'static Dialect>,
    pub mixed_sort: Option<bool>,
    pub switches: Vec<(Switch, bool)>,
    pub root_namespace: Option<String>,
    pub proxy: Hints,
    pub connection: Connection,
}

pub struct Subject {
    pub inputs: Inputs,
    pub load: LoadOptions,
    pub hints: Hints,
    pub connection: Connection,
    pub mesh: Mesh,
    /// The files to watch.
    pub files: Vec<PathBuf>,
    /// A scenario's first stage.
    stage: Option<Stage>,
    min_envoy: Option<Version>,
}

/// A single file that is no manifest may be a scenario.
fn read(files: &[PathBuf]) -> Result<(Inputs, Option<Scenario>)> {
    let error = match Inputs::from_paths(files) {
        // A failed `helm template` must not pass for a mesh with nothing in it.
        Ok(inputs) if inputs.is_blank() && !files.is_empty() => {
            return Err(Error::usage(format!(
                "{} holds no manifest",
                join(files.iter().map(|file| file.display()), ", ")
            )));
        }
        Ok(inputs) => return Ok((inputs, None)),
        Err(error) => error,
    };
    let has_scenario_keys = |text: &str| ["requests", "resources", "rejected"].iter().any(|key| text.contains(key));
    match (error.kind(), files) {
        (Kind::Input { at, cause: Cause::NoKind }, [only]) if only.is_file() && has_scenario_keys(&at.file.text) => {
            Ok((Inputs::default(), Scenario::load(only)?))
        }
        _ => Err(error.into()),
    }
}

impl Subject {
    pub fn load(files: &[PathBuf], given: &Overrides, stand_ins: &[String]) -> Result<Self> {
        Self::assemble(read(files)?, files, given, stand_ins)
    }

    /// For manifests that have been read already.
    pub fn of(inputs: Inputs, given: &Overrides) -> Result<Self> {
        Self::assemble((inputs, None), &[], given, &[])
    }

    fn assemble(
        (inputs, scenario): (Inputs, Option<Scenario>),
        files: &[PathBuf],
        given: &Overrides,
        stand_ins: &[String],
    ) -> Result<Self> {
        let stage_in = |scenario: &Scenario| {
            let listed =
                given.dialect.filter(|asked| scenario.dialects.iter().any(|dialect| dialect.name == asked.name));
            scenario.stages(listed.unwrap_or(scenario.dialects[0])).map(|stages| stages.into_iter().next())
        };
        let stage = scenario.as_ref().map(stage_in).transpose()?.flatten();
        let (inputs, mut load, connection) = match stage.clone() {
            Some(stage) => (stage.inputs, stage.load, stage.connection),
            None => {
                let load = LoadOptions::new(ControlPlane::new(inputs.dialect()));
                (inputs, load, Connection::default())
            }
        };
        let plane = &mut load.control_plane;
        (plane.dialect, plane.mixed_sort) =
            (given.dialect.unwrap_or(plane.dialect), given.mixed_sort.unwrap_or(plane.mixed_sort));
        plane.switches.extend(given.switches.iter().copied());
        load.root_namespace = given.root_namespace.clone().or(load.root_namespace);
        load.namespace = given.proxy.namespace.clone().or(load.namespace);
        load.stand_ins.extend_from_slice(stand_ins);

        let mut hints = scenario.as_ref().map(Scenario::hints).unwrap_or_default();
        (hints.role, hints.namespace) = (given.proxy.role.or(hints.role), load.namespace.clone());
        hints.labels = given.proxy.labels.clone().or(hints.labels);
        hints.metadata.extend(given.proxy.metadata.clone());
        hints.version = given.proxy.version.clone().or(hints.version);
        let connection = given.connection.clone().or(connection);
        connection.check().map_err(Error::usage)?;
        let min_envoy = scenario.as_ref().and_then(Scenario::min_envoy);
        let files = scenario.map_or_else(|| files.to_vec(), |scenario| scenario.files);
        hints.workload = given.proxy.workload.clone().or(hints.workload);
        // Resources without a namespace are meant for that of the workload.
        let workloads_namespace = hints.workload.as_ref().and_then(|id| Some(id.split_once('/')?.0.to_owned()));
        load.namespace = load.namespace.or(workloads_namespace);
        let mesh = Mesh::load(&inputs, &load)?;
        chainproof_mesh::inventory::resolve_workload(&mesh, &mut hints)?;
        Ok(Self { mesh, inputs, load, hints, connection, files, stage, min_envoy })
    }

    /// The same input under another control plane.
    pub fn under(&self, control_plane: ControlPlane) -> Result<Self> {
        let load = LoadOptions { control_plane, ..self.load.clone() };
        let (inputs, hints, connection) = (self.inputs.clone(), self.hints.clone(), self.connection.clone());
        Ok(Self {
            mesh: Mesh::load(&inputs, &load)?,
            inputs,
            load,
            hints,
            connection,
            files: Vec::new(),
            stage: None,
            min_envoy: self.min_envoy,
        })
    }

    pub fn own_envoy(&self) -> OwnEnvoy {
        OwnEnvoy::of(self.mesh.control_plane.dialect).at_least(self.min_envoy)
    }

    pub fn proxy(&self) -> Proxy {
        chainproof_mesh::inventory::infer(&self.mesh, &self.hints)
    }

    pub fn options(&self) -> planner::Options<'_> {
        planner::Options { connections: std::slice::from_ref(&self.connection), ..Default::default() }
    }

    pub fn plan(&self, proxy: &Proxy) -> Result<Plan> {
        Ok(planner::plan(&self.mesh, proxy, self.options())?)
    }

    /// The role of a real proxy. Its listeners tell all but which side of a sidecar is meant.
    pub fn role_in(&self, config: &Config, inferred: Role) -> Role {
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
    pub fn dial(&self, config: &Config, role: Role) -> Result<Dial> {
        let dial = config.dial(role, &self.connection).ok_or_else(|| Error::usage(config.no_listener(role)))?;
        let listener = &config.listeners[dial.listener];
        let chains = || join(listener.chains.iter().map(|chain| chain.label()), "; ");
        let unmatched = || {
            Error::usage(format!(
                "no filter chain of {} takes a connection with {dial}. Its chains are: {}",
                listener.name(),
                chains()
            ))
        };
        dial.chain.map(|_| dial.clone()).ok_or_else(unmatched)
    }

    pub fn names(&self, config: &Config) -> Names {
        let mut names = Names::default();
        names.add_mesh(&self.mesh);
        names.add_config(config);
        names
    }

    /// A scenario's stand-ins and modules.
    pub fn setup(&self, config: &Config) -> Result<(Setup, Modules)> {
        let asked = self.stage.as_ref().map(|stage| stage.setup(&self.names(config), false));
        let (setup, modules) = asked.transpose()?.unwrap_or_default();
        Ok((Setup { trust_domain: Some(self.mesh.config.trust_domain().to_owned()), ..setup }, modules))
    }
}
