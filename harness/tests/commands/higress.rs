//! Modules that are built for Higress's Envoy. These are tiny, and examples/higress has real ones.

mod newer_envoy;
mod redis;

use rstest::rstest;
use wasm_encoder::*;

use crate::fixtures::*;
use crate::support::{Done, Folder, project};

const IMPORTS: [(&str, usize); 13] = [
    ("poll_oneoff", 4),
    ("proxy_redis_init", 7),
    ("proxy_redis_call", 5),
    ("proxy_get_upstream_hosts", 2),
    ("proxy_get_buffer_bytes", 5),
    ("proxy_set_effective_context", 1),
    ("proxy_call_foreign_function", 6),
    ("proxy_log", 3),
    ("proxy_send_local_response", 8),
    ("proxy_get_property", 4),
    ("proxy_set_property", 4),
    ("proxy_replace_header_map_value", 5),
    ("proxy_no_such_call", 0),
];
const TEXTS: &str = "route_name cluster_name clear_route_cache off :authority b.test x-seen pass\nword 900000 \
    outbound|80||b.higress-system.svc.cluster.local?db=2";
/// Where `proxy_get_property` leaves the address and the length of a value.
const RESULT: [i32; 2] = [512, 516];
/// Where the allocator keeps how much it has given out. It starts at the address 1024.
const ALLOCATED: i32 = 600;
const PAUSE: i32 = 1;
const WORD: MemArg = MemArg { offset: 0, align: 2, target: MemArgTarget::Memory(0), ordering: None };
/// A type's index is otherwise its number of parameters, and it has one result.
const TWO_AND_NO_RESULT: usize = 9;
const FOUR_AND_NO_RESULT: usize = 10;

fn index_of(import: &str) -> u32 {
    IMPORTS.iter().position(|(name, _)| *name == import).unwrap() as u32
}

/// The code of one hook.
struct Hook(Function);

impl Hook {
    fn new() -> Self {
        Self(Function::new([]))
    }

    fn numbers(mut self, numbers: &[i32]) -> Self {
        numbers.iter().for_each(|number| _ = self.0.instructions().i32_const(*number));
        self
    }

    fn text(self, text: &str) -> Self {
        self.numbers(&[TEXTS.find(text).unwrap() as i32, text.len() as i32])
    }

    fn call(mut self, import: &str) -> Self {
        self.0.instructions().call(index_of(import)).drop();
        self
    }

    /// The numbers at these addresses.
    fn loads(mut self, addresses: &[i32]) -> Self {
        addresses.iter().for_each(|address| _ = self.0.instructions().i32_const(*address).i32_load(WORD));
        self
    }

    fn copy_to_header(self, property: &str) -> Self {
        let got = self.text(property).numbers(&RESULT).call("proxy_get_property");
        got.numbers(&[0]).text("x-seen").loads(&RESULT).call("proxy_replace_header_map_value")
    }

    fn keep_route(self) -> Self {
        self.text("clear_route_cache").text("off").call("proxy_set_property")
    }

    fn move_to_other_host(self) -> Self {
        self.numbers(&[0]).text(":authority").text("b.test").call("proxy_replace_header_map_value")
    }

    fn returning(self, value: i32) -> Function {
        let mut hook = self.numbers(&[value]);
        hook.0.instructions().end();
        hook.0
    }
}

/// A module with Higress's marker. Each hook has a name, a type and its code.
fn module(hooks: Vec<(&str, usize, Function)>, import_count: usize) -> Vec<u8> {
    module_with(hooks, import_count, "")
}

/// `more_text` comes right behind [`TEXTS`].
fn module_with(hooks: Vec<(&str, usize, Function)>, import_count: usize, more_text: &str) -> Vec<u8> {
    let (mut types, mut imports) = (TypeSection::new(), ImportSection::new());
    (0..=8).for_each(|count| types.ty().function(vec![ValType::I32; count], [ValType::I32]));
    types.ty().function([ValType::I32; 2], []);
    types.ty().function([ValType::I32; 4], []);
    for (name, parameters) in &IMPORTS[..import_count] {
        let host = if name.starts_with("proxy_") { "env" } else { "wasi_snapshot_preview1" };
        imports.import(host, name, EntityType::Function(*parameters as u32));
    }
    let mut nothing = Function::new([]);
    nothing.instructions().end();
    let mut allocate = Hook::new().loads(&[ALLOCATED]).numbers(&[ALLOCATED]).loads(&[ALLOCATED]).0;
    allocate.instructions().local_get(0).i32_add().i32_store(WORD).i32_const(1024).i32_add().end();
    let basics = [
        ("proxy_abi_version_0_2_100", TWO_AND_NO_RESULT, nothing.clone()),
        ("proxy_on_context_create", TWO_AND_NO_RESULT, nothing),
        ("proxy_on_memory_allocate", 1, allocate),
    ];
    let (mut functions, mut exports, mut code) = (FunctionSection::new(), ExportSection::new(), CodeSection::new());
    for (index, (name, type_index, body)) in basics.into_iter().chain(hooks).enumerate() {
        functions.function(type_index as u32);
        exports.export(name, ExportKind::Func, (import_count + index) as u32);
        code.function(&body);
    }
    let (mut memories, mut data) = (MemorySection::new(), DataSection::new());
    memories.memory(MemoryType { minimum: 1, maximum: None, memory64: false, shared: false, page_size_log2: None });
    exports.export("memory", ExportKind::Memory, 0);
    data.active(0, &ConstExpr::i32_const(0), [TEXTS, more_text].concat().into_bytes());
    let mut module = Module::new();
    module.section(&types).section(&imports).section(&functions).section(&memories).section(&exports);
    module.section(&code).section(&data);
    module.finish()
}

