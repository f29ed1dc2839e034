//! One running Envoy.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use chainproof_confine::MemoryCap;
use envoy_types::pb::envoy::config::core::v3::node::UserAgentVersionType;
use futures_util::FutureExt;
use serde_json::{Value, json};

use super::admin::{self, Admin};
use super::container::Container;
use super::log::{CodeLine, Log, MARK_PATH};
use super::process::Process;
use super::{Breakdown, Confinement, Connector, Program, RunDir, ServerAddress, Version, confinement, pipe_address};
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
    pub ads_address: &'a ServerAddress,
    pub upstream_address: &'a ServerAddress,
    pub is_confined: bool,
    pub bootstrap_extensions: Value,
    pub deadline: Duration,
}

enum Host {
    Process(Box<Process>),
    Container(Box<Container>),
}

pub struct Envoy {
    pub version: Version,
    /// The config types of the extensions that it was built with.
    pub types: Arc<HashSet<String>>,
    pub node: Arc<Node>,
    pub confinement: Confinement,
    id: String,
    admin: Admin,
    host: Host,
    watchdog: Watchdog,
    is_retired: AtomicBool,
}

/// Ends a wait for Envoy at the deadline, or at its exit.
struct Watchdog {
    log: Log,
    deadline: Duration,
    memory_cap: Option<MemoryCap>,
}

fn bootstrap(launch: &Launch, id: &str) -> Value {
    let mut bootstrap: Value = crate::embedded::parse(include_str!("../configs/bootstrap.yaml"));
    bootstrap["node"]["id"] = id.into();
    bootstrap["admin"] = json!({"address": pipe_address(admin::SOCKET)});
    let ads = &mut bootstrap["static_resources"]["clusters"][0]["load_assignment"]["endpoints"][0]["lb_endpoints"][0];
    ads["endpoint"]["address"] = launch.ads_address.to_json();
    bootstrap["bootstrap_extensions"] = launch.bootstrap_extensions.clone();
    bootstrap
}

impl Host {
    async fn start(launch: &Launch<'_>, id: &str) -> Result<(Self, Log), Breakdown> {
        let mut bootstrap = bootstrap(launch, id);
        let confinement = if launch.is_confined {
            confinement::add_seal(&mut bootstrap).map_or_else(Confinement::Unavailable, |()| Confinement::Confined)
        } else {
            Confinement::NotAskedFor
        };
        let bootstrap = bootstrap.to_string();
        let mut arguments: Vec<_> = OPTIONS.split_whitespace().map(str::to_owned).collect();
        let run_dir = launch.run_dir;
        let environment = vec![
            ("ENVOY_DYNAMIC_MODULES_SEARCH_PATH", run_dir.path().display().to_string()),
            // An AWS filter in a config would otherwise ask the cloud's metadata service for credentials.
            ("AWS_EC2_METADATA_DISABLED", "true".to_owned()),
        ];
        match launch.program {
            Program::Binary(path) => {
                let (process, log) =
                    Process::start(path, &bootstrap, &arguments, environment, confinement, run_dir).await?;
                Ok((Self::Process(process.into()), log))
            }
            Program::Image(image) => {
                arguments.extend(["--config-yaml".into(), bootstrap]);
                let servers = vec![launch.ads_address.clone(), launch.upstream_address.clone()];
                let (container, log) =
                    Container::start(image, &arguments, environment, servers, confinement, run_dir).await?;
                Ok((Self::Container(container.into()), log))
            }
        }
    }

    /// Waits until Envoy has taken its first config, by when its admin interface is up.
    async fn ready(&self, node: &Node, run_dir: &RunDir) -> io::Result<(Admin, Confinement)> {
        let (connector, confinement) = match self {
            Self::Process(process) => (Connector::in_folder(process.folder.clone()), process.confinement.clone()),
            Self::Container(container) => container.start_envoy(run_dir).await?,
        };
        let mut status = node.status();
        let acknowledged = status.wait_for(|status| status.replies[Kind::Listener] == Reply::Ack);
        acknowledged.await.map(drop).map_err(io::Error::other)?;
        Ok((Admin::connect(connector).await?, confinement))
    }

    async fn stop(self) {
        match self {
            Self::Process(process) => process.stop().await,
            Self::Container(container) => container.stop().await,
        }
    }
}

