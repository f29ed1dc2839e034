//! Whose reply the client got, and where a request went that chance could have sent elsewhere.

use rstest::rstest;
use serde_json::json;
use wasm_encoder::{
    CodeSection, EntityType, ExportKind, ExportSection, Function, FunctionSection, ImportSection, MemorySection,
    MemoryType, Module, TypeSection, ValType,
};

use crate::fixtures::*;

/// A plugin that answers 403 in one callback, and lets all else pass.
fn answering_in(callback: &str) -> Vec<u8> {
    let mut types = TypeSection::new();
    types.ty().function([ValType::I32; 8], [ValType::I32]);
    let mut imports = ImportSection::new();
    imports.import("env", "proxy_send_local_response", EntityType::Function(0));
    let mut memories = MemorySection::new();
    memories.memory(MemoryType { minimum: 1, maximum: None, memory64: false, shared: false, page_size_log2: None });
    let mut exports = ExportSection::new();
    exports.export("memory", ExportKind::Memory, 0);
    let mut functions = FunctionSection::new();
    let mut code = CodeSection::new();
    let signatures = [
        ("proxy_abi_version_0_2_1", 0, None),
        ("proxy_on_memory_allocate", 1, Some(1024)),
        ("proxy_on_context_create", 2, None),
        (callback, 3, Some(1)),
    ];
    for (index, (name, parameters, result)) in (1..).zip(signatures) {
        types.ty().function(vec![ValType::I32; parameters], result.map(|_| ValType::I32));
        functions.function(index);
        exports.export(name, ExportKind::Func, index);
        let mut function = Function::new([]);
        let mut body = function.instructions();
        if name == callback {
            for argument in [403, 0, 0, 0, 0, 0, 0, 0] {
                body.i32_const(argument);
            }
            body.call(0).drop();
        }
        if let Some(result) = result {
            body.i32_const(result);
        }
        body.end();
        code.function(&function);
    }
    let mut module = Module::new();
    module.section(&types).section(&imports).section(&functions).section(&memories).section(&exports).section(&code);
    module.finish()
}

#[rstest]
fn a_late_reply_is_credited_to_the_plugin_that_gave_it(
    #[values("proxy_on_request_body", "proxy_on_response_headers")] callback: &str,
    #[values(("auth", "quota"), ("quota", "auth"))] roles: (&str, &str),
) {
    let (answering, passing) = roles;
    let folder = check(&format!(
        "modules: {{{answering}: ../late.wasm, {passing}: ../idle.wasm}}
requests: [{{method: POST, body: hello, upstream: {{body: hi}}, expect: {{status: 403, answered_by: {answering}}}}}]"
    ));
    folder.write("late.wasm", answering_in(callback)).write("idle.wasm", answering_in("never_called"));
    folder.run("run checks").exits(0).says(&format!("403 by {answering}"));
}

#[test]
fn a_copy_that_envoy_gives_up_for_a_late_reply_is_not_waited_for() {
    let folder = check(
        "modules: {auth: ../late.wasm}
requests:
  - {method: POST, body: hello, expect: {status: 403}}
  - expect: {status: 200, mirrors: [a.example.com]}
  - expect: {status: 200, mirrors: [a.example.com]}",
    );
    let mirrored = SPLIT.replace("- name: web\n", "- name: web\n      mirror: {host: a.example.com}\n");
    folder
        .write("mesh.yaml", two_plugins() + GATEWAY + &mirrored)
        .write("late.wasm", answering_in("proxy_on_request_body"));
    folder.run("run checks").exits(0);
}

#[test]
fn a_response_that_outgrows_its_buffer_is_refused_by_the_connection_manager() {
    let script = "function envoy_on_response(handle) handle:body() end";
    let mut reader: serde_json::Value = serde_json::from_str(&insert("reader", "INSERT_FIRST", "")).unwrap();
    reader["patch"]["value"]["typed_config"]["default_source_code"] = json!({"inline_string": script});
    let limit = "{applyTo: LISTENER, patch: {operation: MERGE, value: {per_connection_buffer_limit_bytes: 1024}}}";
    let folder = check(&format!(
        "requests:
  - {{upstream: {{body: small}}, expect: {{status: 200, answered_by: router}}}}
  - {{upstream: {{body: {}}}, expect: {{status: 500, answered_by: hcm}}}}",
        "x".repeat(100_000)
    ));
    folder.write("mesh.yaml", envoy_filter("reader", &[&reader.to_string(), limit]));
    folder.run("run checks").exits(0);
}

#[test]
fn a_filter_of_envoys_own_is_credited_with_its_reply_to_a_body() {
    let config = "{'@type': type.googleapis.com/envoy.extensions.filters.http.grpc_web.v3.GrpcWeb}";
    let patch = format!(
        "{{applyTo: HTTP_FILTER, patch: {{operation: INSERT_FIRST, value: {{name: web, typed_config: {config}}}}}}}"
    );
    let folder = check(
        "requests:
  - {method: POST, headers: {content-type: application/grpc-web-text}, body: '!!!!', expect: {answered_by: web}}",
    );
    folder.write("mesh.yaml", envoy_filter("web", &[&patch]));
    folder.run("run checks").exits(0);
}

#[test]
fn a_line_break_in_the_name_of_a_filter_does_not_break_its_reply() {
    let script = "function envoy_on_request(handle) handle:respond({[':status'] = '403'}, '') end";
    let mut gate: serde_json::Value = serde_json::from_str(&insert("a\nb", "INSERT_FIRST", "")).unwrap();
    gate["patch"]["value"]["typed_config"]["default_source_code"] = json!({"inline_string": script});
    let folder = check(r#"requests: [{expect: {status: 403, answered_by: "a\nb"}}]"#);
    folder.write("mesh.yaml", envoy_filter("gate", &[&gate.to_string()]));
    folder.run("run checks").exits(0);
}

const SPLIT: &str = "---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: web, namespace: istio-system}
spec:
  hosts: ['*']
  gateways: [edge]
  http:
    - name: web
      route:
        - {destination: {host: a.example.com, port: {number: 80}}, weight: 49, headers: {response: {set: {x-side: a}}}}
        - {destination: {host: b.example.com, port: {number: 80}}, weight: 51, headers: {response: {set: {x-side: b}}}}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: sides, namespace: istio-system}
spec: {hosts: [a.example.com, b.example.com], resolution: DNS, ports: [{name: http, number: 80, protocol: HTTP}]}
";

#[rstest]
#[case("route: web, response_headers: {x-side: b}", "20 passed")]
#[case("cluster: 'outbound|80||b.example.com'", "chance picks among")]
#[case("cluster: 'outbound|80||a.example.com'", "20 failed")]
fn a_split_gives_the_same_verdict_every_time(#[case] expect: &str, #[case] verdict: &str) {
    let folder = check(&format!("requests: [{{expect: {{{expect}}}}}]"));
    folder.write("mesh.yaml", GATEWAY.to_owned() + SPLIT);
    folder.run("run checks --repeat 20").says(verdict);
}
