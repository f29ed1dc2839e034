//! Files as people really have them give the same result as a clean one.

use rstest::rstest;
use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::{Done, Folder};

const SCRIPT: &str = "-- é {{ .Values.text }}\nfunction envoy_on_response(h) h:headers():add('x-ran', 'yes') end\n";

fn clean() -> String {
    let script: String = SCRIPT.lines().map(|line| format!("                {line}\n")).collect();
    two_plugins()
        + &format!(
            "---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {{name: audit, namespace: istio-system}}
spec:
  configPatches:
    - applyTo: HTTP_FILTER
      match: {{context: GATEWAY}}
      patch:
        operation: INSERT_FIRST
        value:
          name: audit
          typed_config:
            '@type': {LUA}
            default_source_code:
              inline_string: |
{script}"
        )
}

fn documents() -> Vec<Value> {
    clean().split("---\n").skip(1).map(|document| serde_saphyr::from_str(document).unwrap()).collect()
}

fn as_items() -> String {
    clean().replace('\n', "\n  ").replace("  ---\n  ", "- ").replace("---\n  ", "- ")
}

fn from_the_cluster() -> Value {
    let mut items = documents();
    for item in &mut items {
        let applied = item.to_string();
        let added = json!({
            "metadata": {
                "annotations": {"kubectl.kubernetes.io/last-applied-configuration": applied},
                "creationTimestamp": "2031-01-02T03:04:05Z", "generation": 2, "resourceVersion": "17",
                "managedFields": [{"manager": "kubectl", "fieldsV1": {"f:spec": {".": {}, "f:priority": {}}}}],
            },
            "status": {"conditions": []},
        });
        json_patch::merge(item, &added);
    }
    json!({"apiVersion": "v1", "kind": "List", "metadata": {"resourceVersion": ""}, "items": items})
}

const UNRELATED: &str = "---
apiVersion: v1
kind: Secret
metadata: {name: auth}
stringData: {key: value}
---
apiVersion: gateway.solo.io/v1
kind: Gateway
metadata: {name: other}
spec: {bindPort: 1}
---
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [a.yaml]
";

fn with_anchors() -> String {
    let plugins = "
- &plugin
  apiVersion: extensions.istio.io/v1alpha1
  kind: WasmPlugin
  metadata: &meta {name: auth, namespace: istio-system}
  spec: &spec {url: 'oci://127.0.0.1:1/module:1', phase: AUTHN, priority: 20}
- <<: *plugin
  metadata: {name: quota, <<: *meta}
  spec: {<<: [*spec], priority: 10}
";
    clean().replace(&two_plugins(), plugins)
}

fn utf16(order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{}", clean().replace('\n', "\r\n")).encode_utf16().flat_map(order).collect()
}

/// The chain with its reasons, the findings' codes, and the whole config.
fn result(run: impl Fn(&str) -> Done) -> Value {
    let report = run("explain").exits(0).json();
    assert_eq!(order_of(&report["http"], &["audit", "auth", "quota"]), ["audit", "auth", "quota"]);
    json!([report["proxy"], report["http"], column(&report["findings"], "code"), run("render").exits(0).json()])
}

fn result_of(folder: &Folder, input: &str) -> Value {
    result(|command| folder.run(&format!("{command} {input} --format json")))
}

fn clean_result() -> Value {
    result_of(&mesh(&clean()), "mesh.yaml")
}

