//! The input's Lua and Wasm: their errors, and `--user-code`.

use serde_json::json;

use crate::fixtures::*;

const EXPLAIN: &str = "explain mesh.yaml --role gateway -n istio-system --port 8080 --observe";

/// A patch of several lines, whose script is a block.
fn lua(name: &str, body: &str) -> String {
    format!(
        "applyTo: HTTP_FILTER
      match: {{context: GATEWAY}}
      patch:
        operation: INSERT_FIRST
        value:
          name: {name}
          typed_config:
            '@type': {LUA}
            default_source_code:
              inline_string: |
                function envoy_on_request(handle)
                  {body}
                end"
    )
}

#[test]
fn a_lua_error_has_its_filter_and_line_and_a_log_is_no_error() {
    let manifests = envoy_filter("e", &[&lua("talks", "handle:logErr('hello')"), &lua("breaks", "nothing.here = 1")]);
    let folder = mesh(&manifests);
    let observed = &folder.run(&format!("{EXPLAIN} --format json")).json()["observed"];
    let (message, line) = ("attempt to index global 'nothing' (a nil value)", line_of(&manifests, "nothing.here"));
    assert_eq!(
        observed["errors"],
        json!([{"filter": "breaks", "message": message, "file": "mesh.yaml", "line": line}])
    );
    assert_eq!((&observed["logs"], &observed["status"]), (&json!(["hello"]), &json!(200)));
    folder.run(EXPLAIN).says(&format!("breaks failed at mesh.yaml:{line}: {message}"));
}

#[test]
fn a_modules_trap_is_an_error_of_its_filter() {
    // The tracer, loaded as a user's own module, traps when its settings say so.
    let module = crate::support::project("wasm-plugins/dist/tracer.wasm");
    let settings = json!({"@type": "type.googleapis.com/google.protobuf.StringValue", "value": "mark=x\ntrap=\n"});
    let vm = json!({"code": {"local": {"filename": module}}});
    let wasm = "type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm";
    let value = json!({"name": "mine", "typed_config": {"@type": wasm, "config": {"vm_config": vm, "configuration": settings}}});
    let patch = json!({"applyTo": "HTTP_FILTER", "patch": {"operation": "INSERT_FIRST", "value": value}});
    let folder = mesh(&envoy_filter("e", &[&patch.to_string()]));
    let observed = &folder.run(&format!("{EXPLAIN} --format json")).json()["observed"];
    assert_eq!((&observed["status"], &observed["errors"][0]["filter"]), (&json!(503), &json!("mine")), "{observed:#}");
    assert!(text(&observed["errors"][0]["message"]).contains("proxy_on_request_headers"), "{observed:#}");
    let observed = &folder.run(&format!("{EXPLAIN} --format json --user-code off")).json()["observed"];
    assert!(observed["status"] == 200 && observed.get("errors").is_none(), "{observed:#}");
}

#[test]
fn with_user_code_off_no_line_of_a_script_runs() {
    // Outside the function, so that it runs as soon as Envoy loads it.
    let folder = mesh(&envoy_filter("e", &[&lua("fails", "end error('it ran') do")]));
    folder.run(&format!("{EXPLAIN} --user-code off")).exits(0).says("GET /: 200").says("because --user-code is off");
    folder.run(EXPLAIN).says("rejected");
}

#[test]
fn with_user_code_off_a_script_must_still_compile() {
    let folder = mesh(&envoy_filter("e", &[&lua("broken", "if then")]));
    folder.run(&format!("{EXPLAIN} --user-code off")).says("rejected").says(":2: unexpected symbol near 'then'");
}

#[test]
fn a_script_does_not_see_the_jobs_environment() {
    let folder = mesh(&envoy_filter("e", &[&lua("reads", "handle:logWarn(os.getenv('JOB_TOKEN') or 'no token')")]));
    let done: crate::support::Done = folder.command(EXPLAIN).env("JOB_TOKEN", "made-up").output().unwrap().into();
    done.says("logged   no token").omits("made-up");
}
