//! Envoy in containers of the local image.

use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use rstest::rstest;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinHandle;

use crate::peers::{Gate, RUNTIME, Relay, listen};
use crate::rig::{Rig, Running, SOUND, assert_only_the_first_broke_down, start, wait_for};
use crate::support::{Done, project, skip};

pub const LOCAL: &str = "--runtime container --image local";

pub fn docker(arguments: &[&str]) -> String {
    Done::from(Command::new("docker").args(arguments).output().unwrap()).exits(0).stdout
}

/// The daemon's socket, once the local image is built. Without Docker, the test is skipped.
pub fn daemon() -> Option<&'static PathBuf> {
    static SOCKET: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        Command::new("docker").arg("version").output().ok().filter(|output| output.status.success())?;
        let host = docker(&["context", "inspect", "--format", "{{.Endpoints.docker.Host}}"]);
        let socket = host.trim().strip_prefix("unix://")?.into();
        let rig = Rig::new();
        rig.write("a.yaml", SOUND);
        rig.run(&format!("run a.yaml {LOCAL}")).exits(0);
        Some(socket)
    });
    if SOCKET.is_none() {
        skip("Docker is not running on this machine");
    }
    SOCKET.as_ref()
}

pub fn containers_of(run: &str) -> Vec<String> {
    let listing = docker(&["ps", "--all", "--quiet", "--filter", &format!("label=chainproof.run={run}")]);
    listing.lines().map(str::to_owned).collect()
}

/// A run that waits at a gate, with its container up.
struct Held {
    running: Running,
    gate: Gate,
    /// The name of its temporary folder, and its containers' label.
    id: String,
    container: String,
}

impl Held {
    /// `command` must run `a.yaml`.
    fn start(rig: &Rig, command: &mut Command) -> Self {
        let (gate, others) = (Gate::new(), rig.list("tmp"));
        rig.write("a.yaml", gate.scenario()).write("b.yaml", SOUND);
        let running = start(command.args(LOCAL.split(' ')));
        gate.wait_for_the_run();
        let id = rig.list("tmp").into_iter().find(|id| !others.contains(id)).unwrap();
        let [container] = containers_of(&id).try_into().unwrap();
        Self { running, gate, id, container }
    }
}

#[track_caller]
fn assert_nothing_is_left(rig: &Rig, run: &str) {
    assert_eq!(containers_of(run), [""; 0]);
    rig.assert_no_temporary_files();
}

#[test]
fn containers_pass_against_the_goldens_of_processes() {
    let Some(_) = daemon() else { return };
    let rig = Rig::new();
    let mut command = rig.command(&format!("run {LOCAL} --format json"));
    let report = start(command.arg(project("scenarios/mixed-sort"))).finish().exits(0).json();
    for result in report["results"].as_array().unwrap() {
        assert_eq!([&result["runtime"], &result["outcome"]], ["container", "pass"]);
    }
}

#[test]
fn a_container_is_on_the_bridge_with_no_mount_and_one_port_on_loopback() {
    let Some(socket) = daemon() else { return };
    let rig = Rig::new();
    let held = Held::start(&rig, &mut rig.unprivileged("run a.yaml", socket.metadata().unwrap().gid()));
    let inspected: Value = serde_json::from_str(&docker(&["inspect", &held.container])).unwrap();
    let container = &inspected[0];
    let networks = container["NetworkSettings"]["Networks"].as_object().unwrap();
    assert_eq!(Vec::from_iter(networks.keys()), ["bridge"]);
    assert_eq!([&container["Mounts"], &container["Config"]["User"]], [&json!([]), &json!("65533:65533")]);
    let published = docker(&["port", &held.container]);
    let [(_, address)] = Vec::from_iter(published.lines().filter_map(|line| line.split_once(" -> ")))[..] else {
        panic!("{published}")
    };
    assert!(address.starts_with("127.0.0.1:"), "{published}");

    // Without the run's secret, the port does not lead to Envoy's admin interface.
    let mut stranger = std::net::TcpStream::connect(address).unwrap();
    stranger.write_all(b"0 dial admin.sock\n").unwrap();
    assert_eq!(stranger.read(&mut [0]).unwrap_or(0), 0);
    held.gate.open();
    held.running.finish().exits(0);
    assert_nothing_is_left(&rig, &held.id);
}

#[rstest]
#[case::killed("KILL", "Envoy exited")]
#[case::hung("STOP", "Envoy let 5s pass")]
fn a_container_that_stops_mid_run_costs_one_scenario(#[case] signal: &str, #[case] happened: &str) {
    let Some(_) = daemon() else { return };
    let rig = Rig::new();
    let held = Held::start(&rig, &mut rig.command("run a.yaml b.yaml --jobs 1 --timeout 5 --format json"));
    docker(&["kill", "--signal", signal, &held.container]);
    held.gate.open();
    assert_only_the_first_broke_down(held.running.finish(), &[happened, "waited for its A", "Envoy's log"]);
    assert_nothing_is_left(&rig, &held.id);
}

