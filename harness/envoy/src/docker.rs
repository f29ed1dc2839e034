//! The few things that chainproof asks of Docker. Every call has a deadline.

use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::Pin;
use std::time::Duration;

use chainproof_text::with_causes;
use futures_util::TryStreamExt;
use futures_util::future::join_all;
use testcontainers::bollard::models::{HostConfig, PortBinding};
use testcontainers::bollard::query_parameters::{
    BuildImageOptions, ListContainersOptions, RemoveContainerOptions, UploadToContainerOptions,
};
use testcontainers::bollard::{Docker, body_full};
use testcontainers::core::IntoContainerPort;
use testcontainers::core::client::docker_client_instance;
use testcontainers::runners::AsyncRunner;
use testcontainers::{ContainerAsync, GenericImage, ImageExt};
use tokio::io::AsyncBufRead;

const CALL_DEADLINE: Duration = Duration::from_secs(15);
pub const START_DEADLINE: Duration = Duration::from_secs(60);
const IMAGE_DEADLINE: Duration = Duration::from_secs(600);
/// No account has this id. With one that had, such as `nobody`, that account could look into the container's processes.
const USER: &str = "65533:65533";

#[derive(Clone, Debug, thiserror::Error)]
#[error("Docker failed while {doing}: {cause}")]
pub struct Error {
    doing: String,
    cause: String,
}

async fn call<T, E: std::error::Error + 'static>(
    doing: &str,
    deadline: Duration,
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, Error> {
    let failed = |cause| Error { doing: doing.to_owned(), cause };
    let answer =
        tokio::time::timeout(deadline, call).await.map_err(|_| failed(format!("no answer in {deadline:?}")))?;
    answer.map_err(|error| failed(with_causes(&error)))
}

async fn connect() -> Result<Docker, Error> {
    let docker = call("connecting", CALL_DEADLINE, docker_client_instance()).await?;
    call("connecting", CALL_DEADLINE, docker.ping()).await?;
    Ok(docker)
}

fn named(image: &str) -> GenericImage {
    let (name, tag) = image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((image, "latest"));
    GenericImage::new(name, tag)
}

pub async fn has_image(image: &str) -> Result<bool, Error> {
    let docker = connect().await?;
    Ok(call("looking for an image", CALL_DEADLINE, docker.inspect_image(image)).await.is_ok())
}

pub async fn pull(image: &str) -> Result<(), Error> {
    call(&format!("pulling {image}"), IMAGE_DEADLINE, named(image).pull_image()).await.map(drop)
}

/// `context` is a tar file with a Dockerfile.
pub async fn build(image: &str, context: Vec<u8>) -> Result<(), Error> {
    let docker = connect().await?;
    let options = BuildImageOptions {
        t: Some(image.to_owned()),
        dockerfile: "Dockerfile".into(),
        rm: true,
        forcerm: true,
        ..Default::default()
    };
    let steps = docker.build_image(options, None, Some(body_full(context.into()))).try_collect::<Vec<_>>();
    call(&format!("building {image}"), IMAGE_DEADLINE, steps).await.map(drop)
}

/// What [`remove_labelled`] finds containers by.
pub struct Label {
    pub key: &'static str,
    pub value: String,
}

/// A container on the default bridge network, with no mount and no privilege.
pub struct Spec {
    pub image: String,
    pub entrypoint: &'static str,
    pub arguments: Vec<String>,
    pub environment: Vec<(&'static str, String)>,
    pub label: Label,
    /// Published on a free port of 127.0.0.1. No other is, whatever the image exposes.
    pub port: u16,
    /// Swap included.
    pub memory_bytes: Option<u64>,
    /// Held until Docker has the container, even if the caller stops waiting.
    pub guard: Box<dyn Send>,
}

/// Dropping it leaves the container: testcontainers would block the runtime to remove it.
pub struct Container(ManuallyDrop<Box<ContainerAsync<GenericImage>>>);

fn publish_on_loopback(host: &mut HostConfig, port: u16) {
    let binding = PortBinding { host_ip: Some(Ipv4Addr::LOCALHOST.to_string()), host_port: Some(String::new()) };
    host.publish_all_ports = Some(false);
    host.port_bindings = Some(HashMap::from([(format!("{port}/tcp"), Some(vec![binding]))]));
}

impl Container {
    pub async fn start(spec: Spec) -> Result<Self, Error> {
        let Spec { image, entrypoint, arguments, environment, label, port, memory_bytes, guard } = spec;
        let mut request = named(&image)
            .with_entrypoint(entrypoint)
            .with_exposed_port(port.tcp())
            .with_cmd(arguments)
            .with_user(USER)
            .with_cap_drop("ALL")
            .with_security_opt("no-new-privileges")
            .with_label(label.key, label.value)
            .with_host_config_modifier(move |host| {
                host.memory = memory_bytes.map(u64::cast_signed);
                host.memory_swap = host.memory;
                publish_on_loopback(host, port);
            });
        for (name, value) in environment {
            request = request.with_env_var(name, value);
        }
        // On a task of its own, because testcontainers blocks the runtime when a start is dropped half-way.
        let started = tokio::spawn(async {
            let _guard = guard;
            let container = request.start().await.map_err(std::io::Error::other)?;
            std::io::Result::Ok(Self(ManuallyDrop::new(container.into())))
        });
        call(&format!("starting {image}"), START_DEADLINE, async { started.await? }).await
    }

    /// Ends when the container does.
    pub fn stderr(&self) -> Pin<Box<dyn AsyncBufRead + Send>> {
        self.0.stderr(true)
    }

    /// Where a port of the container is published.
    pub async fn address_of(&self, port: u16) -> Result<SocketAddr, Error> {
        let published = call("looking for the published port", CALL_DEADLINE, self.0.get_host_port_ipv4(port)).await?;
        Ok((Ipv4Addr::LOCALHOST, published).into())
    }

    /// Unpacks a tar file at the container's root.
    pub async fn upload(&self, archive: Vec<u8>) -> Result<(), Error> {
        let docker = connect().await?;
        let options = UploadToContainerOptions { path: "/".into(), ..Default::default() };
        let upload = docker.upload_to_container(self.0.id(), Some(options), body_full(archive.into()));
        call("copying files to a container", START_DEADLINE, upload).await
    }

    pub async fn remove(&self) -> Result<(), Error> {
        remove(&connect().await?, self.0.id()).await
    }
}

async fn remove(docker: &Docker, id: &str) -> Result<(), Error> {
    let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
    call("removing a container", CALL_DEADLINE, docker.remove_container(id, Some(options))).await
}

pub async fn remove_labelled(Label { key, value }: Label) -> Result<(), Error> {
    let docker = connect().await?;
    let filters = HashMap::from([("label".to_owned(), vec![format!("{key}={value}")])]);
    let options = ListContainersOptions { all: true, filters: Some(filters), ..Default::default() };
    let containers = call("listing containers", CALL_DEADLINE, docker.list_containers(Some(options))).await?;
    let ids = containers.iter().filter_map(|container| container.id.as_deref());
    join_all(ids.map(|id| remove(&docker, id))).await.into_iter().collect()
}
