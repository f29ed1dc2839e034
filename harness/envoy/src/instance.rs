//! One running Envoy.

use std::collections::HashSet;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use envoy_types::pb::envoy::config::core::v3::node::UserAgentVersionType;
use serde_json::Value;

use super::admin::Admin;
use super::container::{ADMIN_PORT, Container};
use super::log::Log;
use super::process::Process;
use super::{Breakdown, Door, Program, RunDir, Version};
use crate::ads::{Ads, Kind, Node, Reply};

/// Starting compiles the Wasm tracer, which is slow on a busy machine.
const LEAST_START_DEADLINE: Duration = Duration::from_secs(10);
/// How long a failed call may wait to turn out to be Envoy's exit.
const EXIT_GRACE: Duration = Duration::from_secs(1);
const OPTIONS: &str = "--disable-hot-restart --concurrency 1 --drain-time-s 0 --drain-strategy immediate \
    --log-level warn --skip-deprecated-logs";

pub struct Launch<'a> {
    pub program: &'a Program,
    pub run_dir: &'a RunDir,
    pub ads: &'a Ads,
    pub ads_port: u16,
    /// The other ports of this machine's loopback that Envoy is to reach.
    pub harness_ports: Vec<u16>,
    pub node_id: String,
    pub bootstrap_extensions: Value,
    pub deadline: Duration,
}

enum Host {
    /// With the file to which Envoy writes its admin address.
    Process(Box<Process>, PathBuf),
    Container(Box<Container>),
}

pub struct Envoy {
    pub version: Version,
    /// The config types of the extensions that it was built with.
    pub types: Arc<HashSet<String>>,
    pub node: Arc<Node>,
    id: String,
    admin: Option<Admin>,
    log: Log,
    host: Host,
    deadline: Duration,
}

fn bootstrap(launch: &Launch) -> Value {
    let mut bootstrap: Value = crate::embedded(include_str!("../configs/bootstrap.yaml"));
    bootstrap["node"]["id"] = launch.node_id.as_str().into();
    let endpoint = &mut bootstrap["static_resources"]["clusters"][0]["load_assignment"]["endpoints"][0]["lb_endpoints"]
        [0]["endpoint"];
    endpoint["address"]["socket_address"]["port_value"] = launch.ads_port.into();
    bootstrap["bootstrap_extensions"] = launch.bootstrap_extensions.clone();
    bootstrap
}

impl Host {
    async fn start(launch: &Launch<'_>) -> Result<(Self, Log), Breakdown> {
        let mut bootstrap = bootstrap(launch);
        let mut arguments: Vec<_> = OPTIONS.split_whitespace().map(str::to_owned).collect();
        let environment = vec![
            ("ENVOY_DYNAMIC_MODULES_SEARCH_PATH", launch.run_dir.path().display().to_string()),
            // An AWS filter in a config would otherwise ask the cloud's metadata service for credentials.
            ("AWS_EC2_METADATA_DISABLED", "true".to_owned()),
        ];
        match launch.program {
            Program::Binary(path) => {
                let config =
                    launch.run_dir.write(&format!("{}.json", launch.node_id), bootstrap.to_string().as_bytes())?;
                let admin_file = config.with_extension("admin");
                arguments.extend(["--config-path".into(), config.display().to_string()]);
                arguments.extend(["--admin-address-path".into(), admin_file.display().to_string()]);
                let (process, log) = Process::start(path, &arguments, environment)?;
                Ok((Self::Process(process.into(), admin_file), log))
            }
            Program::Image(image) => {
                bootstrap["admin"]["address"]["socket_address"]["port_value"] = ADMIN_PORT.into();
                arguments.extend(["--config-yaml".into(), bootstrap.to_string()]);
                let ports = [&[launch.ads_port], &launch.harness_ports[..]].concat();
                let (container, log) = Container::start(image, &arguments, environment, &ports, launch.run_dir).await?;
                Ok((Self::Container(container.into()), log))
            }
        }
    }

    /// Waits until Envoy has taken its first config, by when its admin interface is up.
    async fn ready(&self, node: &Node, run_dir: &RunDir) -> io::Result<Admin> {
        let configured = async {
            let mut status = node.status();
            let acknowledged = status.wait_for(|status| status.replies[Kind::Listener as usize] == Reply::Ack);
            acknowledged.await.map(drop).map_err(io::Error::other)
        };
        match self {
            Self::Process(_, admin_file) => {
                configured.await?;
                let address: SocketAddr =
                    std::fs::read_to_string(admin_file)?.trim().parse().map_err(io::Error::other)?;
                Admin::connect(Door::default(), address).await
            }
            Self::Container(container) => {
                let relay = container.start_envoy(run_dir).await?;
                configured.await?;
                Admin::connect(Door(Some(relay)), (Ipv4Addr::LOCALHOST, ADMIN_PORT).into()).await
            }
        }
    }
}

