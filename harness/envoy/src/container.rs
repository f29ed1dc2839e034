//! Envoy in a container. It shares the host's network, so that everything stays on loopback.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use chainproof_text::with_causes;
use testcontainers::bollard::Docker;
use testcontainers::bollard::query_parameters::{ListContainersOptions, RemoveContainerOptions};
use testcontainers::core::Mount;
use testcontainers::core::client::docker_client_instance;
use testcontainers::runners::AsyncRunner;
use testcontainers::{ContainerAsync, GenericImage, ImageExt};

use super::log::Log;
use super::{Breakdown, RunDir};

const RUN_LABEL: &str = "chainproof.run";
const CALL_DEADLINE: Duration = Duration::from_secs(15);
pub(super) const START_DEADLINE: Duration = Duration::from_secs(60);
const PULL_DEADLINE: Duration = Duration::from_secs(600);
pub(super) const BINARY: &str = "/usr/local/bin/envoy";

pub(super) async fn call<T, E: std::error::Error + 'static>(
    doing: &str,
    deadline: Duration,
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, Breakdown> {
    let failed = |cause| Breakdown::Docker { doing: doing.to_owned(), cause };
    let answer =
        tokio::time::timeout(deadline, call).await.map_err(|_| failed(format!("no answer in {deadline:?}")))?;
    answer.map_err(|error| failed(with_causes(&error)))
}

pub(super) async fn connect() -> Result<Docker, Breakdown> {
    let docker = call("connecting", CALL_DEADLINE, docker_client_instance()).await?;
    call("connecting", CALL_DEADLINE, docker.ping()).await?;
    Ok(docker)
}

fn named(image: &str) -> GenericImage {
    let (name, tag) = image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((image, "latest"));
    GenericImage::new(name, tag)
}

pub(super) async fn has_image(docker: &Docker, image: &str) -> bool {
    call("looking for an image", CALL_DEADLINE, docker.inspect_image(image)).await.is_ok()
}

/// Pulls a missing image ahead of the first start, because Ctrl-C can cut a pull short but has to wait for a start.
pub(super) async fn pull(image: String) -> Result<String, Breakdown> {
    if !has_image(&connect().await?, &image).await {
        eprintln!("Pulling the image {image}");
        drop(call(&format!("pulling {image}"), PULL_DEADLINE, named(&image).pull_image()).await?);
    }
    Ok(image)
}

/// Removed by [`Self::stop`], or by its label when the run ends.
pub(super) struct Container(std::mem::ManuallyDrop<ContainerAsync<GenericImage>>);

impl Container {
    pub async fn start(
        image: &str,
        arguments: &[String],
        environment: (&str, &Path),
        run_dir: &RunDir,
    ) -> Result<(Self, Log), Breakdown> {
        let (label, starting) = run_dir.claim_container().await?;
        let folder = run_dir.path().display().to_string();
        let request = named(image)
            .with_entrypoint(BINARY)
            .with_cmd(arguments)
            .with_network("host")
            .with_env_var(environment.0, environment.1.display().to_string())
            .with_user(format!("{}:{}", rustix::process::getuid().as_raw(), rustix::process::getgid().as_raw()))
            .with_mount(Mount::bind_mount(&folder, &folder))
            .with_label(RUN_LABEL, label);
        // On a task of its own, because testcontainers blocks the runtime when a start is dropped half-way.
        let started = tokio::spawn(async {
            let _starting = starting;
            request.start().await.map(std::mem::ManuallyDrop::new).map_err(std::io::Error::other)
        });
        let container = call(&format!("starting {image}"), START_DEADLINE, async { started.await? }).await?;
        let log = Log::follow(Some(container.stderr(true)));
        Ok((Self(container), log))
    }

    pub async fn stop(self) {
        if let Ok(docker) = connect().await {
            drop(remove(&docker, self.0.id()).await);
        }
    }
}

async fn remove(docker: &Docker, id: &str) -> Result<(), Breakdown> {
    let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
    call("removing a container", CALL_DEADLINE, docker.remove_container(id, Some(options))).await
}

pub(super) async fn remove_all(run: &str) -> Result<(), Breakdown> {
    let docker = connect().await?;
    let filters = HashMap::from([("label".to_owned(), vec![format!("{RUN_LABEL}={run}")])]);
    let options = ListContainersOptions { all: true, filters: Some(filters), ..Default::default() };
    let containers = call("listing containers", CALL_DEADLINE, docker.list_containers(Some(options))).await?;
    let removals = containers.iter().filter_map(|container| container.id.as_deref()).map(|id| remove(&docker, id));
    futures_util::future::join_all(removals).await.into_iter().collect()
}
