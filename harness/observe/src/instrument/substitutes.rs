//! Decides what runs in a filter's place: the filter itself, a tracer, or a probe alone.

use chainproof_planner::config::Filter;
use chainproof_resources::names::*;
use chainproof_xds::proto::{self, any, take, text};
use serde_json::{Value, json};

use super::credentials::key_set;
use super::marks::headers;
use super::protocol::SERVICES_CLUSTER;
use super::tracers::{self, Behaviour, MUTATION_TYPE, TracerKind};
use super::{Entry, GRPC_CLUSTER, Instrumenter, Rig, user_code};

/// Packages below `envoy.extensions.filters.` that touch nothing but the request and the clusters. This is an allow
/// list, since an unknown filter might dial an address or write a file that its config names.
const SELF_CONTAINED: &str = "http.router http.lua http.rbac http.jwt_authn http.cors http.fault http.grpc_stats \
    http.grpc_web http.grpc_http1_bridge http.connect_grpc_bridge http.local_ratelimit http.compressor \
    http.decompressor http.custom_response http.buffer http.csrf http.header_mutation http.header_to_metadata \
    http.json_to_metadata http.set_filter_state http.set_metadata http.stateful_session http.health_check \
    http.basic_auth http.api_key_auth http.bandwidth_limit http.cdn_loop http.ip_tagging http.admission_control \
    http.adaptive_concurrency network.rbac network.tcp_proxy network.local_ratelimit network.connection_limit \
    network.set_filter_state network.sni_cluster network.echo network.direct_response";
/// Those that call a service of which the harness has a fake.
const CALLERS: &str = "http.ext_authz http.ext_proc http.ratelimit network.ext_authz network.ratelimit";

/// How the filter's place in the chain shows in the trace.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Marking {
    /// It leaves its own marks.
    Own,
    /// A probe goes in front of it.
    Probe,
    /// As `Probe`, with [guards](super::guards) around it, since it can remove headers that it does not name.
    Guarded,
    /// As `Guarded`, but after an early reply Envoy skips Wasm filters that saw no request, so Wasm marks the response.
    WasmProbe,
    /// A probe marks the request, where a person is to read it, and the filter marks the response.
    RequestProbe,
    /// As `Own`, but Envoy does not show a native filter its own early reply, so a probe backs it up on the response.
    Backed,
}

pub(super) struct Substitute {
    pub config: Value,
    pub marking: Marking,
    /// What runs instead of the filter, and why.
    pub stand_in: Option<(&'static str, String)>,
}

/// The file name or URL of a Wasm filter's module.
pub fn module_source(config: &Value) -> Option<(&str, &str)> {
    let code = &config["config"]["vm_config"]["code"];
    let source = code["local"]["filename"].as_str().or(code["remote"]["http_uri"]["uri"].as_str())?;
    Some((source, text(&code["remote"]["sha256"])))
}

/// Points a config at the loopback fakes, and drops what would write elsewhere.
pub(super) fn confine(config: &mut Value) {
    proto::walk_mut(config, &mut |message| {
        if let Some(service) = message.get_mut("grpc_service").filter(|service| service.is_object()) {
            *service = json!({"envoy_grpc": {"cluster_name": GRPC_CLUSTER}, "timeout": "10s"});
        }
        if let Some(service) = message.get_mut("http_service").filter(|service| service.get("server_uri").is_some()) {
            service["server_uri"] = json!({"uri": "http://localhost", "cluster": SERVICES_CLUSTER, "timeout": "10s"});
            let marker = json!([{"key": headers::AUTHORIZE, "value": "1"}]);
            json_patch::merge(service, &json!({"authorization_request": {"headers_to_add": marker}}));
        }
        if take(message, "remote_jwks").is_some() || message.get("local_jwks").is_some() {
            message["local_jwks"] = key_set(text(&message["local_jwks"]["inline_string"]));
        }
        for field in [
            "access_log",
            "upstream_log",
            "access_log_options",
            "upstream_http_filters",
            "tunneling_config",
            "on_demand",
        ] {
            take(message, field);
        }
    });
    // The fakes answer in milliseconds, but not on a busy machine.
    match proto::packed_type(config).rsplit('.').next() {
        Some("ExternalProcessor") => config["message_timeout"] = "10s".into(),
        Some("RateLimit") => config["timeout"] = "10s".into(),
        _ => {}
    }
}

/// Istio's Envoy has kinds of filter state that stock Envoy lacks. All of them hold a string.
pub(super) fn stock_filter_state(message: &mut Value) {
    let Some(key) = proto::field(message, "object_key").as_str() else { return };
    let kind = message["factory_key"].as_str().unwrap_or(key);
    if kind.trim_start_matches("io.").starts_with("istio.") && message.get("factoryKey").is_none() {
        message["factory_key"] = "envoy.string".into();
    }
}

/// The client's address comes in a PROXY header, and Envoy's "direct" address would be the harness's own.
fn match_stated_source(message: &mut Value) {
    if proto::field(message, "direct_remote_ip").is_object() {
        message["source_ip"] = take(message, "direct_remote_ip").into();
    }
    if let Some(package) = text(proto::field(message, "@type")).strip_suffix(".DirectSourceIPInput") {
        message["@type"] = format!("{package}.SourceIPInput").into();
    }
}

impl Rig<'_> {
    /// For every piece of config that is served as its own self, apart from a Lua filter's.
    pub(super) fn tame(&self, config: &mut Value) {
        if self.code_ban.is_some() {
            user_code::silence_lua(config);
        }
        proto::walk_mut(config, &mut |message| {
            stock_filter_state(message);
            if matches!(self.entry, Entry::Pooled { .. }) {
                match_stated_source(message);
                super::splits::settle(message);
            }
        });
    }
}