impl Watchdog {
    fn describe_exit(&self) -> String {
        if self.memory_cap.as_ref().is_some_and(MemoryCap::was_exceeded) {
            format!("was killed for taking more than {} GiB of memory", confinement::MEMORY_BYTES >> 30)
        } else {
            "exited".to_owned()
        }
    }

    async fn within<T>(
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
                Ok(Err(_)) if tokio::time::timeout(EXIT_GRACE, self.log.ended()).await.is_ok() => self.describe_exit(),
                Ok(Err(error)) => format!("failed ({error})"),
                Err(_) => format!("let {deadline:?} pass"),
            },
            () = self.log.ended() => self.describe_exit(),
        };
        Err(Breakdown::Stopped { happened, awaited: awaited(), log: self.log.quote() })
    }
}

impl Envoy {
    pub async fn start(launch: Launch<'_>) -> Result<Self, Breakdown> {
        let started = Instant::now();
        // The ADS server gives a node's config to whoever names it, so the code of another run must not guess the id.
        let id = format!("chainproof-{:016x}", rand::random::<u64>());
        tracing::info!(node = id, program = ?launch.program, "starting Envoy");
        let node = launch.ads.node(&id);
        let (host, log) = Host::start(&launch, &id).await?;
        let memory_cap = match &host {
            Host::Process(process) => process.cap_memory()?,
            // Docker keeps that cap.
            Host::Container(_) => None,
        };
        let watchdog = Watchdog { log, deadline: launch.deadline, memory_cap };
        let extra = LEAST_START_DEADLINE.saturating_sub(launch.deadline);
        let awaited = || "it to start and connect to the ADS server".to_owned();
        let (admin, confinement) = match watchdog.within(extra, awaited, host.ready(&node, launch.run_dir)).await {
            Ok(ready) => ready,
            Err(breakdown) => {
                host.stop().await;
                return Err(breakdown);
            }
        };
        let identity = node.identity().cloned().unwrap_or_default();
        let types = Arc::new(identity.extensions.into_iter().flat_map(|extension| extension.type_urls).collect());
        let version = match identity.user_agent_version_type {
            Some(UserAgentVersionType::UserAgentBuildVersion(build)) => build.version,
            _ => None,
        };
        let version =
            version.map_or_else(Version::default, |built| Version(built.major_number, built.minor_number, built.patch));
        tracing::info!(node = id, %version, ?confinement, took = ?started.elapsed(), "Envoy is ready");
        Ok(Self { version, types, node, confinement, id, admin, host, watchdog, is_retired: false.into() })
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
        self.watchdog.within(extra, awaited, work).await
    }

    pub async fn admin(&self, path: &str) -> io::Result<String> {
        self.admin.get(path).await
    }

    /// What Lua, Wasm and Go have logged, or Envoy about them, since the last call. Envoy logs only warnings and worse.
    pub async fn code_log(&self) -> Result<Vec<CodeLine>, Breakdown> {
        self.catch_up().await?;
        Ok(self.watchdog.log.take_code_lines())
    }

    /// The lines with `chainproof-mark: ` that filters have logged since the last call, from there on and each once.
    pub async fn logged_marks(&self) -> Result<Vec<String>, Breakdown> {
        self.catch_up().await?;
        Ok(self.watchdog.log.take_notes())
    }

    async fn catch_up(&self) -> Result<(), Breakdown> {
        let caught_up = self.watchdog.log.catch_up(self.admin(MARK_PATH));
        self.within(|| "its log".to_owned(), caught_up).await
    }

    /// Says that the run at hand leaves something behind in it, so that no other may have it.
    pub fn retire(&self) {
        self.is_retired.store(true, Ordering::Relaxed);
    }

    pub fn is_retired(&self) -> bool {
        self.is_retired.load(Ordering::Relaxed)
    }

    pub fn has_exited(&self) -> bool {
        self.watchdog.log.ended().now_or_never().is_some()
    }

    /// The way to its listeners.
    pub fn connector(&self) -> Connector {
        self.admin.connector.clone()
    }

    /// Call it before serving a config that names a newly staged file.
    pub async fn receive_files(&self, run_dir: &RunDir) -> Result<(), Breakdown> {
        let Host::Container(container) = &self.host else { return Ok(()) };
        self.within(|| "its files to be copied".to_owned(), container.receive_files(run_dir)).await
    }

    pub async fn stop(self) {
        tracing::info!(node = self.id, has_exited = self.has_exited(), "stopping Envoy");
        self.host.stop().await;
    }
}
