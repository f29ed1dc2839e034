use chainproof_source::{SourceFile, parse};
use serde_json::{Value, json};

use crate::zones::Zone;
use crate::{REDACTED, Secrets};

fn learnt(yaml: &str) -> (Secrets, Value) {
    let manifest = parse(&SourceFile::new("", yaml)).unwrap()[0].value().clone();
    let mut secrets = Secrets::default();
    secrets.learn(&manifest, Zone::Outside);
    (secrets, manifest)
}

fn of_plugin(config: Value) -> Secrets {
    let plugin = json!({"kind": "WasmPlugin", "metadata": {"name": "checkout"}, "spec": {"pluginConfig": config}});
    learnt(&plugin.to_string()).0
}

fn patch(value: &str) -> String {
    format!("{{kind: EnvoyFilter, spec: {{configPatches: [{{applyTo: HTTP_FILTER, patch: {{value: {value}}}}}]}}}}")
}

#[test]
fn free_text_is_secret_whatever_its_field_is_called() {
    let manifests = [
        "{kind: WasmPlugin, spec: {pluginConfig: {bland: [hunter2]}}}",
        "{kind: WasmPlugin, spec: {url: a, plugnConfig: {bland: hunter2}}}",
        "{kind: WasmPlugin, spec: {matchRules: [{config: {db: 'user=a password=hunter2'}}]}}",
        "{kind: WasmPlugin, spec: {vmConfig: {env: [{name: A, value: hunter2}]}}}",
        "{kind: WasmPlugin, spec: {url: 'htps://bot:hunter2@example.com/a.wasm'}}",
        "{kind: WasmPlugin, spec: {url: 'https://example.com/a.wasm?v=1&sig=hunter2'}}",
        "{kind: Secret, stringData: {name: hunter2}}",
        "{kind: VirtualService, spec: {http: [{headers: {request: {set: {x-a: hunter2}}}}]}}",
        "{kind: VirtualService, spec: {http: [{match: [{headers: {x-token: {exact: hunter2}}}]}]}}",
        "{kind: HTTPRoute, spec: {filters: [{requestHeaderModifier: {add: [{name: a, value: hunter2}]}}]}}",
        "{kind: AuthorizationPolicy, spec: {when: [{key: 'request.headers[x-api-key]', values: [hunter2*]}]}}",
        r#"{kind: RequestAuthentication, spec: {jwks: '{"keys":[{"kty":"oct","k":"hunter2"}]}'}}"#,
        "{kind: Ingress, metadata: {annotations: {higress.io/request-header-control-add: a hunter2}}}",
        r#"{kind: Secret, metadata: {annotations: {applied: '{"kind":"Secret","data":{"a":"hunter2"}}'}}}"#,
        "{kind: ConfigMap, data: {higress: 'mcpServer: {redis: {password: hunter2}}'}}",
        "{kind: WasmPlugin, spec: {pluginConfig: {apiKeys: {hunter2: ann}}}}",
        "{kind: WasmPlugin, spec: {pluginConfig: {header: 'Authorization hunter2'}}}",
        "{kind: VirtualService, spec: {http: [{directResponse: {body: {string: 'use Bearer hunter2'}}}]}}",
        "{requests: [{headers: {authorization: hunter2}}]}",
        "{requests: [{path: '/a?token=hunter2'}]}",
        &patch("{typed_config: {bland: hunter2}}"),
        &patch("{request_headers_to_add: [{header: {key: a, value: Bearer hunter2}}]}"),
        &patch(r#"{configuration: {value: '{"bland":"hunter2"}'}}"#),
        &patch(r#"{inlineCode: 'h:add("a", "hunter2")'}"#),
        &patch("{default_source_code: {inline_string: 'a = [=[hunter2]=]'}}"),
        &patch(r#"{inline_code: 'error("it is not hunter2")'}"#),
        &patch("{inline_code: 'a() -- was hunter2'}"),
    ];
    for yaml in manifests {
        let (secrets, manifest) = learnt(yaml);
        assert_eq!(secrets.hide("it logs hunter2 here"), "it logs [redacted] here", "{yaml}");
        assert!(!secrets.with_placeholders(&manifest).to_string().contains("hunter2"), "{yaml}");
    }
}

#[test]
fn what_is_known_to_be_harmless_stays() {
    let manifests = [
        "{kind: WasmPlugin, spec: {url: 'oci://example.com/a@sha256:9f86d081884c7d659a2f', phase: AUTHN}}",
        "{kind: WasmPlugin, spec: {pluginConfig: {type: openai, limit: 60, ttl: 5s, path: /admin, on: true}}}",
        "{kind: VirtualService, spec: {http: [{headers: {response: {set: {cache-control: no-store}}}}]}}",
        "{kind: VirtualService, spec: {http: [{match: [{headers: {end-user: {exact: jason-1984}}}]}]}}",
        "{kind: VirtualService, spec: {http: [{headers: {request: {set: {x-stage: canary}}}}]}}",
        "{kind: Gateway, spec: {servers: [{tls: {privateKey: /etc/certs/key.pem}}]}}",
        "{kind: WasmPlugin, spec: {pluginConfig: {max_tokens: 4096}}}",
        &patch(r#"{inline_code: 'error("no tenant")'}"#),
        &patch("{name: a, typed_config: {stat_prefix: b, codec_type: HTTP2, uri: 'http://auth.shop/check'}}"),
        &patch("{request_headers_to_add: [{header: {key: x-user, value: '%REQ(x-id)%'}}]}"),
        &patch(r#"{inline_code: 'if h:get("x-key") == nil then h:respond({[":status"] = "401"}, "denied") end'}"#),
    ];
    for yaml in manifests {
        let (secrets, manifest) = learnt(yaml);
        assert_eq!(secrets.with_placeholders(&manifest), manifest);
    }
}

#[test]
fn a_secret_is_found_however_it_is_escaped_or_cut() {
    let secrets = of_plugin(json!({"a": "open\"se<same%now", "b": "first line\nsecond-line", "c": "tiger"}));
    let cases = [
        ("bad: open\"se<same%now.", "bad: [redacted]."),
        (r#"value: "open\\\"se\<same%now""#, r#"value: "[redacted]""#),
        ("open&quot;se&#60;same%25now", "[redacted]"),
        ("[string \"open\"se<sa...\"]", "[string \"[redacted]...\"]"),
        (r"a\nsecond-line", r"a\n[redacted]"),
        ("\x1b[1msecond-line\x1b[0m", "\x1b[1m[redacted]\x1b[0m"),
        ("near 'tiger'", "near '[redacted]'"),
    ];
    for (text, expected) in cases {
        assert_eq!(secrets.hide(text), expected);
    }
}

#[test]
fn common_words_and_names_are_hidden_only_as_values() {
    let secrets = of_plugin(json!({"a": "pass", "b": "checkout", "c": "tiger", "d": "not found"}));
    let text = "`pass`: the tiger of checkout was not found";
    assert_eq!(secrets.hide(text), text);
    let shown = secrets.hide_in_config("", &json!({"a": "pass", "name": "checkout"}));
    assert_eq!(shown, json!({"a": REDACTED, "name": "checkout"}));
    assert_eq!(secrets.hide_in_line("{a: pass, c: tiger} # or lion"), "{a: [redacted], c: [redacted]}");
}

#[test]
fn a_number_is_secret_if_its_name_says_so_or_it_is_no_amount() {
    let config = json!({"password": 4711, "bland": 83_920_471, "timeout": 5000});
    let shown = of_plugin(config.clone()).hide_in_config("", &config);
    assert_eq!(shown, json!({"password": REDACTED, "bland": REDACTED, "timeout": 5000}));
}

#[test]
fn a_files_name_is_not_garbled() {
    let mut secrets = of_plugin(json!({"a": "rate-limit"}));
    secrets.learn_file_name("k8s/my-rate-limit.yaml");
    assert_eq!(secrets.hide("k8s/my-rate-limit.yaml has rate-limit"), "k8s/my-rate-limit.yaml has [redacted]");
}

#[test]
fn a_rotated_secret_is_told_from_the_others_of_its_script() {
    let [old, new] = ["tiger", "zebra"].map(|word| json!(format!("a('walrus')\nb('{word}')")));
    let mut secrets = Secrets::default();
    secrets.learn(&json!([{"inline_code": old}, {"inline_code": new}]), Zone::Envoy);
    let shown = secrets.hide_in_change("inline_code", &old, &new);
    assert_eq!(shown, ["a('[redacted]')\nb('[redacted]')", "a('[redacted]')\nb('[redacted](new)')"]);
}

#[test]
fn names_that_a_plugins_config_repeats_are_not_garbled() {
    let mut secrets = of_plugin(json!({"b": "x-user-id", "c": "cart.shop"}));
    secrets.learn(&json!({"kind": "Pod", "metadata": {"namespace": "cart", "name": "shop"}}), Zone::Outside);
    assert_eq!(secrets.hide("cart/shop sends x-user-id"), "cart/shop sends x-user-id");
    secrets.learn(&json!({"kind": "Pod", "spec": {"env": [{"name": "A", "value": "shop.cart"}]}}), Zone::Outside);
    assert_eq!(secrets.hide("shop.cart.svc.cluster.local, 'shop.cart'"), "shop.cart.svc.cluster.local, '[redacted]'");
    let secrets = of_plugin(json!({"a": "http://cart.shop.svc.cluster.local:80"}));
    assert_eq!(secrets.hide("outbound|80||cart.shop.svc.cluster.local"), "outbound|80||cart.shop.svc.cluster.local");
}

#[test]
fn json_and_markup_keep_their_structure() {
    let secrets = of_plugin(json!({"a": "duration", "b": "back\\slash\"ed", "c": "<td class=\"wide\">"}));
    let json = json!({"duration": ["duration", "back\\slash\"ed\\"]}).to_string();
    let shown: Value = serde_json::from_str(&secrets.hide_in_json(&json)).unwrap();
    assert_eq!(shown, json!({"duration": [REDACTED, "[redacted]\\"]}));
    let shown = secrets.hide_in_markup("<td class=\"wide\" title=\"duration\">duration</td>");
    assert_eq!(shown, "<td class=\"wide\" title=\"[redacted]\">[redacted]</td>");
}

#[test]
fn a_line_that_was_not_read_keeps_only_its_keys() {
    let shown = Secrets::default().hide_in_unread_line("  - auth: {user: \"ann:hunter2, ttl: [5");
    assert_eq!(shown, "  - auth: {user: \"[redacted]:[redacted], ttl: [5");
}
