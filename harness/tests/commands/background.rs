//! Processes and servers that run beside a test, on loopback, and end with it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, mpsc};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::fixtures::{mesh, text, two_plugins};
use crate::support::{Folder, project};

const DEADLINE: Duration = Duration::from_secs(60);

pub struct Process {
    child: Child,
    lines: mpsc::Receiver<String>,
}

impl Process {
    pub fn start(mut command: Command) -> Self {
        let (reader, writer) = std::io::pipe().unwrap();
        let child = command.stdin(Stdio::null()).stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(reader).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { child, lines }
    }

    /// Both outputs since the last call, up to and with the line that holds `needle`.
    #[track_caller]
    pub fn until(&self, needle: &str) -> String {
        let (deadline, mut seen) = (Instant::now() + DEADLINE, String::new());
        while let Ok(line) = self.lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            seen += &format!("{line}\n");
            if line.contains(needle) {
                return seen;
            }
        }
        panic!("no `{needle}` came, only\n{seen}");
    }

    /// The address that ends the line that holds `needle`.
    #[track_caller]
    fn address_after(&self, needle: &str) -> SocketAddr {
        self.until(needle).split_whitespace().last().unwrap().parse().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Ctrl-C, so that it tidies up.
        let _ =
            rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), rustix::process::Signal::INT);
        let deadline = Instant::now() + DEADLINE;
        while self.lines.recv_timeout(deadline.saturating_duration_since(Instant::now())).is_ok() {}
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// `chainproof serve` on free ports, and the address of its ADS server.
pub fn serve(folder: &Folder, arguments: &str) -> (Process, SocketAddr) {
    let process = Process::start(folder.command(&format!("serve {arguments} --ads 127.0.0.1:0 --listen 127.0.0.1:0")));
    let address = process.address_after("ADS is on");
    (process, address)
}

/// The pinned binary, which a first run puts in the cache.
static ENVOY: LazyLock<PathBuf> = LazyLock::new(|| {
    use etcetera::BaseStrategy;
    let explained = mesh(&two_plugins()).run("explain mesh.yaml --observe --runtime process --format json").exits(0);
    let default = || etcetera::choose_base_strategy().unwrap().cache_dir().join("chainproof");
    let cache = std::env::var_os("CHAINPROOF_CACHE").map_or_else(default, PathBuf::from);
    cache.join(format!("envoy-{}-{}/envoy", text(&explained.json()["observed"]["envoy"]), std::env::consts::ARCH))
});

/// An Envoy that the harness knows nothing of.
pub struct Envoy {
    process: Process,
    admin: SocketAddr,
}

impl Envoy {
    /// Returns once its listeners serve.
    pub fn start(mut bootstrap: Value) -> Self {
        bootstrap["admin"] = json!({"address": {"socket_address": {"address": "127.0.0.1", "port_value": 0}}});
        let (folder, mut command) = (Folder::new(), Command::new(&*ENVOY));
        folder.write("envoy.json", bootstrap.to_string());
        command.args(["--disable-hot-restart", "--concurrency", "1", "-c"]).arg(folder.path("envoy.json"));
        command.args(["--drain-time-s", "0"]);
        let process = Process::start(command);
        let admin = process.address_after("admin address:");
        process.until("starting workers");
        Self { process, admin }
    }

    /// Started from the project's own bootstrap.
    pub fn fed_by(ads: SocketAddr, node: &str) -> Self {
        let written = std::fs::read_to_string(project("envoy-configs/bootstrap.yaml")).unwrap();
        let mut bootstrap: Value = serde_saphyr::from_str(&written.replace("18000", &ads.port().to_string())).unwrap();
        bootstrap["node"]["id"] = node.into();
        Self::start(bootstrap)
    }

    pub fn dump(&self) -> String {
        get(self.admin, "/config_dump").1
    }

    /// Sends `GET /` until the head of the reply is as wanted. Envoy announces no listener swap, so this polls, at the
    /// pace of its replies.
    #[track_caller]
    pub fn replies(&self, is_wanted: impl Fn(&str) -> bool) -> String {
        let (deadline, mut head) = (Instant::now() + DEADLINE, String::new());
        while Instant::now() < deadline {
            let listeners = get(self.admin, "/listeners").1;
            if let Some(address) = listeners.lines().find_map(|line| line.rsplit("::").next()?.parse().ok()) {
                head = try_get(address, "/").unwrap_or_default().0;
                if is_wanted(&head) {
                    return head;
                }
            }
        }
        panic!("the last reply was\n{head}\n{}", self.process.lines.try_iter().collect::<Vec<_>>().join("\n"));
    }
}

/// The head and the body of the reply.
fn get(address: SocketAddr, path: &str) -> (String, String) {
    try_get(address, path).unwrap()
}

fn try_get(address: SocketAddr, path: &str) -> std::io::Result<(String, String)> {
    let (mut stream, mut reply) = (TcpStream::connect(address)?, String::new());
    stream.set_read_timeout(Some(DEADLINE))?;
    write!(stream, "GET {path} HTTP/1.1\r\nhost: example.com\r\nconnection: close\r\n\r\n")?;
    stream.read_to_string(&mut reply)?;
    let (head, mut rest) = reply.split_once("\r\n\r\n").unwrap_or_default();
    let mut body = String::new();
    while let Some((size, after)) = rest.split_once("\r\n").filter(|_| head.contains("chunked")) {
        let (chunk, after) = after.split_at(usize::from_str_radix(size, 16).unwrap());
        body += chunk;
        rest = &after[2..];
    }
    Ok((head.to_owned(), body + rest))
}

/// A server of the test's own.
pub struct Server {
    pub address: SocketAddr,
    _runtime: tokio::runtime::Runtime,
}

impl Server {
    pub fn start<F: Future<Output: Send> + Send + 'static>(work: impl FnOnce(tokio::net::TcpListener) -> F) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        runtime.spawn(work(listener));
        Self { address, _runtime: runtime }
    }

    /// Answers each request from its path and body, and reports them.
    pub fn http(
        answer: impl Fn(&str, &[u8]) -> (u16, Vec<u8>) + Clone + Send + Sync + 'static,
    ) -> (Self, mpsc::Receiver<(String, Vec<u8>)>) {
        let (sender, requests) = mpsc::channel();
        let handle = async move |uri: axum::http::Uri, body: bytes::Bytes| {
            let _ = sender.send((uri.path().to_owned(), body.to_vec()));
            let (status, reply) = answer(uri.path(), &body);
            (axum::http::StatusCode::from_u16(status).unwrap(), reply)
        };
        let router = axum::Router::new().fallback(move |uri, body| {
            let handle = handle.clone();
            async move { handle(uri, body).await }
        });
        (Self::start(async |listener| axum::serve(listener, router).await), requests)
    }
}