fn on_headers(hook: Hook) -> Vec<u8> {
    module(vec![("proxy_on_request_headers", 3, hook.returning(0))], IMPORTS.len() - 1)
}

/// The hosts a.test and b.test, and the modules as the plugins p0, p1 and so on, in that order.
fn suite(modules: &[Vec<u8>], plugin_spec: &str, rest: &str) -> Folder {
    let (folder, mut manifests) = (Folder::new(), String::new());
    for name in ["a", "b"] {
        let path =
            format!("{{path: /, pathType: Prefix, backend: {{service: {{name: {name}, port: {{number: 80}}}}}}}}");
        manifests += &format!(
            "---\napiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: {{name: {name}}}\n\
            spec: {{rules: [{{host: {name}.test, http: {{paths: [{path}]}}}}]}}\n"
        );
    }
    for (index, module) in modules.iter().enumerate() {
        let path = folder.write(&format!("p{index}.wasm"), module).path(&format!("p{index}.wasm"));
        manifests += &format!(
            "---\napiVersion: extensions.higress.io/v1alpha1\nkind: WasmPlugin\nmetadata: {{name: p{index}}}\n\
            spec: {{url: 'file://{}', {plugin_spec}}}\n",
            path.display()
        );
    }
    let head = "description: test\ndialects: [higress-2.2]\nproxy: {role: gateway, port: 80, host: a.test}";
    folder.write("mesh.yaml", manifests).write("test.yaml", format!("{head}\nresources: [mesh.yaml]\n{rest}"));
    folder
}

#[rstest]
#[case::route(vec![Hook::new().copy_to_header("route_name")], "a", "a")]
#[case::cluster(vec![Hook::new().copy_to_header("cluster_name")], "a", "outbound|80||a.higress-system.svc.cluster.local")]
#[case::reroute(vec![Hook::new().move_to_other_host(), Hook::new().copy_to_header("route_name")], "b", "b")]
#[case::kept(vec![Hook::new().keep_route().move_to_other_host(), Hook::new().keep_route().copy_to_header("route_name")], "a", "a")]
#[case::kept_by_the_first_alone(vec![Hook::new().keep_route().move_to_other_host(), Hook::new().copy_to_header("route_name")], "b", "a")]
fn a_module_sees_its_route_and_can_keep_it(#[case] hooks: Vec<Hook>, #[case] route: &str, #[case] seen: &str) {
    let modules: Vec<_> = hooks.into_iter().map(on_headers).collect();
    let requests = format!("requests: [{{expect: {{route: {route}, upstream_headers: {{x-seen: '{seen}'}}}}}}]");
    suite(&modules, "", &requests).run("run test.yaml").exits(0).says("ABI 0.2.100 runs as 0.2.1");
}

#[test]
fn the_body_reaches_a_module_that_holds_the_headers() {
    let answer = Hook::new().numbers(&[418, 0, 0, 0, 0, 0, 0, 0]).call("proxy_send_local_response");
    let hooks = vec![
        ("proxy_on_request_headers", 3, Hook::new().returning(PAUSE)),
        ("proxy_on_request_body", 3, answer.returning(PAUSE)),
    ];
    let requests = "requests: [{method: POST, body: tea, expect: {status: 418}}]";
    suite(&[module(hooks, IMPORTS.len() - 1)], "", requests).run("run test.yaml").exits(0);
}

#[rstest]
#[case::request("proxy_on_request_body", "order: [p0, p1], body_order: [p0], body_absent: [p1, router]")]
#[case::response("proxy_on_response_body", "body_order: [p0, p1], response_body_order: [router, p1, p0]")]
fn a_module_that_keeps_a_body_and_answers_is_listed_for_it(#[case] hook: &'static str, #[case] expected: &str) {
    let answer = Hook::new().numbers(&[418, 0, 0, 0, 0, 0, 0, 0]).call("proxy_send_local_response");
    let modules = [module(vec![(hook, 3, answer.returning(PAUSE))], IMPORTS.len() - 1), on_headers(Hook::new())];
    let requests = format!("requests: [{{method: POST, body: tea, upstream: {{body: cup}}, expect: {{{expected}}}}}]");
    suite(&modules, "", &requests).run("run test.yaml").exits(0);
}

