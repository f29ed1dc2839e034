//! Makes a piece of config safe for Envoy to load: it dials nothing, looks up no name, and opens no file.
//!
//! All else stays as written, the body of a TypedStruct too, so that Envoy finds the faults that a real proxy would.

use std::net::IpAddr;

use chainproof_xds::proto::{self, field, object, take, text};
use serde_json::{Map, Value, json};

use super::caveat::Cause;
use super::spelling::{is_among, respell};
use super::tls;
use crate::instrument::tracers::{TRACER_NAME, vm};
use crate::instrument::{Rig, credentials, sanitize, user_code};

/// Words in the types that work on their own once loaded, and by addresses or files that no rule below covers.
const ACTS_ON_LOAD: &str = "aws gcp_authn dynamic_module geoip file_system file_server key_value .tap. reverse_tunnel \
    reverse_connection";
/// The lists and maps that are still whole without one of their entries.
const LOOSE_COLLECTIONS: &str = "access_log upstream_log filters listener_filters upstream_http_filters routes \
    typed_per_filter_config typed_extension_protocol_options";
/// Fields that would start a lookup, a call or a write, and that no fault is likely to hide in.
const DROPPED: &str = "preresolve_hostnames resolver_name network_namespace_filepath health_check_config key_log \
    watched_directory call_credentials credentials_factory_name lrs_server typed_filter_metadata api_listener aws_iam \
    leds_cluster_locality_config resource_detectors";
/// The other fields that the rules read. In a TypedStruct they may be in camel case.
const READ: &str = "type_url socket_address google_grpc target_uri api_config_source path_config_source sds_config \
    eds_config config_source event_log_path proto_descriptor environment_variable vm_config root_id dns_cache_config \
    dns_lookup_family common_tls_context capability_restriction_config inline_string inline_bytes";
const NOWHERE: &str = "/dev/null";
const LOOPBACK: &str = "127.0.0.1";
/// No server can listen on it.
const CLOSED_PORT: u16 = 0;

/// A waypoint's trace tag that reads what Istio's own filter knows of a peer. Like that filter, it is not validated. Envoy
/// 1.36 would refuse its form, which no release that ships that Envoy uses.
fn is_peer_tag(tag: &Value) -> bool {
    text(&tag["tag"]).starts_with("istio.") && text(&tag["value"]).contains("stream_peer_obj:")
}

pub(super) struct Defuser<'a> {
    pub rig: &'a Rig<'a>,
    /// Ends the names that Envoy shares between all of its resources.
    pub suffix: &'a str,
    /// Whether a host name is looked up. In a static cluster it is a fault, which Envoy must see.
    pub resolves_names: bool,
    /// Why something was left out or replaced.
    pub causes: Vec<Cause>,
}

