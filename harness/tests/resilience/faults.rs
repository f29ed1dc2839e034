//! When Envoy or its ADS stream breaks down, one scenario ends as an error and the next still runs.

use std::net::TcpListener;

use rstest::rstest;
use rustix::process::Signal;
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinHandle;

use crate::peers::{Gate, RUNTIME, Relay};
use crate::rig::{Rig, Running, SOUND, assert_only_the_first_broke_down, signal, start};

const RUN_BOTH: &str = "run a.yaml b.yaml --envoy ./envoy --jobs 1 --timeout 5 --format json";

/// Starts two scenarios, and holds the first at the gate.
fn held_run(rig: &Rig) -> (Running, Gate) {
    let gate = Gate::new();
    rig.write("a.yaml", gate.scenario()).write("b.yaml", SOUND);
    let running = start(&mut rig.command(RUN_BOTH));
    gate.wait_for_the_run();
    (running, gate)
}

#[rstest]
#[case::killed(Signal::KILL, "Envoy exited")]
#[case::hung(Signal::STOP, "Envoy let 5s pass")]
fn an_envoy_that_stops_mid_run_costs_one_scenario(#[case] fault: Signal, #[case] happened: &str) {
    let rig = Rig::new();
    rig.wrap_envoy("echo its last words >&2");
    let (running, gate) = held_run(&rig);
    signal(rig.children()[0], fault);
    gate.open();
    assert_only_the_first_broke_down(running.finish(), &[happened, "waited for its A", "| its last words"]);
    rig.assert_children_end();
    rig.assert_no_temporary_files();
}

#[rstest]
#[case::exits("exit 1", "Envoy exited")]
#[case::hangs("exec tail -f /dev/null", "pass while")]
fn an_envoy_that_does_not_start_costs_one_scenario(#[case] fault: &str, #[case] happened: &str) {
    let rig = Rig::new();
    rig.wrap_envoy(&format!("[ -e pids ] || {{ echo $$ >pids; echo no luck >&2; {fault}; }}"));
    rig.write("a.yaml", SOUND).write("b.yaml", SOUND);
    assert_only_the_first_broke_down(rig.run(RUN_BOTH), &[happened, "waited for it to start", "| no luck"]);
    rig.assert_children_end();
}

/// The Golang filter gets the native tracer, which this Envoy looks for in the wrong place.
#[rstest]
#[case("run golang.yaml")]
#[case("explain mesh.yaml --observe")]
#[case("diff mesh.yaml --against edited.yaml --observe --fail-on never")]
fn a_tracer_that_does_not_load_is_no_rejection_of_the_users_config(#[case] command: &str) {
    let mesh = |filter: &str| {
        let config = "{'@type': type.googleapis.com/envoy.extensions.filters.http.golang.v3alpha.Config, \
            library_id: a, library_path: a.so, plugin_name: a}";
        format!(
            "{{apiVersion: networking.istio.io/v1alpha3, kind: EnvoyFilter, metadata: {{name: a, namespace: higress-system}}, \
             spec: {{configPatches: [{{applyTo: HTTP_FILTER, match: {{context: GATEWAY}}, \
             patch: {{operation: INSERT_FIRST, value: {{name: {filter}, typed_config: {config}}}}}}}]}}}}"
        )
    };
    let rig = Rig::new();
    rig.wrap_envoy("export ENVOY_DYNAMIC_MODULES_SEARCH_PATH=/nowhere");
    rig.write("mesh.yaml", mesh("a")).write("edited.yaml", mesh("b"));
    rig.write(
        "golang.yaml",
        SOUND.replace("istio-1.30", "higress-2.2").replace("istio-", "higress-") + "resources: [mesh.yaml]",
    );
    rig.run(&format!("{command} --dialect higress-2.2 --envoy ./envoy")).exits(3).says("chainproof's own tracer");
}

/// A scenario's `resources`, which insert one HTTP filter.
fn inserted(message: &str, field: &str) -> String {
    format!(
        r#"resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {{name: bad, namespace: istio-system}}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          patch:
            operation: INSERT_FIRST
            value:
              name: bad
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.{message}
                {field}
"#
    )
}

