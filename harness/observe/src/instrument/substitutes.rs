//! Decides what runs in a filter's place: the filter itself, a tracer, or a probe alone.

use chainproof_planner::config::Filter;
use chainproof_resources::names::*;
use chainproof_xds::proto::{self, any};
use serde_json::{Value, json};

use super::behaviour::TracerKind;
use super::protocol::SERVICES_CLUSTER;
use super::sanitize::obstacle;
use super::tracers::{self, MUTATION_TYPE};
use super::{Behaviour, Instrumenter, fallback, scope, user_code};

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
    /// `None` if the filter runs as itself.
    pub stand_in: Option<Replacement>,
}

impl Substitute {
    /// A config that is served as it is, and gets no probe.
    pub fn unmarked(config: Value) -> Self {
        Self { config, marking: Marking::Own, stand_in: None }
    }
}

/// What runs instead of a filter, and why.
pub(super) struct Replacement {
    pub runs_as: &'static str,
    pub reason: String,
}

impl Replacement {
    pub fn by(runs_as: &'static str, reason: String) -> Option<Self> {
        Some(Self { runs_as, reason })
    }

    pub fn is_tracer(&self) -> bool {
        self.runs_as.ends_with(" tracer")
    }
}

impl Instrumenter<'_> {
    pub(super) fn substitute(&mut self, layer: Layer, filter: &Filter, config: &Value) -> Substitute {
        let config = proto::unwrap_typed_struct(config).unwrap_or_else(|| config.clone());
        let name = filter.name();
        let message = proto::config_type(&config).to_owned();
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
            if module.stand_in.is_none() {
                push_once(&mut self.out.code.modules, name);
            }
            return module;
        }
        if message.contains(".golang.") {
            return self.golang_filter(layer, name, &config);
        }
        self.real_or_probe(layer, filter, config, &message)
    }

    /// For a filter that is neither Wasm nor Golang. `message` is the type of its config.
    fn real_or_probe(&mut self, layer: Layer, filter: &Filter, config: Value, message: &str) -> Substitute {
        let package = message.strip_prefix("envoy.extensions.filters.").and_then(|rest| rest.split(".v3").next());
        let is_among = |packages: &str| packages.split_ascii_whitespace().any(|known| Some(known) == package);
        let is_parsed = !proto::is_typed_struct(&config);
        self.out.leave_out_upstream_filters(&config, "upstream_http_filters");
        let mut confined = config;
        fallback::strip(&mut confined, self.config.fork);
        self.confine(&mut confined);
        self.rig.adjust(&mut confined);
        let reason = match &filter.unmodelled {
            Some(cause) => Some(cause.clone()),
            // With no config at all, Envoy is the one to refuse it.
            None if confined.is_null() => None,
            None if message.is_empty() => Some("its config names no type".to_owned()),
            None if !self.rig.has(message) => Some(format!("stock Envoy has no {message}")),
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
                let is_guarded = layer == Layer::Http && [LUA_TYPE, MUTATION_TYPE].contains(&message);
                let marking = if is_guarded { Marking::Guarded } else { Marking::Probe };
                Substitute { config: confined, marking, stand_in: None }
            }
            Some(reason) if layer == Layer::Network && filter.is_terminal() => {
                let config = any(TCP_PROXY_TYPE, json!({"stat_prefix": "stand-in", "cluster": SERVICES_CLUSTER}));
                Substitute { config, marking: Marking::Probe, stand_in: Replacement::by("tcp_proxy", reason) }
            }
            Some(reason) => {
                let mark = self.mark(filter.name());
                Substitute {
                    config: self.probe(layer, &mark, true),
                    marking: Marking::Own,
                    stand_in: Replacement::by("probe", reason),
                }
            }
        }
    }

    pub(super) fn tag_scripts(&mut self, lua: &mut Value, filter: &Filter) {
        if self.rig.is_pooled() {
            user_code::tag_scripts(lua, filter, &mut self.legend.scripts);
            push_once(&mut self.out.code.scripts, filter.name());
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
        let mut settings = behaviour.settings(&self.mark(name)) + &self.body_settings();
        if behaviour.trap {
            push_once(&mut self.out.code.trapping_tracers, name);
        }
        let does_more_than_mark = *behaviour != Behaviour { r#as: behaviour.r#as, ..Behaviour::default() };
        let scope = if does_more_than_mark && self.config.fork.wasm_host { scope::settings(original) } else { None };
        settings.extend(scope.as_deref());
        let is_wasm = layer == Layer::Network || behaviour.needs_wasm() || proto::config_type(original) == WASM_TYPE;
        let kind = match behaviour.r#as {
            // Only the Wasm tracer knows a plugin's rules.
            Some(asked) if layer == Layer::Http && scope.is_none() => asked,
            _ if is_wasm => TracerKind::Wasm,
            _ => TracerKind::Native,
        };
        let is_probed = kind == TracerKind::Wasm && layer == Layer::Http && !self.rig.is_pooled();
        if is_probed {
            settings.push_str("probed=\n");
        }
        let mut reason = reason.to_owned();
        let (runs_as, config) = match kind {
            TracerKind::Wasm => ("wasm tracer", self.wasm_tracer(layer, name, behaviour, original, settings)),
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
        Substitute { config, marking, stand_in: Replacement::by(runs_as, reason) }
    }

    /// It fails open or closed as the filter that it stands in for does.
    fn wasm_tracer(
        &self,
        layer: Layer,
        name: &str,
        behaviour: &Behaviour,
        original: &Value,
        settings: String,
    ) -> Value {
        let own_vm = behaviour.trap.then(|| self.rig.suffixed(name));
        let mut config = tracers::wasm(layer, settings, &self.rig.wasm_tracer, own_vm.as_deref());
        for field in ["failure_policy", "fail_open"] {
            if let Some(policy) = original["config"].get(field) {
                config["config"][field] = policy.clone();
            }
        }
        if behaviour.buffer_body {
            config["config"]["allow_on_headers_stop_iteration"] = true.into();
        }
        config
    }
}

pub(super) fn push_once(names: &mut Vec<String>, name: &str) {
    if !names.iter().any(|noted| noted == name) {
        names.push(name.to_owned());
    }
}