impl Defuser<'_> {
    /// Fails if the value cannot be loaded at all.
    pub fn defuse(&mut self, value: &mut Value) -> Result<(), Cause> {
        match value {
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.defuse(item)),
            Value::Object(_) => self.message(value),
            // The second is the first in base64.
            Value::String(text) if text == "[redacted]" || text == "W3JlZGFjdGVkXQ==" => Err(Cause::Redacted),
            _ => Ok(()),
        }
    }

    /// Gives false, and notes the cause, for a value that cannot be loaded and has to be left out.
    fn defuse_or_note(&mut self, value: &mut Value) -> bool {
        self.defuse(value).map_err(|cause| self.causes.push(cause)).is_ok()
    }

    fn message(&mut self, message: &mut Value) -> Result<(), Cause> {
        respell(message, &[LOOSE_COLLECTIONS, DROPPED, READ]);
        if !field(message, "@type").is_null() {
            self.packed(message)?;
        }
        for key in ["filename", "proto_descriptor"] {
            if let Some(path) = field(message, key).as_str() {
                return Err(Cause::ReadsFile(path.to_owned()));
            }
        }
        if let Some(name) = field(message, "environment_variable").as_str() {
            return Err(Cause::ActsOnLoad(format!("the environment variable {name}")));
        }
        self.move_to_loopback(message);
        self.replace_sources(message);
        self.replace_module(message)?;
        // The control plane fetches these keys, and a plan has none in their place.
        if let Some(keys) = message.get_mut("local_jwks").filter(|keys| is_empty_key_set(text(&keys["inline_string"])))
        {
            *keys = credentials::key_set("");
        }
        sanitize::stock_filter_state(message);
        match message {
            Value::Object(fields) => self.fields(fields),
            _ => Ok(()),
        }
    }

    /// What cannot be loaded is left out where the message is whole without it. Elsewhere it fails the message.
    fn fields(&mut self, fields: &mut Map<String, Value>) -> Result<(), Cause> {
        fields.retain(|key, _| !is_among(DROPPED, key));
        if fields.get_mut("tracing").is_some_and(|tracing| !self.defuse_or_note(tracing)) {
            fields.shift_remove("tracing");
        }
        for (key, field) in fields.iter_mut().filter(|(key, _)| *key != "tracing") {
            match (key.as_str(), field) {
                ("access_log" | "event_log_path", Value::String(path)) => self.discard_writes(path),
                ("custom_tags", Value::Array(tags)) => {
                    tags.retain(|tag| !is_peer_tag(tag));
                    tags.iter_mut().try_for_each(|tag| self.defuse(tag))?;
                }
                ("common_tls_context", context) if context.is_object() => {
                    tls::replace_keys(context, &mut self.causes);
                    self.defuse(context)?;
                }
                (key, Value::Array(items)) if is_among(LOOSE_COLLECTIONS, key) => {
                    items.retain_mut(|item| self.defuse_or_note(item));
                }
                (key, Value::Object(entries)) if is_among(LOOSE_COLLECTIONS, key) => {
                    entries.retain(|_, entry| self.defuse_or_note(entry));
                }
                (_, field) => self.defuse(field)?,
            }
        }
        Ok(())
    }

    fn discard_writes(&mut self, path: &mut String) {
        if !path.is_empty() {
            self.causes.push(Cause::WritesFile(std::mem::replace(path, NOWHERE.to_owned())));
        }
    }

    /// The rules that go by the type of an `Any`.
    fn packed(&mut self, any: &mut Value) -> Result<(), Cause> {
        let message = proto::config_type(any).to_owned();
        // With no type, a TypedStruct is Envoy's to refuse.
        if message.is_empty() || message.starts_with("google.protobuf.") || message.ends_with("route.v3.FilterConfig") {
            return Ok(());
        }
        if !self.rig.has(&message) {
            return Err(Cause::MissingType(message));
        }
        // An extension that is newer than the descriptors is newer than these rules too.
        let is_new = message.starts_with("envoy.") && proto::descriptor(&message).is_none();
        if is_new || ACTS_ON_LOAD.split_ascii_whitespace().any(|word| message.contains(word)) {
            return Err(Cause::ActsOnLoad(message));
        }
        let fields = if proto::is_typed_struct(any) { any.get_mut("value") } else { Some(any) };
        let Some(fields) = fields.filter(|fields| fields.is_object()) else { return Ok(()) };
        match message.rsplit('.').next() {
            Some("FileAccessLog") => {
                if let Some(Value::String(path)) = fields.get_mut("path") {
                    self.discard_writes(path);
                }
            }
            Some("DnsCluster") => {
                respell(fields, &[READ]);
                fields["dns_lookup_family"] = "V4_ONLY".into();
            }
            _ if !user_code::is_lua(&message) || self.rig.code_ban.is_none() => {}
            // Envoy runs a script's top level when it loads it.
            _ if message.contains(".filters.http.") => {
                user_code::each_script(fields, &mut |script| *script = user_code::compiled_only(script));
            }
            _ => return Err(Cause::RunsUserCode(self.rig.code_ban.clone().unwrap_or_default())),
        }
        Ok(())
    }

    fn move_to_loopback(&self, message: &mut Value) {
        if field(message, "pipe").is_object() {
            take(message, "pipe");
            message["socket_address"] = json!({"address": LOOPBACK, "port_value": CLOSED_PORT});
        }
        if let Some(socket) = message.get_mut("socket_address").filter(|socket| socket.is_object()) {
            respell(socket, &["port_value"]);
            let host = text(&socket["address"]);
            let is_dialled = host.parse::<IpAddr>().is_ok() || (self.resolves_names && !host.is_empty());
            if is_dialled && socket["port_value"].as_u64().is_none_or(|port| port <= u16::MAX.into()) {
                socket["address"] = LOOPBACK.into();
                if let Some(port) = socket.get_mut("port_value") {
                    *port = CLOSED_PORT.into();
                }
            }
        }
        if let Some(service) = message.get_mut("google_grpc").filter(|service| service.is_object()) {
            respell(service, &[READ]);
            if let Some(target) = service.get_mut("target_uri") {
                *target = format!("unix:{NOWHERE}").into();
            }
        }
        if let Some(Value::String(name)) = message.get_mut("dns_cache_config").and_then(|cache| cache.get_mut("name")) {
            name.push_str(self.suffix);
        }
    }

    /// Endpoints, secrets and the like are asked of the harness, which has none, and are waited for no longer.
    fn replace_sources(&mut self, message: &mut Value) {
        let Value::Object(fields) = message else { return };
        for (key, source) in fields.iter_mut().filter(|(_, source)| source.is_object()) {
            respell(source, &[READ]);
            let has_old_path = is_among("sds_config eds_config config_source", key) && source["path"].is_string();
            let kinds = ["ads", "api_config_source", "path_config_source"];
            if has_old_path || kinds.iter().any(|kind| field(source, kind).is_object()) {
                let path = source["path_config_source"]["path"].as_str().or(source["path"].as_str());
                self.causes.extend(path.map(|path| Cause::ReadsFile(path.to_owned())));
                *source = json!({"ads": {}, "initial_fetch_timeout": "0.001s", "resource_api_version": "V3"});
            }
        }
    }

    /// The tracer takes the place of a Wasm module. One that is at hand is loaded where it runs.
    fn replace_module(&mut self, plugin: &mut Value) -> Result<(), Cause> {
        let written = field(plugin, "vm_config");
        if !written["code"].is_object() {
            return if written["runtime"] == "envoy.wasm.runtime.null" { Err(built_in_module()) } else { Ok(()) };
        }
        let mut replacement = vm(TRACER_NAME, &json!({}));
        match text(&written["runtime"]).strip_prefix("envoy.wasm.runtime.") {
            Some("null") => return Err(built_in_module()),
            Some("v8" | "wamr" | "wasmtime") => {}
            _ if text(&written["runtime"]).is_empty() => {}
            _ => replacement["runtime"] = written["runtime"].clone(),
        }
        self.causes.extend(written["code"]["local"]["filename"].as_str().map(|path| Cause::ReadsFile(path.into())));
        // A placeholder that `finish` fills in, since the walk would take the tracer's file for one of the user's.
        replacement["code"] = object([("local", TRACER_NAME.into())]);
        plugin["vm_config"] = replacement;
        plugin["name"] = TRACER_NAME.into();
        for field in ["root_id", "configuration", "capability_restriction_config"] {
            take(plugin, field);
        }
        Ok(())
    }

    /// The last step for a value that [`Self::defuse`] has passed.
    pub fn finish(&self, value: &mut Value) {
        proto::walk_mut(value, &mut |message| {
            if field(message, "vm_config")["code"]["local"] == TRACER_NAME {
                message["vm_config"]["code"]["local"] = self.rig.wasm_tracer.clone();
            }
        });
        proto::wrap_opaque(value);
    }
}