#[test]
fn a_call_that_stock_envoy_lacks_is_an_error_that_leaves_the_modules_memory_whole() {
    let call = "proxy_get_upstream_hosts";
    let calling = || [on_headers(Hook::new().numbers(&[0; 2]).call(call).copy_to_header("route_name"))];
    let expecting = |errors| format!("requests: [{{expect: {{upstream_headers: {{x-seen: a}}, errors: [{errors}]}}}}]");
    suite(&calling(), "", &expecting("")).run("run test.yaml").exits(1).says("p0 failed: the plugin tried to list");
    suite(&calling(), "", &expecting("hosts")).run("run test.yaml").exits(0).says(&format!("{call} always fails"));
}

#[test]
fn a_poll_succeeds_with_no_event() {
    // The count of events goes where `TEXTS` starts, which is not zero.
    let mut hook = Hook::new().numbers(&[0, 0, 1, 0]);
    hook.0.instructions().call(index_of("poll_oneoff"));
    let mut hook = hook.loads(&[0]);
    hook.0.instructions().i32_or().if_(BlockType::Empty).unreachable().end();
    suite(&[on_headers(hook)], "", "requests: [{expect: {status: 200}}]").run("run test.yaml").exits(0);
}

#[test]
fn a_foreign_function_that_only_higress_has_is_named() {
    let name = "inject_encoded_data_to_filter_chain";
    let requests = "requests: [{expect: {status: 200}}]";
    let run = |text| suite(&[module_with(vec![], IMPORTS.len() - 1, text)], "", requests).run("run test.yaml").exits(0);
    run(name).says(&format!("{name} always fails"));
    run("").omits(name);
}

#[rstest]
#[case::rejected("")]
#[case::skipped("failStrategy: FAIL_OPEN")]
fn a_module_that_does_not_load_fails_with_the_cause(#[case] spec: &str) {
    let folder = suite(&[module(vec![], IMPORTS.len())], spec, "requests: [{expect: {status: 200}}]");
    folder.run("run test.yaml").exits(1).says("missing import: env.proxy_no_such_call");
}

#[test]
fn istio_gets_the_module_as_it_is() {
    let folder = mesh(&two_plugins());
    folder.write("own.wasm", on_headers(Hook::new()));
    folder.run("explain mesh.yaml --observe --module auth=own.wasm").says("rejected").says("built for Higress's Envoy");
}

#[test]
fn a_large_module_is_compiled_once_for_each_envoy() {
    let mut large = on_headers(Hook::new().copy_to_header("route_name"));
    CustomSection { name: "padding".into(), data: vec![0; 1 << 20].into() }.append_to(&mut large);
    let folder = suite(&[large], "", "requests: [{expect: {upstream_headers: {x-seen: a}}}]");
    folder.write("again.yaml", folder.read("test.yaml").replace("host: a", "host: b").replace("seen: a", "seen: b"));
    let done = folder.run("run test.yaml again.yaml --jobs 1").exits(0);
    assert_eq!(done.stderr.matches("Compiling the module of p0").count(), 1, "{done:?}");
}

#[rstest]
#[case::other_body("upstream: {body: tea}\nrequests: [{expect: {response_body: coffee}}]", 1, "but it is `tea`")]
#[case::no_upstream("requests: [{host: c.test, expect: {upstream_body: tea}}]", 1, "`upstream_body` should hold")]
#[case::empty_text("requests: [{expect: {response_body: ''}}]", 2, "every body holds")]
#[case::bad_status("requests: [{upstream: {status: 99}, expect: {status: 200}}]", 2, "test.yaml:5")]
#[case::no_service("calls: {auth.dns: {}}\nrequests: [{expect: {status: 200}}]", 2, "no service `auth.dns`")]
fn a_wrong_body_or_answer_is_named(#[case] rest: &str, #[case] status: i32, #[case] cause: &str) {
    suite(&[], "", rest).run("run test.yaml").exits(status).says(cause);
}

#[test]
#[ignore = "downloads 14 real modules, which take minutes to compile"]
fn the_real_modules_of_the_example_pass() {
    let example = project("examples/higress");
    assert!(std::process::Command::new(example.join("fetch-modules.sh")).status().unwrap().success());
    assert!(std::process::Command::new(project("examples/golang-filter/build.sh")).status().unwrap().success());
    Folder::new().run(&format!("run --jobs 1 '{}'", example.join("scenarios").display())).exits(0);
}

#[test]
fn routes_names_the_rule_that_a_plugin_acts_under() {
    let rules = "matchRules: [{ingress: [b], configDisable: true}, {ingress: [a]}]";
    let folder = suite(&[Vec::new()], rules, "");
    folder.run("routes mesh.yaml").exits(0).says("p0 (matchRules[1]: ingress a)").says("p0 (no rule fits)");
    let report = folder.run("routes mesh.yaml --format json").json();
    let state = |route| {
        let filters = &find(&report["routes"], "route", route)["filters"];
        text(&find(filters, "name", "extensions.istio.io/wasmplugin/higress-system.p0")["state"]).to_owned()
    };
    assert_eq!([state("a"), state("b")], ["on", "off"]);
}
