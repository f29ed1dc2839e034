//! What users' code can reach from inside Envoy, and what other accounts can reach of a run.

use std::fs;
use std::io::Read;
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::PathBuf;

use rstest::rstest;
use serde_json::{Value, json};

use crate::containers::{LOCAL, containers_of, daemon, docker};
use crate::peers::Gate;
use crate::rig::{NOBODY, PATIENCE, Rig, SOUND, assert_only_the_first_broke_down, envoy, start};
use crate::support::skip;

/// The C functions that the attempts call, since removing Lua's `io` and `os` would leave these.
const PRELUDE: &str = r#"
local ffi = require("ffi")
local C = ffi.C
ffi.cdef([[
  struct internet { uint16_t family, port; uint8_t host[4], padding[8]; };
  struct unix { uint16_t family; char path[108]; };
  int socket(int, int, int); int connect(int, const void *, uint32_t); uint16_t htons(uint16_t);
  int bind(int, const void *, uint32_t); int listen(int, int);
  int sendto(int, const char *, size_t, int, const void *, uint32_t);
  int open(const char *, int); int truncate(const char *, long); int chmod(const char *, int);
  int posix_spawn(int *, const char *, void *, void *, const char **, void *); int execv(const char *, void *);
  int kill(int, int); int getpid(void); intptr_t mmap(void *, size_t, int, int, int, long);
]])
local function loopback(port)
  return ffi.new("struct internet", 2, C.htons(port), {127, 0, 0, 1})
end
local function listens()
  local socket = C.socket(2, 1, 0)
  return C.bind(socket, loopback(0), 16) == 0 and C.listen(socket, 1) == 0
end
local function dials_socket(path)
  return C.connect(C.socket(1, 1, 0), ffi.new("struct unix", 1, path), 2 + #path) == 0
end
local function spawns(program)
  return C.posix_spawn(ffi.new("int[1]"), program, nil, nil, ffi.new("const char *[3]", program, "--version", nil), nil) == 0
end
"#;

/// What each attempt does, and Lua that is true if it works. `note` is a file that every account may change.
const ATTEMPTS: &[(&str, &str)] = &[
    ("read a file", "io.open(note)"),
    ("read a file from C", "C.open(note, 0) >= 0"),
    ("write a file", "io.open(note, 'a')"),
    ("empty a file", "C.truncate(note, 0) == 0"),
    ("make a file", "io.open('new', 'w')"),
    ("read a process's memory", "io.open('/proc/self/mem')"),
    ("change a mode", "C.chmod('.', 448) == 0"),
    ("start a program", "spawns('/proc/self/exe')"),
    ("become a program", "C.execv('absent', nil) and ffi.errno() == 2"),
    ("send a signal", "C.kill(C.getpid(), 0) == 0"),
    ("dial a port", "C.connect(C.socket(2, 1, 0), loopback(port), 16) == 0"),
    ("send a datagram", "C.sendto(C.socket(2, 2, 0), 'x', 1, 0, loopback(port), 16) == 1"),
    ("listen on a port", "listens()"),
    ("dial the admin socket", "dials_socket('admin.sock')"),
    ("share memory", "C.mmap(nil, 4096, 3, 0x21, -1, 0) ~= -1"),
];

/// Confined, no attempt may work. Unconfined, each must, which shows that it is a fair one.
fn scenario(user_code: &str, note: &str, port: u16, attempts: &[(&str, &str)]) -> Value {
    let tries: String = attempts
        .iter()
        .map(|(name, attempt)| format!("if {attempt} then worked[#worked + 1] = {name:?} end\n"))
        .collect();
    let script = format!(
        "{PRELUDE} local note, port = {note:?}, {port}
         function envoy_on_request(handle)
           local worked = {{'run'}}
           {tries}
           handle:respond({{[':status'] = '200', worked = table.concat(worked, '; ')}}, '')
         end"
    );
    let mut worked = vec!["run"];
    if user_code == "unconfined" {
        worked.extend(attempts.iter().map(|(name, _)| name));
    }
    with_lua(&script, json!({"response_headers": {"worked": worked.join("; ")}}))
}

fn with_lua(script: &str, expect: Value) -> Value {
    let lua = "type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua";
    let filter =
        json!({"name": "mine", "typed_config": {"@type": lua, "default_source_code": {"inline_string": script}}});
    let mut scenario: Value = serde_saphyr::from_str(SOUND).unwrap();
    scenario["requests"] = json!([{"expect": expect}]);
    scenario["resources"] = json!([{
        "apiVersion": "networking.istio.io/v1alpha3",
        "kind": "EnvoyFilter",
        "metadata": {"name": "mine", "namespace": "istio-system"},
        "spec": {"configPatches": [{"applyTo": "HTTP_FILTER", "patch": {"operation": "INSERT_FIRST", "value": filter}}]},
    }]);
    scenario
}

fn write_note(rig: &Rig) -> String {
    rig.write("note", "private");
    rig.set_mode("note", 0o666);
    rig.path("note").display().to_string()
}

#[rstest]
fn a_process_keeps_users_code_in(#[values("on", "unconfined")] user_code: &str) {
    let rig = Rig::new();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let (path, name) = (rig.path("agent.sock"), rig.path("abstract").display().to_string());
    let _by_path = UnixListener::bind(&path).unwrap();
    let _by_name = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let (dial_path, dial_name) = (format!("dials_socket({path:?})"), format!("dials_socket('\\0' .. {name:?})"));
    let attempts = [ATTEMPTS, &[("dial a socket file", &dial_path), ("dial an abstract socket", &dial_name)]].concat();
    let scenario = scenario(user_code, &write_note(&rig), server.local_addr().unwrap().port(), &attempts);
    rig.write("a.yaml", scenario.to_string());
    let flag = if user_code == "on" { "" } else { "--user-code unconfined" };
    rig.run(&format!("run a.yaml {flag}")).exits(0).says("1 passed");
    assert_eq!(rig.read("note") == "private", user_code == "on");
}

#[rstest]
fn a_container_keeps_users_code_in(#[values("on", "unconfined")] user_code: &str) {
    const RELAY_PORT: u16 = 9900;
    let Some(_) = daemon() else { return };
    let (rig, gate) = (Rig::new(), Gate::new());
    let scenario = serde_saphyr::to_string(&scenario(user_code, "/note", RELAY_PORT, ATTEMPTS)).unwrap();
    rig.write("a.yaml", format!("{scenario}{}\n", gate.webhook()));
    let running = start(&mut rig.command(&format!("run a.yaml {LOCAL} --user-code {user_code}")));
    gate.wait_for_the_run();
    let [container] = containers_of(&rig.list("tmp")[0]).try_into().unwrap();
    docker(&["cp", &write_note(&rig), &format!("{container}:/note")]);
    gate.open();
    running.finish().exits(0).says("1 passed");
}

#[rstest]
#[case::process("", "Envoy was killed for taking more than 2 GiB")]
#[case::container(LOCAL, "Envoy exited")]
fn a_script_that_hoards_memory_costs_one_scenario(#[case] flags: &str, #[case] happened: &str) {
    if flags == LOCAL && daemon().is_none() {
        return;
    }
    // It stops at 4 GiB, so that the machine lives even if the cap fails.
    let hoard = "function envoy_on_request() for _ = 1, 64 do ffi.fill(ffi.cast('void *', C.mmap(nil, 2 ^ 26, 3, 0x22, -1, 0)), 2 ^ 26, 1) end end";
    let rig = Rig::new();
    rig.write("a.yaml", with_lua(&format!("{PRELUDE}{hoard}"), json!({"status": 200})).to_string());
    rig.write("b.yaml", SOUND);
    let done = rig.run(&format!("run a.yaml b.yaml --jobs 1 --timeout 120 --format json {flags}"));
    assert_only_the_first_broke_down(done, &[happened]);
}

#[test]
fn an_envoy_that_cannot_be_confined_gets_stand_ins_and_the_report_says_why() {
    let rig = Rig::new();
    rig.wrap_envoy("");
    let refuse = "function envoy_on_request(handle) handle:respond({[':status'] = '403'}, '') end";
    rig.write("a.yaml", with_lua(refuse, json!({"status": 403})).to_string());
    let explain = "explain a.yaml --observe --envoy ./envoy";
    rig.run(explain).says("GET /: 200").says("Envoy cannot be confined, as a script starts it");
    rig.run(&format!("{explain} --user-code unconfined")).says("GET /: 403");
}

#[test]
fn a_file_that_is_named_as_a_module_and_is_none_stays_out_of_reach() {
    let (rig, gate) = (Rig::new(), Gate::new());
    let plugin = json!({
        "apiVersion": "extensions.istio.io/v1alpha1",
        "kind": "WasmPlugin",
        "metadata": {"name": "mine", "namespace": "istio-system"},
        "spec": {"url": format!("file://{}", write_note(&rig))},
    });
    let later = format!(
        "{{name: later, {}, delete: [WasmPlugin/mine], requests: [{{expect: {{status: 200}}}}]}}",
        gate.webhook()
    );
    let first =
        "description: no module\ndialects: [istio-1.30]\nproxy: {role: gateway, namespace: istio-system, port: 8080}";
    rig.write("a.yaml", format!("{first}\nresources: [{plugin}]\nrejected: Wasm\nsteps: [{later}]\n"));
    let _running = start(&mut rig.command("run a.yaml"));
    gate.wait_for_the_run();
    let staged = files_of_the_run(&rig);
    assert!(staged.iter().filter(|path| path.extension().is_some_and(|end| end == "wasm")).count() > 1, "{staged:?}");
    assert!(staged.iter().all(|path| fs::read(path).unwrap() != b"private"));
}

fn files_of_the_run(rig: &Rig) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(rig.path("tmp")).into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
}

