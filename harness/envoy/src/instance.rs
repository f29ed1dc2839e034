//! One running Envoy.

use std::collections::HashSet;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use envoy_types::pb::envoy::config::core::v3::node::UserAgentVersionType;
use serde_json::Value;

use super::admin::Admin;
use super::container::Container;
use super::log::Log;
use super::process::Process;
use super::{Breakdown, Program, RunDir, Version};
use crate::ads::{Ads, Kind, Node, Reply};

/// Starting compiles the Wasm tracer, which is slow on a busy machine.
const LEAST_START_DEADLINE: Duration = Duration::from_secs(10);
/// How long a failed call may wait to turn out to be Envoy's exit.
const EXIT_GRACE: Duration = Duration::from_secs(1);

pub struct Launch<'a> {
    pub program: &'a Program,
    pub run_dir: &'a RunDir,
    pub ads: &'a Ads,
    pub ads_port: u16,
    pub node_id: String,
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
    admin: Option<Admin>,
    log: Log,
    host: Host,
    deadline: Duration,
}

fn bootstrap(launch: &Launch) -> Value {
    let mut bootstrap: Value =
        serde_saphyr::from_str(include_str!("../configs/bootstrap.yaml")).expect("bootstrap.yaml is well formed");
    bootstrap["node"]["id"] = launch.node_id.as_str().into();
    let endpoint = &mut bootstrap["static_resources"]["clusters"][0]["load_assignment"]["endpoints"][0]["lb_endpoints"]
        [0]["endpoint"];
    endpoint["address"]["socket_address"]["port_value"] = launch.ads_port.into();
    bootstrap["bootstrap_extensions"] = launch.bootstrap_extensions.clone();
    bootstrap
}

impl Envoy {
    pub async fn start(launch: Launch<'_>) -> Result<Self, Breakdown> {
        let node = launch.ads.node(&launch.node_id);
        let config =
            launch.run_dir.stage(&format!("{}.json", launch.node_id), bootstrap(&launch).to_string().as_bytes())?;
        let admin_file = config.with_extension("admin");
        let fixed = "--disable-hot-restart --concurrency 1 --drain-time-s 0 --drain-strategy immediate --log-level warn --skip-deprecated-logs";
        let paths = [
            "--config-path".into(),
            config.display().to_string(),
            "--admin-address-path".into(),
            admin_file.display().to_string(),
        ];
        let arguments: Vec<String> = fixed.split(' ').map(str::to_owned).chain(paths).collect();
        let environment = ("ENVOY_DYNAMIC_MODULES_SEARCH_PATH", launch.run_dir.path());
        let (host, log) = match launch.program {
            Program::Binary(path) => Process::start(path, &arguments, environment)
                .map(|(process, log)| (Host::Process(process.into()), log))?,
            Program::Image(image) => {
                let (container, log) = Container::start(image, &arguments, environment, launch.run_dir).await?;
                (Host::Container(container.into()), log)
            }
        };
        let deadline = launch.deadline.max(LEAST_START_DEADLINE);
        let mut envoy =
            Self { version: Version::default(), types: Arc::default(), node, admin: None, log, host, deadline };
        let ready = async {
            let mut status = envoy.node.status();
            status
                .wait_for(|status| status.replies[Kind::Listener as usize] == Reply::Ack)
                .await
                .map_err(io::Error::other)?;
            Admin::connect(
                std::fs::read_to_string(&admin_file)?.trim().parse::<SocketAddr>().map_err(io::Error::other)?,
            )
            .await
        };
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
        Ok(envoy)
    }

    /// Waits for something that Envoy has to do, until the deadline or Envoy's exit.
    pub async fn within<T>(
        &self,
        awaited: impl FnOnce() -> String,
        work: impl Future<Output = io::Result<T>>,
    ) -> Result<T, Breakdown> {
        let happened = tokio::select! {
            done = tokio::time::timeout(self.deadline, work) => match done {
                Ok(Ok(value)) => return Ok(value),
                Ok(Err(_)) if tokio::time::timeout(EXIT_GRACE, self.log.ended()).await.is_ok() => "exited".to_owned(),
                Ok(Err(error)) => format!("failed ({error})"),
                Err(_) => format!("let {:?} pass", self.deadline),
            },
            () = self.log.ended() => "exited".to_owned(),
        };
        Err(Breakdown::Stopped { happened, awaited: awaited(), log: self.log.quote() })
    }

    pub async fn admin(&self, path: &str) -> io::Result<String> {
        self.admin.as_ref().ok_or(io::ErrorKind::NotConnected)?.get(path).await
    }

    pub fn has_exited(&self) -> bool {
        futures_util::FutureExt::now_or_never(self.log.ended()).is_some()
    }

    pub async fn stop(self) {
        match self.host {
            Host::Process(process) => process.stop().await,
            Host::Container(container) => container.stop().await,
        }
    }
}