impl Envoy {
    pub async fn start(launch: Launch<'_>) -> Result<Self, Breakdown> {
        let (started, id) = (Instant::now(), launch.node_id.clone());
        tracing::info!(node = id, program = ?launch.program, "starting Envoy");
        let node = launch.ads.node(&id);
        let (host, log) = Host::start(&launch).await?;
        let deadline = launch.deadline.max(LEAST_START_DEADLINE);
        let mut envoy =
            Self { version: Version::default(), types: Arc::default(), node, id, admin: None, log, host, deadline };
        let ready = envoy.host.ready(&envoy.node, launch.run_dir);
        match envoy.within(|| "it to start and connect to the ADS server".to_owned(), ready).await {
            Ok(admin) => (envoy.admin, envoy.deadline) = (Some(admin), launch.deadline),
            Err(breakdown) => {
                envoy.stop().await;
                return Err(breakdown);
            }
        }
        if let Some(identity) = envoy.node.identity() {
            envoy.types =
                Arc::new(identity.extensions.iter().flat_map(|extension| extension.type_urls.clone()).collect());
            if let Some(UserAgentVersionType::UserAgentBuildVersion(build)) = &identity.user_agent_version_type {
                envoy.version =
                    build.version.map_or_else(Version::default, |v| Version(v.major_number, v.minor_number, v.patch));
            }
        }
        tracing::info!(node = envoy.id, version = %envoy.version, took = ?started.elapsed(), "Envoy is ready");
        Ok(envoy)
    }

    /// Waits for something that Envoy has to do, until the deadline or Envoy's exit.
    pub async fn within<T>(
        &self,
        awaited: impl FnOnce() -> String,
        work: impl Future<Output = io::Result<T>>,
    ) -> Result<T, Breakdown> {
        self.within_extra(Duration::ZERO, awaited, work).await
    }

    /// As [`Self::within`], for work that is known to take longer.
    pub async fn within_extra<T>(
        &self,
        extra: Duration,
        awaited: impl FnOnce() -> String,
        work: impl Future<Output = io::Result<T>>,
    ) -> Result<T, Breakdown> {
        let deadline = self.deadline.saturating_add(extra);
        let happened = tokio::select! {
            biased;
            done = tokio::time::timeout(deadline, work) => match done {
                Ok(Ok(value)) => return Ok(value),
                Ok(Err(_)) if tokio::time::timeout(EXIT_GRACE, self.log.ended()).await.is_ok() => "exited".to_owned(),
                Ok(Err(error)) => format!("failed ({error})"),
                Err(_) => format!("let {deadline:?} pass"),
            },
            () = self.log.ended() => "exited".to_owned(),
        };
        Err(Breakdown::Stopped { happened, awaited: awaited(), log: self.log.quote() })
    }

    pub async fn admin(&self, path: &str) -> io::Result<String> {
        self.admin.as_ref().ok_or(io::ErrorKind::NotConnected)?.get(path).await
    }

    /// What Lua and Wasm have logged, or Envoy about them, since the last call. It is warnings and worse.
    pub async fn code_log(&self) -> Result<Vec<super::CodeLine>, Breakdown> {
        let caught_up = self.log.catch_up(self.admin(super::log::MARK_PATH));
        self.within(|| "its log".to_owned(), caught_up).await
    }

    pub fn has_exited(&self) -> bool {
        futures_util::FutureExt::now_or_never(self.log.ended()).is_some()
    }

    /// The way to its listeners.
    pub fn door(&self) -> Door {
        self.admin.as_ref().map(Admin::door).unwrap_or_default()
    }

    /// Call it before serving a config that names a newly staged file.
    pub async fn receive_files(&self, run_dir: &RunDir) -> Result<(), Breakdown> {
        let Host::Container(container) = &self.host else { return Ok(()) };
        self.within(|| "its files to be copied".to_owned(), container.receive_files(run_dir)).await
    }

    pub async fn stop(self) {
        tracing::info!(node = self.id, has_exited = self.has_exited(), "stopping Envoy");
        match self.host {
            Host::Process(process, _) => process.stop().await,
            Host::Container(container) => container.stop().await,
        }
    }
}