fn is_empty_key_set(keys: &str) -> bool {
    serde_json::from_str::<Value>(keys).is_ok_and(|set| set["keys"] == json!([]))
}

fn built_in_module() -> Cause {
    Cause::MissingType("Wasm module built in".to_owned())
}

#[cfg(test)]
mod tests {
    use std::net::{Ipv4Addr, SocketAddr};

    use chainproof_resources::names::{HCM_TYPE, LUA_TYPE};
    use chainproof_xds::proto::{any, typed_struct};

    use super::*;
    use crate::instrument::socket_address;

    fn defused(mut value: Value) -> (String, Vec<Cause>) {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, 1));
        let rig = Rig { code_ban: Some("off".into()), ..Rig::foreign(address, socket_address(address), None) };
        let mut defuser = Defuser { rig: &rig, suffix: "", resolves_names: true, causes: Vec::new() };
        let is_kept = defuser.defuse_or_note(&mut value);
        (if is_kept { value.to_string() } else { String::new() }, defuser.causes)
    }

    #[test]
    fn nothing_that_names_a_place_or_runs_reaches_envoy() {
        let log = any("envoy.extensions.access_loggers.file.v3.FileAccessLog", json!({"path": "/PLACE"}));
        let reads = Some(Cause::ReadsFile("/PLACE".into()));
        let writes = Some(Cause::WritesFile("/PLACE".into()));
        let cases = [
            (json!({"address": {"socket_address": {"address": "PLACE.test", "port_value": 80}}}), None),
            (json!({"address": {"pipe": {"path": "/PLACE"}}}), None),
            (json!({"grpcService": {"googleGrpc": {"targetUri": "PLACE.test:1"}}}), None),
            (json!({"dnsCacheConfig": {"preresolveHostnames": [{"address": "PLACE.test"}]}}), None),
            (json!({"sds_config": {"path_config_source": {"path": "/PLACE"}}}), reads.clone()),
            (json!({"sdsConfig": {"path": "/PLACE"}}), reads.clone()),
            (json!({"local_jwks": {"filename": "/PLACE"}}), reads.clone()),
            (json!({"vmConfig": {"code": {"local": {"filename": "/PLACE"}}}}), reads.clone()),
            (json!({"common_tls_context": {"validation_context": {"trusted_ca": {"filename": "/PLACE"}}}}), reads),
            (typed_struct(HCM_TYPE, json!({"accessLog": [{"typedConfig": log}]})), writes.clone()),
            (json!({"health_checks": [{"event_log_path": "/PLACE"}]}), writes),
            (any(LUA_TYPE, json!({"inline_code": "P.L.A.C.E()"})), None),
        ];
        for (written, cause) in cases {
            let (sent, causes) = defused(written.clone());
            assert!(!sent.contains("PLACE") && !sent.contains("P.L"), "{written} became {sent}");
            assert_eq!(causes.first(), cause.as_ref(), "{written}");
        }
    }

    #[test]
    fn only_istios_own_peer_tags_are_left_out() {
        let istios = json!({"tag": "istio.source_app", "value": "%FILTER_STATE(downstream_peer_obj:FIELD:app)%"});
        let users = json!({"tag": "method", "value": "%REQ(:METHOD)%"});
        assert_eq!(defused(json!({"custom_tags": [istios, users]})).0, json!({"custom_tags": [users]}).to_string());
    }

    #[test]
    fn a_type_that_envoy_lacks_costs_only_its_entry_and_the_rest_stays_as_written() {
        let foreign = json!({"name": "a", "typed_config": any("acme.Logger", json!({}))});
        let (sent, causes) = defused(typed_struct(HCM_TYPE, json!({"access_log": [foreign], "requestTimeout": "1m"})));
        assert_eq!(sent, typed_struct(HCM_TYPE, json!({"access_log": [], "requestTimeout": "1m"})).to_string());
        assert_eq!(causes, [Cause::MissingType("acme.Logger".into())]);
    }
}
