//! docker-compose.yml, driven with real requests.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use crate::containers::daemon;
use crate::rig::{PATIENCE, Rig, wait_for};
use crate::support::{Done, project, skip};

/// A Compose project and its image, both removed when it is dropped.
struct Stack {
    program: &'static [&'static str],
    name: String,
}

impl Stack {
    fn image(&self) -> String {
        format!("chainproof:{}", self.name)
    }

    fn compose(&self, arguments: &str) -> std::io::Result<Done> {
        let mut command = Command::new(self.program[0]);
        command.args(&self.program[1..]).args(["--project-name", &self.name]).args(arguments.split(' '));
        command.current_dir(project("")).env("CHAINPROOF_COMPOSE_IMAGE", self.image()).env("CHAINPROOF_PORT", "0");
        command.output().map(Done::from)
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        let _ = self.compose("down --timeout 1");
        let _ = Command::new("docker").args(["rmi", &self.image()]).output();
    }
}

/// `None` until Envoy listens.
fn get(address: &str, headers: &str) -> Option<String> {
    let (mut stream, mut reply) = (TcpStream::connect(address).ok()?, String::new());
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    write!(stream, "GET /mcp HTTP/1.1\r\nhost: example.com\r\nconnection: close\r\n{headers}\r\n").ok()?;
    stream.read_to_string(&mut reply).ok().filter(|&length| length > 0).map(|_| reply)
}

/// The scenario's own filters, in the order of the request trace.
fn reached(reply: &str) -> Vec<&'static str> {
    let trace = reply.lines().find_map(|line| line.strip_prefix("x-chainproof-request:")).expect(reply);
    let own = |mark: &str| ["quota", "rag-mcp", "jwt-auth"].into_iter().find(|name| mark.contains(name));
    let mut names: Vec<_> = trace.split([' ', ',']).filter_map(own).collect();
    names.dedup();
    names
}

#[test]
fn compose_serves_rag_mcp_behind_jwt_auth_on_loopback() {
    let Some(_) = daemon() else { return };
    let is_installed = |program: &&[&str]| {
        Command::new(program[0]).args(&program[1..]).arg("version").output().is_ok_and(|output| output.status.success())
    };
    let Some(program) = [&["docker", "compose"][..], &["docker-compose"]].into_iter().find(is_installed) else {
        return skip("Docker Compose is not installed");
    };
    let stack = Stack { program, name: format!("chainproof-test-{:08x}", rand::random::<u32>()) };
    Rig::new().run(&format!("image --tag {}", stack.image())).exits(0);
    stack.compose("up -d").unwrap().exits(0);
    let published = stack.compose("port serve 10000").unwrap().exits(0).stdout;
    assert!(published.starts_with("127.0.0.1:"), "{published}");

    let anonymous = wait_for("Envoy to answer", || get(published.trim(), ""));
    assert!(anonymous.starts_with("HTTP/1.1 401"), "{anonymous}");
    assert_eq!(reached(&anonymous), ["jwt-auth"], "{anonymous}");
    let known = get(published.trim(), "authorization: Bearer test\r\n").unwrap();
    assert!(known.starts_with("HTTP/1.1 200"), "{known}");
    assert_eq!(reached(&known), ["jwt-auth", "rag-mcp", "quota"], "{known}");
}
