//! The outside half of the relay. relay.lua has the protocol.

use std::io;
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use chainproof_confine::FileAccess;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::TcpStream;

use crate::confinement::SEAL_VARIABLE;
use crate::{ServerAddress, lua};

pub(crate) const BINARY: &str = "/usr/local/bin/envoy";
/// Envoy's working folder. Every container has a /dev/shm that any user can write.
pub(super) const FOLDER: &str = "/dev/shm/envoy";
pub(super) const PORT: u16 = 9900;
/// The secret is not among the arguments, since every account on the machine can list those.
pub(super) const SECRET_VARIABLE: &str = "CHAINPROOF_RELAY_SECRET";
/// Docker publishes the port before the relay listens, and has no event for that.
const RETRY: Duration = Duration::from_millis(10);

pub(crate) struct Relay {
    pub(super) address: SocketAddr,
    /// Keeps out other accounts, and other containers on the same bridge.
    pub(super) secret: String,
}

pub(super) struct Started {
    pub is_confined: bool,
    /// One line for each call that Envoy makes.
    pub calls: Lines<BufReader<TcpStream>>,
}

/// The arguments with which Envoy runs the relay: it runs a Lua filter's script when it validates a config.
pub(super) fn arguments(
    servers: &[ServerAddress],
    envoy_arguments: &[String],
    files: Option<&FileAccess>,
) -> Vec<String> {
    let command = std::iter::once(BINARY).chain(envoy_arguments.iter().map(String::as_str));
    let config = [
        format!("port = {PORT}"),
        format!("folder = {}", lua::string(FOLDER)),
        format!("secret_variable = {}", lua::string(SECRET_VARIABLE)),
        format!("seal_variable = {}", lua::string(SEAL_VARIABLE)),
        format!("harness_sockets = {}", lua::list(servers.iter().map(|server| &server.for_envoy))),
        format!("command = {}", lua::list(command)),
        format!("files = {}", files.map_or("nil".to_owned(), lua_table)),
        format!("landlock = (function() {} end)()", include_str!("landlock.lua")),
    ];
    let script = format!("local config = {{{}}}; {}", config.join(", "), include_str!("relay.lua"));
    let bootstrap = json!({"static_resources": {"listeners": [lua::listener_that_runs("relay", &script)]}});
    ["--mode", "validate", "--log-level", "error", "--config-yaml", &bootstrap.to_string()].map(str::to_owned).into()
}

fn lua_table(files: &FileAccess) -> String {
    let list = |paths: &[PathBuf]| lua::list(paths.iter().map(|path| path.as_os_str().as_bytes()));
    format!(
        "{{execute = {}, read = {}, write = {}, listen = {}}}",
        list(&files.execute),
        list(&files.read),
        list(&files.write),
        list(&files.listen)
    )
}

impl Relay {
    async fn ask(&self, request: &str) -> io::Result<TcpStream> {
        let mut stream = TcpStream::connect(self.address).await?;
        stream.set_nodelay(true)?;
        stream.write_all(format!("{} {request}\n", self.secret).as_bytes()).await?;
        stream.read_u8().await.map_err(|_| io::ErrorKind::ConnectionRefused)?;
        Ok(stream)
    }

    /// The caller sets the deadline.
    pub(super) async fn start_envoy(&self) -> io::Result<Started> {
        let control = loop {
            match self.ask("start").await {
                Ok(control) => break control,
                Err(_) => tokio::time::sleep(RETRY).await,
            }
        };
        let mut lines = BufReader::new(control).lines();
        let is_confined = lines.next_line().await?.is_some_and(|line| line == "confined");
        Ok(Started { is_confined, calls: lines })
    }

    /// Connects to a socket in Envoy's folder.
    pub async fn dial(&self, socket: &str) -> io::Result<TcpStream> {
        self.ask(&format!("dial {socket}")).await
    }

    /// Joins each call that Envoy makes to the harness's server of the same name.
    pub(super) async fn answer_all(
        self: Arc<Self>,
        mut started: Started,
        servers: Vec<ServerAddress>,
    ) -> io::Result<()> {
        while let Some(line) = started.calls.next_line().await? {
            let Some((id, socket)) = line.split_once(' ') else { continue };
            // Users' code runs in the container, so it gets no say in what is dialled out here.
            let server = servers.iter().find(|server| server.for_envoy == socket);
            if let (Ok(id), Some(server)) = (id.parse(), server) {
                tokio::spawn(self.clone().answer(id, server.clone()));
            }
        }
        Ok(())
    }

    async fn answer(self: Arc<Self>, id: u32, server: ServerAddress) -> io::Result<()> {
        let mut envoy = self.ask(&format!("answer {id}")).await?;
        let mut server = server.connect().await?;
        tokio::io::copy_bidirectional(&mut envoy, &mut server).await.map(drop)
    }
}
