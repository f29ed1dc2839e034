//! The groups of flags that several commands share.

use std::net::IpAddr;
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use chainproof_envoy::Runtime;
use chainproof_mesh::Role;
use chainproof_mesh::inventory::Hints;
use chainproof_observe::error::{Error, Result};
use chainproof_observe::options::{EnvoyOptions, parse_seconds};
use chainproof_observe::{Settings, UserCode};
use chainproof_planner::config::{Connection, Peer, Tls, Wire};
use chainproof_repository::Scope;
use chainproof_resources::dialect::{Dialect, Switch, parse_flag};
use chainproof_scenario::answers::trial::TrialOptions;
use chainproof_scenario::subject::{Overrides, Subject};
use clap::{Args, ValueEnum};

use super::values;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Human,
    Json,
}

#[derive(Args, Clone, Default)]
pub struct ControlPlaneArgs {
    /// [default: higress-2.2 for Higress input, else the Istio release in the input, else istio-1.30]
    #[arg(long, value_parser = values::dialect(), help_heading = "Control plane")]
    pub dialect: Option<&'static Dialect>,
    /// The proposal's feature flag [default: on]
    #[arg(long, value_name = "on|off", value_parser = parse_flag, help_heading = "Control plane")]
    pub mixed_sort: Option<bool>,
    /// A control-plane switch, such as PILOT_ENABLE_ALPN_FILTER=false
    #[arg(long, value_name = "FLAG=V", value_parser = values::switch, help_heading = "Control plane")]
    pub set: Vec<(Switch, bool)>,
    /// [default: the mesh ConfigMap's, else the dialect's]
    #[arg(long, value_name = "NAME", help_heading = "Control plane")]
    pub root_namespace: Option<String>,
}

impl ControlPlaneArgs {
    fn overrides(&self) -> Overrides {
        Overrides {
            dialect: self.dialect,
            mixed_sort: self.mixed_sort,
            switches: self.set.clone(),
            root_namespace: self.root_namespace.clone(),
            ..Overrides::default()
        }
    }
}

#[derive(Args, Clone, Default)]
struct RepositoryArgs {
    /// An environment of chainproof.yaml, or the path of a Kustomize root or a chart [default: all, or the only one]
    #[arg(long, value_name = "NAME", help_heading = "Repository")]
    env: Vec<String>,
    /// Pass over these files and folders
    #[arg(long, value_name = "GLOB", help_heading = "Repository")]
    exclude: Vec<String>,
    /// Give Kustomize and Helm your rights, as where they cannot be confined
    #[arg(long, help_heading = "Repository")]
    unconfined_tools: bool,
}

impl RepositoryArgs {
    fn scope(&self, namespace: &Option<String>) -> Scope {
        Scope {
            environments: self.env.clone(),
            exclude: self.exclude.clone(),
            unconfined_tools: self.unconfined_tools,
            namespace: namespace.clone(),
        }
    }
}

/// For a command that is about the whole mesh, and no one proxy.
#[derive(Args)]
pub struct MeshArgs {
    /// That of resources without one
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
    #[command(flatten)]
    control_plane: ControlPlaneArgs,
    #[command(flatten)]
    repository: RepositoryArgs,
}

impl MeshArgs {
    pub fn load(&self, files: &[PathBuf], modules: &ModuleArgs) -> Result<Subject> {
        let proxy = Hints { namespace: self.namespace.clone(), ..Hints::default() };
        let scope = self.repository.scope(&self.namespace);
        Subject::load(
            files,
            &Overrides { proxy, scope, stand_ins: modules.stand_in.clone(), ..self.control_plane.overrides() },
        )
    }
}

/// What runs in the place of plugins and filters.
#[derive(Args)]
pub struct ModuleArgs {
    /// Replace this filter with a tracer, and take its @type as known
    #[arg(long, value_name = "NAME")]
    pub stand_in: Vec<String>,
    /// Run this Wasm module for a plugin, or this library for a Golang filter
    #[arg(long, value_name = "NAME=FILE", value_parser = values::pair)]
    module: Vec<(String, String)>,
    /// Download oci:// and https:// modules, and run them
    #[arg(long)]
    pull: bool,
}

impl ModuleArgs {
    pub fn options(&self) -> TrialOptions {
        TrialOptions {
            stand_ins: self.stand_in.clone(),
            modules: self.module.iter().map(|(name, path)| (name.clone(), path.into())).collect(),
            pull: self.pull,
            is_running_already: false,
        }
    }
}

/// The control plane, the proxy and the connection.
#[derive(Args, Clone, Default)]
pub struct SubjectArgs {
    #[command(flatten)]
    pub control_plane: ControlPlaneArgs,
    #[command(flatten)]
    repository: RepositoryArgs,

    /// Its workload or Gateway API Gateway, as `chainproof proxies` lists them
    #[arg(long, value_name = "[NAMESPACE/]NAME", help_heading = PROXY)]
    pub workload: Option<String>,
    /// The kind of proxy
    #[arg(long, value_parser = values::word::<Role>(), help_heading = PROXY)]
    pub role: Option<Role>,
    /// Its namespace, and that of resources without one
    #[arg(long, short, value_name = "NAME", help_heading = PROXY)]
    pub namespace: Option<String>,
    /// A label of its pod
    #[arg(long, value_name = "K=V", value_parser = values::pair, help_heading = PROXY)]
    pub label: Vec<(String, String)>,
    /// An entry of its node metadata
    #[arg(long, value_name = "K=V", value_parser = values::pair, help_heading = PROXY)]
    pub metadata: Vec<(String, String)>,
    /// Its ISTIO_VERSION [default: the dialect's]
    #[arg(long, value_name = "VERSION", help_heading = PROXY)]
    pub proxy_version: Option<String>,

