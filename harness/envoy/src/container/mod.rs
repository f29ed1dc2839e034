//! Envoy in a container on an ordinary bridge network, with no mount.
//!
//! Docker Desktop, rootless Docker and Podman agree on one way across: from this machine to a published port. So a relay
//! in the container takes every connection on one such port, those that Envoy makes included. Envoy then has the
//! addresses that it has as a process, on a loopback of its own, and nothing here listens beyond loopback.

mod relay;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use chainproof_remote::archive::{self, Content};
use chainproof_remote::docker::{self, Spec};
pub(super) use relay::Relay;
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use super::log::Log;
use super::{Breakdown, RunDir, say};

pub(super) const RUN_LABEL: &str = "chainproof.run";
pub(super) const BINARY: &str = "/usr/local/bin/envoy";
/// Like the relay's, it is below the ports that are given out as free ones.
pub(super) const ADMIN_PORT: u16 = 9901;

/// Pulls a missing image ahead of the first start, because Ctrl-C can cut a pull short but has to wait for a start.
pub(super) async fn pull(image: String) -> Result<String, Breakdown> {
    if !docker::has_image(&image).await? {
        say(&format!("Pulling the image {image}"));
        docker::pull(&image).await?;
    }
    Ok(image)
}

/// Removed by [`Self::stop`], or by its label when the run ends.
pub(super) struct Container {
    docker: docker::Container,
    secret: String,
    harness_ports: Vec<u16>,
    /// How many of the run's staged files it has.
    copied: Mutex<usize>,
    answering: Mutex<JoinSet<io::Result<()>>>,
}

impl Container {
    /// Starts the relay, which holds Envoy back until [`Self::start_envoy`].
    pub async fn start(
        image: &str,
        arguments: &[String],
        environment: Vec<(&'static str, String)>,
        harness_ports: &[u16],
        run_dir: &RunDir,
    ) -> Result<(Self, Log), Breakdown> {
        let (run, starting) = run_dir.claim_container().await?;
        let secret = format!("{:032x}", rand::random::<u128>());
        let spec = Spec {
            image: image.to_owned(),
            entrypoint: BINARY,
            arguments: relay::arguments(&secret, harness_ports, arguments),
            environment,
            label: (RUN_LABEL, run),
            port: relay::PORT,
            guard: Box::new(starting),
        };
        let docker = docker::Container::start(spec).await?;
        let log = Log::follow(Some(docker.stderr()));
        let harness_ports = harness_ports.to_vec();
        Ok((Self { docker, secret, harness_ports, copied: Mutex::default(), answering: Mutex::default() }, log))
    }

    pub async fn start_envoy(&self, run_dir: &RunDir) -> io::Result<Arc<Relay>> {
        self.receive_files(run_dir).await?;
        let address = self.docker.address_of(relay::PORT).await.map_err(io::Error::other)?;
        let relay = Arc::new(Relay { address, secret: self.secret.clone() });
        let calls = relay.start_envoy().await;
        self.answering.lock().await.spawn(relay.clone().answer_all(calls, self.harness_ports.clone()));
        Ok(relay)
    }

    /// Copies the files that were staged since the last time, to the paths that they have here.
    pub async fn receive_files(&self, run_dir: &RunDir) -> io::Result<()> {
        let mut copied = self.copied.lock().await;
        let staged = run_dir.staged_after(*copied);
        if !staged.is_empty() {
            let files: BTreeMap<_, _> = staged.iter().map(|path| (path.clone(), Content::File(path.clone()))).collect();
            self.docker.upload(archive::pack(files)?).await.map_err(io::Error::other)?;
            *copied += staged.len();
        }
        Ok(())
    }

    pub async fn stop(self) {
        drop(self.docker.remove().await);
    }
}