#[test]
fn ctrl_c_leaves_no_container() {
    let Some(_) = daemon() else { return };
    let rig = Rig::new();
    let held = Held::start(&rig, &mut rig.command("run a.yaml"));
    held.running.signal(Signal::INT);
    held.running.finish().exits(130);
    assert_nothing_is_left(&rig, &held.id);
}

#[test]
fn ctrl_c_while_docker_creates_containers_leaves_none() {
    let Some(_) = daemon() else { return };
    let rig = Rig::new();
    rig.write("a.yaml", SOUND);
    let running = start(&mut rig.command(&format!("run a.yaml {LOCAL} --repeat 1000 --isolate --jobs 4")));
    let has_claimed = |id: &String| rig.path("tmp").join(id).join("containers").exists();
    let id = wait_for("a container to be asked for", || rig.list("tmp").into_iter().find(has_claimed));
    running.signal(Signal::INT);
    running.finish().exits(130);
    assert_nothing_is_left(&rig, &id);
}

#[test]
fn the_next_run_removes_a_killed_runs_container_and_spares_a_live_runs() {
    let Some(_) = daemon() else { return };
    let rig = Rig::new();
    let [killed, live] = [(); 2].map(|()| Held::start(&rig, &mut rig.command("run a.yaml")));
    killed.running.signal(Signal::KILL);
    killed.running.finish();
    assert_eq!(containers_of(&killed.id), [killed.container]);

    rig.run("run b.yaml").exits(0);
    assert_eq!(containers_of(&killed.id), [""; 0]);
    assert_eq!(containers_of(&live.id), [live.container]);
    live.gate.open();
    live.running.finish().exits(0);
    assert_nothing_is_left(&rig, &live.id);
}

#[rstest]
#[case::absent(false)]
#[case::stopped(true)]
fn without_docker_the_ways_out_are_named(#[case] left_its_socket: bool) {
    let rig = Rig::new();
    rig.write("a.yaml", SOUND);
    if left_its_socket {
        drop(std::os::unix::net::UnixListener::bind(rig.path("docker.sock")).unwrap());
    }
    let mut command = rig.command(&format!("run a.yaml {LOCAL}"));
    let done = start(command.env("DOCKER_HOST", docker_host(&rig))).finish();
    done.exits(3).says("start Docker").says("--runtime process");
    rig.assert_no_temporary_files();
}

fn docker_host(rig: &Rig) -> String {
    format!("unix://{}", rig.path("docker.sock").display())
}

/// Makes the daemon reachable at [`docker_host`]. The task accepts the connections.
fn relay_docker(rig: &Rig, socket: &'static PathBuf) -> (Relay, JoinHandle<()>) {
    let (relay, listener) = (Relay::default(), RUNTIME.block_on(async { UnixListener::bind(rig.path("docker.sock")) }));
    let (joiner, listener) = (relay.clone(), listener.unwrap());
    let accepting = RUNTIME.spawn(async move {
        while let Ok((near, _)) = listener.accept().await {
            joiner.join(near, UnixStream::connect(socket).await.unwrap());
        }
    });
    (relay, accepting)
}

#[test]
fn losing_docker_mid_run_is_an_error_and_the_next_run_cleans_up() {
    let Some(socket) = daemon() else { return };
    let rig = Rig::new();
    let (relay, accepting) = relay_docker(&rig, socket);
    let held = Held::start(&rig, rig.command("run a.yaml b.yaml --jobs 1").env("DOCKER_HOST", docker_host(&rig)));
    accepting.abort();
    RUNTIME.block_on(accepting).unwrap_err();
    relay.cut();
    held.gate.open();
    held.running.finish().exits(3).says("start Docker");
    assert_eq!(containers_of(&held.id), [held.container]);

    rig.run("run b.yaml").exits(0);
    assert_nothing_is_left(&rig, &held.id);
}

#[test]
fn an_image_that_cannot_be_pulled_is_reported_once() {
    let Some(_) = daemon() else { return };
    let (rig, (registry, address)) = (Rig::new(), listen());
    RUNTIME.spawn(axum::serve(registry, axum::Router::new()).into_future());
    rig.write("a.yaml", SOUND).write("b.yaml", SOUND);
    let done = rig.run(&format!("run a.yaml b.yaml --image {address}/envoy:none")).exits(3).says("--image local");
    assert_eq!(done.stderr.matches("Docker failed while pulling").count(), 1, "{}", done.stderr);
}
