//! What is said where Higress's controller passes over a resource, or a part of one.

use chainproof_resources::Meta;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::names::HIGRESS_CONFIG_MAP;
use chainproof_source::Location;
use chainproof_text::suggestion;

pub fn plugin_outside_root(plugin: &Meta, root_namespace: &str) -> Finding {
    let message = format!("{plugin} is ignored: Higress reads its plugins in {root_namespace} only (C1)");
    Code::ResourceIgnored.at(plugin.locate("/metadata/namespace"), message).help(format!("move it to {root_namespace}"))
}

pub fn rule_without_conditions(plugin: &Meta, index: usize) -> Finding {
    let message = format!("{plugin} is not converted: a rule has no `ingress`, `service` or `domain` (C4)");
    let at = plugin.locate(&format!("/spec/matchRules/{index}"));
    Code::ResourceIgnored.at(at, message).help("add one of them, or move the config to `defaultConfig`")
}

/// Only a note, since this is how the console switches a plugin off.
pub fn plugin_switched_off(plugin: &Meta) -> Finding {
    let message = format!("{plugin} adds no filter: its default config is disabled, and no rule is enabled (C4)");
    let at = plugin.locate("/spec/defaultConfigDisable");
    Code::ResourceIgnored.at(at, message).help("enable a rule, if the plugin should run").noted()
}

/// `read` is the `<namespace>/<name>` of the one that counts.
pub fn other_bridge(bridge: &Meta, read: &str) -> Finding {
    let message = format!("{bridge} is ignored: Higress reads only the McpBridge {read} (H9)");
    Code::ResourceIgnored.at(bridge.locate("/metadata/name"), message).help("move its registries there")
}

/// `expected` says what its `domain` should list.
pub fn registry_without_service(bridge: &Meta, pointer: &str, registry: &str, expected: &str) -> Finding {
    let message = format!("the registry {registry} of {bridge} gives no service (H9)");
    let help = format!("give it a `port`, and {expected} with commas between them as `domain`");
    Code::ResourceIgnored.at(bridge.locate(pointer), message).help(help)
}

pub fn unknown_dubbo_service(
    ingress: &Meta,
    at: Location,
    root_namespace: &str,
    name: &str,
    known: &[&str],
) -> Finding {
    let hint = suggestion(name, known.iter().copied());
    let message =
        format!("{ingress} gets no Dubbo transcoder: {root_namespace} has no Dubbo Http2Rpc `{name}` (C5){hint}");
    Code::ResourceIgnored.at(at, message).help("correct the name, or add the Http2Rpc to the input")
}

pub fn dropped_settings(at: Location, cause: &str) -> Finding {
    let message = format!("Higress drops all of the key `higress` of {HIGRESS_CONFIG_MAP}: {cause} (H10)");
    Code::InvalidResource.at(at, message).help("correct it: until then the last good version holds, or the defaults")
}

pub fn unknown_setting(at: Location, setting: &str) -> Finding {
    let message = format!("Higress ignores `{setting}` in {HIGRESS_CONFIG_MAP}: it has no such setting (H10)");
    Code::ResourceIgnored.at(at, message).help("check its name, and how far it is indented")
}

pub fn idle_chunk_size(at: Location) -> Finding {
    let message = "`gzip.chunkSize` has no effect: Higress passes it on under a name that Envoy does not know (H51)";
    Code::ResourceIgnored.at(at, message).help("remove it, or set the compressor's `chunk_size` in a patch").noted()
}

pub fn spoilt_mcp_config(at: Location) -> Finding {
    let message = "an MCP filter gets no config: Higress puts a text of these settings into JSON unescaped (H50)";
    Code::InvalidResource.at(at, message).help("write each `\\` twice, and a `\\` before each quote")
}

pub fn mcp_is_off(ingress: &Meta, at: Location) -> Finding {
    let message = format!("the MCP annotations of {ingress} do nothing: `mcpServer.enable` is off (H50)");
    Code::ResourceIgnored.at(at, message).help(format!("turn it on in {HIGRESS_CONFIG_MAP}"))
}

pub fn mcp_unknown(ingress: &Meta, at: Location) -> Finding {
    let message =
        format!("the MCP annotations of {ingress} are left out: the input does not turn `mcpServer` on (H50)");
    let annotations = &ingress.document().value()["metadata"]["annotations"];
    let help = format!("add the ConfigMap {HIGRESS_CONFIG_MAP} to the input");
    Code::NotModelled.at(at, message).about_value(annotations.clone()).help(help)
}