#[rstest]
#[case::unrelated_kinds(format!("{UNRELATED}{}", clean()))]
#[case::list(format!("apiVersion: v1\nkind: List\nitems:\n{}", as_items()))]
#[case::bare_list(as_items())]
#[case::kubectl_yaml(serde_saphyr::to_string(&from_the_cluster()).unwrap())]
#[case::kubectl_json(format!("{:#}", from_the_cluster()))]
#[case::json_with_tabs(format!("{:#}", from_the_cluster()).replace("  ", "\t"))]
#[case::json_array(Value::from(documents()).to_string())]
#[case::json_stream(documents().iter().map(|document| format!("{document:#}\n")).collect::<String>())]
#[case::joined_with_marks(clean().replace("---\n", "---\n\u{feff}"))]
#[case::anchors_and_merge_keys(with_anchors())]
#[case::crlf(clean().replace('\n', "\r\n"))]
#[case::bom(format!("\u{feff}{}", clean()))]
#[case::utf16_little_endian(utf16(u16::to_le_bytes))]
#[case::utf16_big_endian(utf16(u16::to_be_bytes))]
#[case::empty_documents(clean().replace("---\n", "---\n---\n# nothing\n---\nnull\n---\n") + "---\n")]
#[case::end_markers(clean().replace("\n---\n", "\n...\n---\n"))]
#[case::null_fields(clean().replace("metadata: {", "status: null\nmetadata: {creationTimestamp: null, labels: null, "))]
#[case::mixed_case(clean().replace("typed_config", "typedConfig").replace("inline_string", "inlineString"))]
#[case::documents_reversed(clean().rsplit("---\n").collect::<Vec<_>>().join("---\n"))]
fn the_result_is_that_of_the_clean_file(#[case] content: impl AsRef<[u8]>) {
    assert_eq!(result_of(Folder::new().write("saved.yaml", content), "saved.yaml"), clean_result());
}

#[test]
fn helm_output_is_read_from_standard_input() {
    let folder = mesh(&clean().replace("---\n", "---\n# Source: chart/templates/off.yaml\n\n---\n# Source: on.yaml\n"));
    let piped = result(|command| {
        let input = std::fs::File::open(folder.path("mesh.yaml")).unwrap();
        folder.command(&format!("{command} - --format json")).stdin(input).output().unwrap().into()
    });
    assert_eq!(piped, clean_result());
}

#[test]
fn a_folder_is_read_whole_and_other_files_in_it_are_left_alone() {
    let folder = Folder::new();
    for (name, document) in ["k8s/a.yml", "k8s/deep/b.json", "k8s/c.yaml"].into_iter().zip(documents()) {
        folder.write(name, document.to_string());
    }
    folder.write("k8s/README.md", "# {{ not: yaml").write("k8s/values.yaml", "replicas: 2\n");
    assert_eq!(result_of(&folder, "k8s"), clean_result());
}

#[rstest]
fn a_typed_struct_runs_as_the_filter_that_it_wraps(#[values("udpa.type.v1", "xds.type.v3")] package: &str) {
    let mut documents = documents();
    let value = json!({"default_source_code": {"inline_string": SCRIPT}});
    documents[2]["spec"]["configPatches"][0]["patch"]["value"]["typed_config"] =
        json!({"@type": format!("type.googleapis.com/{package}.TypedStruct"), "type_url": LUA, "value": value});
    let folder = check("requests: [{expect: {order: [audit, auth], response_headers: {x-ran: 'yes'}}}]");
    folder.write("mesh.yaml", Value::from(documents).to_string()).run("run checks").exits(0);
}

#[test]
fn braces_in_a_string_are_ordinary() {
    let folder = mesh(&(clean() + &plugin("log", "pluginConfig: {format: '{{ .Request.Path }}'}")));
    folder.run("render mesh.yaml").exits(0).says("{{ .Values.text }}").says("{{ .Request.Path }}");
}

#[rstest]
#[case::a_value("operation: INSERT_FIRST", "operation: {{ .Values.operation }}")]
#[case::a_name("name: audit\n", "name: {{ include \"chart.name\" . }}-audit\n")]
#[case::a_condition("kind: EnvoyFilter\n", "kind: EnvoyFilter\n{{- if .Values.enabled }}\n")]
#[case::inside_a_name("name: audit,", "name: 'audit-{{ .Release.Name }}',")]
#[case::inside_a_string("context: GATEWAY", "proxy: {proxyVersion: '{{ .Values.version }}'}")]
#[case::a_first_line("---\n", "{{- if .Values.enabled -}}\n")]
#[case::a_block("match: {context: GATEWAY}", "match:\n        {{- toYaml .Values.match | nindent 8 }}")]
fn an_unrendered_template_is_called_one(#[case] plain: &str, #[case] templated: &str) {
    let template = clean().replacen(plain, templated, 1);
    let place = format!("mesh.yaml:{}", line_of(&template, "{{"));
    mesh(&template).run("lint mesh.yaml").exits(2).says("template").says(&place);
}