/// Why a config cannot run as it is, whatever its type.
pub(super) fn obstacle(config: &Value) -> Option<String> {
    proto::find_within(config, &|message| match (proto::field(message, "filename").as_str(), message.get("@type")) {
        (Some(file), _) => Some(format!("it reads {file}, a file of the real proxy's")),
        (_, Some(_)) if proto::descriptor(proto::config_type(message)).is_none() => {
            Some(format!("stock Envoy has no {}", proto::config_type(message)))
        }
        _ => None,
    })
}

impl Instrumenter<'_> {
    pub(super) fn substitute(&mut self, layer: Layer, filter: &Filter, config: &Value) -> Substitute {
        let config = proto::unwrap_typed_struct(config).unwrap_or_else(|| config.clone());
        let (name, message) = (filter.name(), proto::config_type(&config).to_owned());
        let is_wasm = [WASM_TYPE, NETWORK_WASM_TYPE].contains(&message.as_str());
        if let Some(behaviour) = self.setup.stand_ins.get(name) {
            return match behaviour.download {
                Some(_) => self.after_failed_download(layer, name, config),
                None => self.tracer(layer, name, behaviour, &config, "a stand-in was asked for"),
            };
        }
        if (is_wasm || message == LUA_TYPE)
            && let Some(ban) = &self.rig.code_ban
        {
            return self.tracer(layer, name, &Behaviour::default(), &config, ban);
        }
        if is_wasm && !proto::is_typed_struct(&config) {
            let module = self.wasm_module(layer, name, config);
            note(&mut self.out.code.modules, name, module.stand_in.is_none());
            return module;
        }
        if message.contains(".golang.") {
            return self.tracer(layer, name, &Behaviour::default(), &config, "stock Envoy has no Golang filter");
        }
        let package = message.strip_prefix("envoy.extensions.filters.").and_then(|rest| rest.split(".v3").next());
        let is_among = |packages: &str| packages.split_ascii_whitespace().any(|known| Some(known) == package);
        let is_parsed = !proto::is_typed_struct(&config);
        self.out.leave_out_upstream_filters(&config, "upstream_http_filters");
        let mut confined = config;
        confine(&mut confined);
        self.rig.tame(&mut confined);
        let reason = match &filter.unmodelled {
            Some(cause) => Some(cause.clone()),
            // With no config at all, Envoy is the one to refuse it.
            None if confined.is_null() => None,
            None if message.is_empty() => Some("its config names no type".to_owned()),
            None if !self.rig.has(&message) => Some(format!("stock Envoy has no {message}")),
            None if is_among(SELF_CONTAINED) || (is_among(CALLERS) && is_parsed && self.rig.services.is_some()) => {
                obstacle(&confined)
            }
            None => Some("it could reach beyond loopback, or needs a service that the harness lacks".to_owned()),
        };
        match reason {
            None => {
                if message == LUA_TYPE {
                    self.tag_scripts(&mut confined, filter);
                }
                let is_guarded = layer == Layer::Http && [LUA_TYPE, MUTATION_TYPE].contains(&message.as_str());
                let marking = if is_guarded { Marking::Guarded } else { Marking::Probe };
                Substitute { config: confined, marking, stand_in: None }
            }
            Some(reason) if layer == Layer::Network && filter.is_terminal() => {
                let config = any(TCP_PROXY_TYPE, json!({"stat_prefix": "stand-in", "cluster": SERVICES_CLUSTER}));
                Substitute { config, marking: Marking::Probe, stand_in: Some(("tcp_proxy", reason)) }
            }
            Some(reason) => {
                let mark = self.mark(name);
                Substitute {
                    config: self.probe(layer, &mark, true),
                    marking: Marking::Own,
                    stand_in: Some(("probe", reason)),
                }
            }
        }
    }

    pub(super) fn tag_scripts(&mut self, lua: &mut Value, filter: &Filter) {
        if matches!(self.rig.entry, Entry::Pooled { .. }) {
            user_code::tag_scripts(lua, filter, self.legend);
            note(&mut self.out.code.scripts, filter.name(), true);
        }
    }

    pub(super) fn probe(&self, layer: Layer, mark: &str, marks_response: bool) -> Value {
        match layer {
            Layer::Network => tracers::wasm(layer, Behaviour::default().settings(mark), &self.rig.wasm_tracer, None),
            _ => tracers::probe(Some(mark), marks_response.then_some(mark)),
        }
    }

    pub(super) fn tracer(
        &mut self,
        layer: Layer,
        name: &str,
        behaviour: &Behaviour,
        original: &Value,
        reason: &str,
    ) -> Substitute {
        let mut settings = behaviour.settings(&self.mark(name));
        note(&mut self.out.code.trapping_tracers, name, behaviour.trap);
        let is_wasm = layer == Layer::Network || behaviour.needs_wasm() || proto::config_type(original) == WASM_TYPE;
        let does_more_than_mark = *behaviour != Behaviour { r#as: behaviour.r#as, ..Behaviour::default() };
        let scope =
            (does_more_than_mark && self.config.fork.wasm_host).then(|| super::scope::settings(original)).flatten();
        settings.extend(scope.as_deref());
        // Only the Wasm tracer knows a plugin's rules.
        let kind = behaviour.r#as.filter(|_| layer == Layer::Http && scope.is_none()).unwrap_or(if is_wasm {
            TracerKind::Wasm
        } else {
            TracerKind::Native
        });
        let is_probed = kind == TracerKind::Wasm && layer == Layer::Http && matches!(self.rig.entry, Entry::Direct(_));
        if is_probed {
            settings.push_str("probed=\n");
        }
        let mut reason = reason.to_owned();
        let (runs_as, config) = match kind {
            TracerKind::Wasm => {
                let own_vm = behaviour.trap.then(|| self.rig.suffixed(name));
                let mut config = tracers::wasm(layer, settings, &self.rig.wasm_tracer, own_vm.as_deref());
                for field in
                    ["failure_policy", "fail_open"].into_iter().filter(|field| original["config"].get(field).is_some())
                {
                    config["config"][field] = original["config"][field].clone();
                }
                if behaviour.buffer_body {
                    config["config"]["allow_on_headers_stop_iteration"] = true.into();
                }
                ("wasm tracer", config)
            }
            TracerKind::Native if let Some(tracer) = self.rig.native_tracer => {
                ("native tracer", tracers::native(tracer, settings))
            }
            TracerKind::Native => {
                let is_known = self.rig.types.is_some();
                reason.push_str(if is_known {
                    ", and this Envoy cannot load the native tracer"
                } else {
                    ", and only the harness's own Envoys get the native tracer"
                });
                ("lua tracer", tracers::lua(&settings, false))
            }
            TracerKind::Lua => ("lua tracer", tracers::lua(&settings, !behaviour.set_header.is_empty())),
        };
        let marking = match proto::packed_type(&config) {
            tracers::NATIVE_TYPE => Marking::Backed,
            _ if is_probed => Marking::RequestProbe,
            _ => Marking::Own,
        };
        Substitute { config, marking, stand_in: Some((runs_as, reason)) }
    }
}

fn note(names: &mut Vec<String>, name: &str, belongs: bool) {
    if belongs && !names.iter().any(|noted| noted == name) {
        names.push(name.to_owned());
    }
}
