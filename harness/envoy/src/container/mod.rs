//! Envoy in a container on an ordinary bridge network, with no mount.
//!
//! Docker Desktop, rootless Docker and Podman agree on one way across: from this machine to a published port. So a
//! relay in the container takes every connection on one such port, those that Envoy makes included. Envoy then has the
//! sockets that it has as a process, and nothing here listens beyond loopback.

mod relay;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chainproof_confine::Unavailable;
pub(super) use relay::{BINARY, Relay};
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use super::log::Log;
use super::{Breakdown, Confinement, Connector, RunDir, ServerAddress, confinement};
use crate::archive::{self, Content};
use crate::docker::{self, Spec};
use crate::progress::say;

/// Where images keep the loader and the libraries.
const LIBRARIES: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];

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
    servers: Vec<ServerAddress>,
    confinement: Confinement,
    /// How many of the run's staged files it has.
    copied: Mutex<usize>,
    answering: Mutex<JoinSet<io::Result<()>>>,
}

impl Container {
    /// Starts the relay, which holds Envoy back until [`Self::start_envoy`].
    pub async fn start(
        image: &str,
        arguments: &[String],
        mut environment: Vec<(&'static str, String)>,
        servers: Vec<ServerAddress>,
        confinement: Confinement,
        run_dir: &RunDir,
    ) -> Result<(Self, Log), Breakdown> {
        let (label, starting) = run_dir.claim_container().await?;
        let secret = format!("{:032x}", rand::random::<u128>());
        environment.push((relay::SECRET_VARIABLE, secret.clone()));
        let program = LIBRARIES.into_iter().chain([BINARY]).map(PathBuf::from).collect();
        let files = match confinement {
            Confinement::Confined => Some(confinement::file_access(program, run_dir, Path::new(relay::FOLDER))),
            Confinement::NotAskedFor | Confinement::Unavailable(_) => None,
        };
        let spec = Spec {
            image: image.to_owned(),
            entrypoint: BINARY,
            arguments: relay::arguments(&servers, arguments, files.as_ref()),
            environment,
            label,
            port: relay::PORT,
            memory_bytes: files.is_some().then_some(confinement::MEMORY_BYTES),
            guard: Box::new(starting),
        };
        let docker = docker::Container::start(spec).await?;
        let log = Log::follow(Some(docker.stderr()));
        Ok((Self { docker, secret, servers, confinement, copied: Mutex::default(), answering: Mutex::default() }, log))
    }

    /// Also says how Envoy is confined, which depends on the kernel that the Docker daemon runs on.
    pub async fn start_envoy(&self, run_dir: &RunDir) -> io::Result<(Connector, Confinement)> {
        self.receive_files(run_dir).await?;
        let address = self.docker.address_of(relay::PORT).await.map_err(io::Error::other)?;
        let relay = Arc::new(Relay { address, secret: self.secret.clone() });
        let started = relay.start_envoy().await?;
        let confinement = match &self.confinement {
            Confinement::Confined if !started.is_confined => Confinement::Unavailable(Unavailable::NoLandlock),
            planned => planned.clone(),
        };
        self.answering.lock().await.spawn(relay.clone().answer_all(started, self.servers.clone()));
        Ok((Connector::through(relay), confinement))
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