#[rstest]
#[case::loops("while true do end", &["Envoy let 5s pass", "| ", "here goes"])]
#[case::crashes("require('ffi').cast('int*', 0)[0] = 1", &["Envoy exited", "Segmentation fault"])]
fn a_plugin_that_takes_envoy_down_costs_one_scenario(#[case] lua: &str, #[case] words: &[&str]) {
    let code = format!("function envoy_on_request(handle) handle:logErr('here goes') {lua} end");
    let plugin = inserted("lua.v3.Lua", &format!("default_source_code: {{inline_string: {code:?}}}"));
    let rig = Rig::new();
    rig.write("a.yaml", format!("{SOUND}{plugin}")).write("b.yaml", SOUND);
    let done = rig.run("run a.yaml b.yaml --jobs 1 --timeout 5 --format json");
    assert_only_the_first_broke_down(done, &[words, &["waited for a reply to GET /"]].concat());
}

#[test]
fn the_quoted_log_leaves_out_the_config_that_envoy_rejected() {
    let (rig, gate) = (Rig::new(), Gate::new());
    rig.wrap_envoy("");
    // It lacks the required `stat_prefix`.
    let field = "response_headers_to_add: [{header: {key: x-key, value: s3cret}}]";
    let invalid = inserted("local_ratelimit.v3.LocalRateLimit", field);
    let step = format!(
        "- name: later\n  {}\n  delete: [EnvoyFilter/bad]\n  requests: [{{expect: {{status: 200}}}}]",
        gate.webhook()
    );
    rig.write("a.yaml", format!("description: invalid\nrejected: StatPrefix\n{invalid}steps:\n{step}\n"));
    let running = start(&mut rig.command("run a.yaml --envoy ./envoy"));
    gate.wait_for_the_run();
    signal(rig.children()[0], Signal::KILL);
    gate.open();
    let done = running.finish().exits(3).says("[warning][config]");
    assert!(!format!("{done:?}").contains("s3cret"), "{}", done.stdout);
}

/// Sends the first Envoy's ADS connections through a relay. The task accepts them.
fn relay_ads(rig: &Rig) -> (Relay, JoinHandle<()>) {
    let socket = rig.path("relay.sock");
    let listener = RUNTIME.block_on(async { UnixListener::bind(&socket) }).unwrap();
    rig.wrap_envoy(&format!(
        r#"[ -e pids ] || for config; do case $config in *.json)
             grep -o '"path":"@[^"]*' "$config" | cut -d@ -f2 >ads-name
             sed -i "s|\"@$(cat ads-name)\"|\"{}\"|" "$config"
           esac; done"#,
        socket.display()
    ));
    let (relay, name_file) = (Relay::default(), rig.path("ads-name"));
    let joiner = relay.clone();
    let accepting = RUNTIME.spawn(async move {
        while let Ok((near, _)) = listener.accept().await {
            let name = std::fs::read_to_string(&name_file).unwrap();
            joiner.join(near, UnixStream::connect(format!("\0{}", name.trim())).await.unwrap());
        }
    });
    (relay, accepting)
}

#[test]
fn a_run_passes_when_envoy_reconnects_to_a_cut_ads_stream() {
    let rig = Rig::new();
    let (relay, _) = relay_ads(&rig);
    let (running, gate) = held_run(&rig);
    relay.cut();
    gate.open();
    running.finish().exits(0);
    assert_eq!(rig.children().len(), 1, "the Envoy that lost its stream ran both scenarios");
}

#[test]
fn an_ads_stream_that_stays_cut_costs_one_scenario() {
    let rig = Rig::new();
    let (relay, accepting) = relay_ads(&rig);
    let (running, gate) = held_run(&rig);
    accepting.abort();
    RUNTIME.block_on(accepting).unwrap_err();
    relay.cut();
    gate.open();
    assert_only_the_first_broke_down(running.finish(), &["waited for its ADS stream", "Envoy's log"]);
}

#[test]
fn serve_names_an_ads_port_that_is_taken() {
    let (rig, taken) = (Rig::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap();
    rig.write("a.yaml", SOUND);
    rig.run(&format!("serve a.yaml --ads {address}")).exits(3).says(&format!("listen on {address}")).says("in use");
}
