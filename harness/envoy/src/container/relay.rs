//! The outside half of the relay. relay.lua has the protocol.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use chainproof_text::join;
use chainproof_xds::names::HCM_TYPE;
use chainproof_xds::proto::any;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

pub(super) const PORT: u16 = 9900;
/// Docker publishes the port before the relay listens, and has no event for that.
const RETRY: Duration = Duration::from_millis(10);

pub(crate) struct Relay {
    pub(super) address: SocketAddr,
    /// Keeps out other containers on the same bridge.
    pub(super) secret: String,
}

/// The arguments with which Envoy runs the relay: it runs a Lua filter's script when it validates a config.
pub(super) fn arguments(secret: &str, harness_ports: &[u16], envoy_arguments: &[String]) -> Vec<String> {
    let words = std::iter::once(super::BINARY).chain(envoy_arguments.iter().map(String::as_str));
    let script = format!(
        "local config = {{secret = {}, port = {PORT}, harness_ports = {{{}}}, command = {{{}}}}}; {}",
        lua_string(secret),
        join(harness_ports, ", "),
        join(words.map(lua_string), ", "),
        include_str!("relay.lua"),
    );
    let lua =
        any("envoy.extensions.filters.http.lua.v3.Lua", json!({"default_source_code": {"inline_string": script}}));
    let manager =
        json!({"stat_prefix": "relay", "route_config": {}, "http_filters": [{"name": "relay", "typed_config": lua}]});
    let listener = json!({
        "address": {"socket_address": {"address": "127.0.0.1", "port_value": 0}},
        "filter_chains": [{"filters": [{"name": "relay", "typed_config": any(HCM_TYPE, manager)}]}],
    });
    let bootstrap = json!({"static_resources": {"listeners": [listener]}}).to_string();
    ["--mode", "validate", "--log-level", "error", "--config-yaml", &bootstrap].map(str::to_owned).into()
}

fn lua_string(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if !b"'\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03}"),
    };
    format!("'{}'", join(text.bytes().map(escape), ""))
}

async fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

impl Relay {
    async fn ask(&self, request: &str) -> io::Result<TcpStream> {
        let mut stream = connect(self.address).await?;
        stream.write_all(format!("{} {request}\n", self.secret).as_bytes()).await?;
        stream.read_u8().await.map_err(|_| io::ErrorKind::ConnectionRefused)?;
        Ok(stream)
    }

    /// Gives the connection on which Envoy's calls are announced. The caller sets the deadline.
    pub(super) async fn start_envoy(&self) -> TcpStream {
        loop {
            match self.ask("start").await {
                Ok(calls) => return calls,
                Err(_) => tokio::time::sleep(RETRY).await,
            }
        }
    }

    /// Connects to an address on the container's loopback.
    pub async fn dial(&self, address: SocketAddr) -> io::Result<TcpStream> {
        self.ask(&format!("dial {} {}", address.ip(), address.port())).await
    }

    /// Joins each call that Envoy makes to the same port on this machine's loopback.
    pub(super) async fn answer_all(self: Arc<Self>, calls: TcpStream, harness_ports: Vec<u16>) -> io::Result<()> {
        let mut calls = BufReader::new(calls).lines();
        while let Some(line) = calls.next_line().await? {
            let call = line.split_once(' ').and_then(|(id, port)| Some((id.parse().ok()?, port.parse().ok()?)));
            // Users' code runs in the container, so it does not get to choose the port.
            if let Some((id, port)) = call.filter(|(_, port)| harness_ports.contains(port)) {
                tokio::spawn(self.clone().answer(id, port));
            }
        }
        Ok(())
    }

    async fn answer(self: Arc<Self>, id: u32, port: u16) -> io::Result<()> {
        let mut envoy = self.ask(&format!("answer {id}")).await?;
        let mut server = connect((Ipv4Addr::LOCALHOST, port).into()).await?;
        tokio::io::copy_bidirectional(&mut envoy, &mut server).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_stays_text_in_the_script() {
        assert_eq!(lua_string("/tmp/it's \\ é\n1"), r"'/tmp/it\039s \092 \195\169\0101'");
    }
}