#[test]
fn the_later_of_two_resources_of_one_name_wins_with_a_warning() {
    let folder = mesh(&(two_plugins() + &plugin("auth", "phase: STATS")));
    let report = folder.run("explain mesh.yaml --format json").exits(0).json();
    assert_eq!(order_of(&report["http"], &["auth", "quota"]), ["quota", "auth"]);
    assert_eq!(column(&report["findings"], "code"), ["duplicate-resource"]);
    assert_eq!(report["findings"][0]["severity"], "warning");
}

#[test]
fn a_line_that_is_not_utf8_is_named() {
    Folder::new()
        .write("saved.yaml", b"a: 1\n# \xc5\xe4\n")
        .run("lint saved.yaml")
        .exits(2)
        .says("saved.yaml:2")
        .says("UTF-8");
}

#[test]
fn a_dead_link_counts_only_if_it_would_be_read() {
    let folder = mesh(&two_plugins());
    std::os::unix::fs::symlink("moved", folder.path("NOTES.md")).unwrap();
    folder.run("lint .").exits(0);
    std::os::unix::fs::symlink("moved", folder.path("extra.yaml")).unwrap();
    folder.run("lint .").exits(2).says("extra.yaml").says("No such file");
}

#[test]
fn an_annotation_names_no_file_for_standard_input() {
    let folder = mesh(&plugin("auth", "priorty: 1"));
    let input = std::fs::File::open(folder.path("mesh.yaml")).unwrap();
    let done: Done = folder.command("lint - --format github").stdin(input).output().unwrap().into();
    done.says("::warning title=unknown-field::line ");
}

#[test]
fn one_name_in_two_kinds_is_no_duplicate() {
    let manifests = two_plugins() + &envoy_filter("auth", &[&insert("e", "INSERT_FIRST", "")]);
    mesh(&manifests).run("lint mesh.yaml --deny warnings").exits(0);
}

#[rstest]
#[case::binary(b"\x00\x01\xff\xfe\x80".to_vec())]
#[case::cut_short(two_plugins().trim_end_matches("}\n").into())]
#[case::prose(b"Error from server (NotFound)".to_vec())]
#[case::no_kind(two_plugins().replace("WasmPlugin", "").into())]
#[case::empty(Vec::new())]
fn a_file_without_manifests_is_not_called_clean(#[case] content: Vec<u8>) {
    Folder::new().write("saved.yaml", content).run("lint saved.yaml").exits(2).says("saved.yaml");
}

#[rstest]
#[case::pasted_from_a_page("apiVersion: ", "apiVersion:\u{a0}", "a no-break space")]
#[case::full_width_colon("kind: ", "kind：", "a full-width colon")]
#[case::full_width_space("kind: ", "kind:\u{3000}", "a full-width space")]
fn a_character_that_passes_for_punctuation_is_named(#[case] plain: &str, #[case] typed: &str, #[case] name: &str) {
    let saved = plugin("auth", "").replacen(plain, typed, 1);
    mesh(&saved).run("lint mesh.yaml").exits(2).says(name).says(&format!("mesh.yaml:{}", line_of(&saved, typed)));
}

#[rstest]
#[case::lower_case("Wasmplugin")]
#[case::upper_case("WASMPLUGIN")]
#[case::plural("WasmPlugins")]
#[case::full_width("ＷａｓｍPlugin")]
fn a_misspelt_kind_is_not_taken_for_an_unrelated_one(#[case] kind: &str) {
    mesh(&plugin("auth", "").replace("WasmPlugin", kind)).run("lint mesh.yaml").exits(2).says("mesh.yaml:3").says(kind);
}