    /// A gateway's or an inbound sidecar's target port, otherwise the service port
    #[arg(long, help_heading = CONNECTION)]
    pub port: Option<NonZeroU16>,
    /// What the client speaks
    #[arg(long, value_parser = values::word::<Wire>(), help_heading = CONNECTION)]
    pub protocol: Option<Wire>,
    /// The Host header. On an outbound sidecar or a waypoint it also picks the service
    #[arg(long, help_heading = CONNECTION)]
    pub host: Option<String>,
    /// Whether the client uses TLS, and with a certificate
    #[arg(long, value_parser = values::word::<Tls>(), help_heading = CONNECTION)]
    pub tls: Option<Tls>,
    /// The TLS server name
    #[arg(long, value_name = "NAME", help_heading = CONNECTION)]
    pub sni: Option<String>,
    /// The protocols that the client offers
    #[arg(long, value_name = "LIST", value_delimiter = ',', help_heading = CONNECTION)]
    pub alpn: Option<Vec<String>>,
    /// The client's workload identity, which it shows by mTLS. A policy's principal works too
    #[arg(long, value_name = "NAMESPACE/ACCOUNT", help_heading = CONNECTION)]
    pub from: Option<Peer>,
    /// The client's address [default: 192.0.2.1]
    #[arg(long, value_name = "ADDRESS", help_heading = CONNECTION)]
    pub from_ip: Option<IpAddr>,
}

const PROXY: &str = "Proxy (what is left out is inferred)";
const CONNECTION: &str = "Connection (by default one that the port's first server accepts)";

impl SubjectArgs {
    pub fn overrides(&self) -> Overrides {
        let proxy = Hints {
            workload: self.workload.clone(),
            role: self.role,
            namespace: self.namespace.clone(),
            labels: (!self.label.is_empty()).then(|| self.label.iter().cloned().collect()),
            metadata: self.metadata.iter().cloned().collect(),
            version: self.proxy_version.clone(),
        };
        let scope = self.repository.scope(&self.namespace);
        Overrides { proxy, scope, connection: self.connection(), ..self.control_plane.overrides() }
    }

    pub fn load(&self, files: &[PathBuf]) -> Result<Subject> {
        Subject::load(files, &self.overrides())
    }

    fn connection(&self) -> Connection {
        Connection {
            port: self.port.map(u16::from),
            protocol: self.protocol,
            host: self.host.clone(),
            tls: self.tls,
            sni: self.sni.clone(),
            alpn: self.alpn.clone(),
            from: Peer { ip: self.from_ip, ..self.from.clone().unwrap_or_default() },
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Envoy")]
pub struct EnvoyArgs {
    /// Pinned versions, or `all` [default: the one nearest to what each dialect's release ships]
    #[arg(long, value_name = "VERSION", value_delimiter = ',', env = "CHAINPROOF_ENVOY_VERSION")]
    envoy_version: Vec<String>,
    /// An Envoy binary of your own, in place of the pinned ones
    #[arg(long, value_name = "PATH", env = "CHAINPROOF_ENVOY")]
    envoy: Option<PathBuf>,
    /// [default: process on Linux, else container]
    #[arg(long, value_parser = values::documented_word::<Runtime>(), env = "CHAINPROOF_RUNTIME")]
    runtime: Option<Runtime>,
    /// `local` builds an image from the pinned binary [default: envoyproxy/envoy]
    #[arg(long, value_name = "REF|local", env = "CHAINPROOF_IMAGE")]
    image: Option<String>,
    /// How long to wait for any one thing
    #[arg(long, value_name = "SECONDS", default_value = "20", value_parser = parse_seconds, env = "CHAINPROOF_TIMEOUT")]
    pub timeout: Duration,
    /// Whether the Lua, Wasm and Golang filters in the input run. `on` confines them, and `unconfined` gives them your rights [default: on]
    #[arg(long, value_name = "on|off|unconfined", hide_possible_values = true, env = "CHAINPROOF_USER_CODE")]
    #[arg(value_parser = values::documented_word::<UserCode>())]
    pub user_code: Option<UserCode>,
}

impl EnvoyArgs {
    pub fn settings(&self, jobs: Option<NonZeroUsize>, isolate: bool) -> Result<Settings> {
        let options = EnvoyOptions {
            versions: self.envoy_version.clone(),
            binary: self.envoy.clone(),
            runtime: self.runtime,
            image: self.image.clone(),
            timeout: Some(self.timeout),
            user_code: self.user_code,
        };
        options.settings(jobs, isolate)
    }

    /// The same for a command that gives one answer.
    pub fn one_version(&self, command: &str, jobs: Option<NonZeroUsize>, isolate: bool) -> Result<Settings> {
        let settings = self.settings(jobs, isolate)?;
        if settings.turns() > 1 {
            let cause =
                format!("`{command}` runs one Envoy version. For several, write a scenario with `chainproof init`");
            return Err(Error::usage(cause));
        }
        Ok(settings)
    }
}