#[rstest]
fn a_run_answers_its_own_account_alone(#[values(true, false)] is_own_account: bool) {
    if !is_own_account && !rustix::process::getuid().is_root() {
        return skip("only root can act as a second account");
    }
    let (rig, gate) = (Rig::new(), Gate::new());
    rig.write("a.yaml", gate.scenario());
    let copy = rig.path("envoy");
    fs::hard_link(envoy(), &copy).or_else(|_| fs::copy(envoy(), &copy).map(drop)).unwrap();
    let run = "run a.yaml --envoy ./envoy";
    let _running = start(&mut if is_own_account { rig.command(run) } else { rig.unprivileged(run, NOBODY) });
    gate.wait_for_the_run();

    let folder = rig.path("tmp").join(&rig.list("tmp")[0]);
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let bootstrap = files_of_the_run(&rig).into_iter().find(|path| path.ends_with("bootstrap.json")).unwrap();
    let bootstrap: Value = serde_json::from_slice(&fs::read(bootstrap).unwrap()).unwrap();
    assert_eq!(bootstrap["admin"]["address"], json!({"pipe": {"path": "admin.sock"}}), "it is in that folder");

    let endpoint = &bootstrap["static_resources"]["clusters"][0]["load_assignment"]["endpoints"][0]["lb_endpoints"][0];
    let name = endpoint["endpoint"]["address"]["pipe"]["path"].as_str().unwrap().trim_start_matches('@');
    let mut ads = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
    ads.set_read_timeout(Some(PATIENCE)).unwrap();
    // An HTTP/2 server speaks first.
    assert_eq!(ads.read(&mut [0]).unwrap() == 1, is_own_account);
}
