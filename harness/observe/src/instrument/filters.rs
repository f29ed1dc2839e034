//! One list of filters, with probes between them and with their ECDS resources.

use std::collections::BTreeSet;

use chainproof_planner::config::Filter;
use chainproof_resources::names::*;
use chainproof_xds::proto::{self, items, object, text, type_url};
use serde_json::Value;

use super::own::{ads_source, own_filter};
use super::substitutes::{Marking, Replacement, Substitute};
use super::tracers::{self, MUTATION_TYPE, NATIVE_TYPE};
use super::unrouted::Stretch;
use super::{Entry, Instrumenter, RbacAction, ServedFilter, StandIn, guards, marks};

/// One entry of a list of filters, as Envoy gets it.
struct Built {
    body: Value,
    marking: Marking,
    stand_in: Option<Replacement>,
}

/// A local reply carries the name of the filter that gave it in a header, which cannot hold control characters.
fn fit_for_a_header(name: &str) -> String {
    name.replace(char::is_control, "_")
}

impl Instrumenter<'_> {
    pub(super) fn mark(&mut self, name: &str) -> String {
        self.qualified_mark(name, None)
    }

    fn qualified_mark(&mut self, name: &str, rbac_action: Option<RbacAction>) -> String {
        match self.rig.entry {
            Entry::Pooled { .. } => self.legend.number(name, rbac_action).to_string(),
            Entry::Direct(_) => marks::readable(name),
        }
    }

    pub(super) fn filters(&mut self, layer: Layer, filters: &[Filter], out: &mut Vec<Value>) {
        // A person cannot read Wasm's marks in a header.
        let has_stretches = layer == Layer::Http && self.rig.is_pooled();
        let stretches = if has_stretches { self.stretches(filters) } else { Vec::new() };
        // The instruments that follow a filter, or a whole stretch.
        let mut behind = Vec::new();
        let first = out.len();
        for (index, filter) in filters.iter().enumerate() {
            let name = filter.name();
            let Built { mut body, marking, mut stand_in } = self.build(layer, filter);
            let stretch = stretches.get(index).copied().unwrap_or(Stretch::Outside);
            if stretch == Stretch::Inside
                && marking == Marking::Own
                && proto::packed_type(&body["typed_config"]) == MUTATION_TYPE
            {
                body["typed_config"] = self.wasm_probe(name, "");
            }
            let mut probes = self.probes(layer, filter, marking, stretch);
            // Behind the last filter, an instrument would be the one that Envoy blames for a missing router.
            let is_last = index + 1 == filters.len();
            let mut probes_behind = Vec::new();
            if layer == Layer::Http {
                if stand_in.as_ref().is_some_and(Replacement::is_tracer) {
                    probes.extend(self.route_asker(filter));
                } else if self.setup.extras.body_marks {
                    let mark = self.qualified_mark(name, RbacAction::of(filter));
                    probes.push(self.body_probe_in_front(name, &mark, marking, stretch));
                    probes_behind.extend((!is_last).then(|| self.body_probe_behind(name, &mark)));
                }
                copy_switches(filter, &mut body, probes.iter_mut().chain(&mut probes_behind));
                self.note_http_filter(name, &body, probes.iter().chain(&probes_behind), stand_in.is_none());
            }
            let answerers = match &mut stand_in {
                Some(stand_in) if layer == Layer::Http && !is_last => self.mcp_answerers(filter, stand_in),
                _ => Vec::new(),
            };
            if let Some(Replacement { runs_as, reason }) = stand_in {
                self.out.note_stand_in(StandIn { name: name.to_owned(), runs_as, reason });
            }
            // Envoy skips an optional filter that has no config, and a probe would claim that it ran.
            if body["is_optional"] == true && body.get("typed_config").is_none() && !filter.is_discovered() {
                probes.clear();
                probes_behind.clear();
            }

            let is_guarded = match stretch {
                Stretch::Outside => [Marking::Guarded, Marking::WasmProbe].contains(&marking) && !is_last,
                // One set of guards goes around a whole stretch.
                _ => stretch == Stretch::Start,
            };
            let beside = if stretch == Stretch::End { &mut behind } else { &mut *out };
            beside.append(&mut probes);
            if is_guarded {
                out.extend(guards::before(name));
                behind.extend(guards::after(name));
            }
            let second_half = self.second_half(name, &body);
            let hosted = self.hosted(name, body);
            out.extend(self.with_buffer_limit(name, hosted));
            out.extend(second_half);
            out.extend(answerers);
            out.append(&mut probes_behind);
            let holds_request = self.setup.stand_ins.get(name).is_some_and(|asked| asked.pause || asked.buffer_body);
            if holds_request && layer == Layer::Http && !is_last {
                behind.push(own_filter(&format!("relay.{name}"), tracers::relay()));
            }
            if matches!(stretch, Stretch::Outside | Stretch::End) {
                out.append(&mut behind);
            }
        }
        if layer == Layer::Http {
            self.add_lookouts(filters, out, first);
        }
    }

    fn build(&mut self, layer: Layer, filter: &Filter) -> Built {
        if layer == Layer::Network && filter.is_manager() {
            let body = object([("name", filter.name().into()), ("typed_config", self.manager(filter))]);
            return Built { body, marking: Marking::Probe, stand_in: None };
        }
        if filter.is_discovered() {
            return self.discovered(layer, filter);
        }
        let Substitute { config, marking, stand_in } = self.substitute(layer, filter, &filter.body["typed_config"]);
        let body = object([("name", fit_for_a_header(filter.name()).into()), ("typed_config", config)]);
        Built { body: proto::compact(body), marking, stand_in }
    }

    fn note_http_filter<'a>(
        &mut self,
        name: &str,
        body: &Value,
        probes: impl Iterator<Item = &'a Value>,
        is_real: bool,
    ) {
        let name_of = |filter: &Value| text(&filter["name"]).to_owned();
        self.legend.own_names.insert(name_of(body), name.to_owned());
        let served = ServedFilter { name: name_of(body), is_real, probes: probes.map(name_of).collect() };
        self.http_filters.insert(name.to_owned(), served);
    }

    fn probes(&mut self, layer: Layer, filter: &Filter, marking: Marking, stretch: Stretch) -> Vec<Value> {
        let name = filter.name();
        let probe = match marking {
            Marking::Own => return Vec::new(),
            _ if stretch == Stretch::Inside => self.wasm_probe(name, ""),
            Marking::Backed => tracers::probe(None, Some(&format!("{}{}", self.mark(name), marks::BACKUP))),
            _ => {
                let mark = self.qualified_mark(name, RbacAction::of(filter));
                let marks_response = ![Marking::WasmProbe, Marking::RequestProbe].contains(&marking);
                let variant = ("probe", layer == Layer::Network, &mark, marks_response);
                self.rig.shared(variant, || self.probe(layer, &mark, marks_response))
            }
        };
        let mut probes = vec![own_filter(&format!("probe.{name}"), probe)];
        if marking == Marking::WasmProbe {
            probes.push(own_filter(&format!("response.{name}"), self.wasm_probe(name, "response-only=\n")));
        }
        probes
    }

    fn wasm_probe(&mut self, name: &str, settings: &str) -> Value {
        tracers::wasm(Layer::Http, format!("mark={}\n{settings}", self.mark(name)), &self.rig.wasm_tracer, None)
    }

    /// A filter whose config comes over ECDS.
    fn discovered(&mut self, layer: Layer, filter: &Filter) -> Built {
        let name = filter.name();
        let written = &filter.body["config_discovery"];
        let served_name = self.rig.suffixed(&fit_for_a_header(name));
        let payload = self.config.extension(name).map(|extension| &extension["typed_config"]);
        let payload = payload.or(self.setup.stand_ins.contains_key(name).then_some(&Value::Null));
        let substitute = payload.map(|payload| self.substitute(layer, filter, payload));
        let default = written.get("default_config").map(|config| self.default_config(layer, filter, config));

        let mut discovery = object([("config_source", ads_source())]);
        discovery["type_urls"] = self.accepted_types(layer, written, payload).into_iter().map(type_url).collect();
        let skips_warming = default.is_some() && written["apply_default_config_without_warming"] == true;
        if let Some(default) = &default {
            discovery["default_config"] = default.config.clone();
            discovery["apply_default_config_without_warming"] = skips_warming.into();
        }

        let is_served = substitute.is_some() && !self.is_withheld(name);
        let Substitute { config, marking, stand_in } =
            substitute.or(default).unwrap_or_else(|| Substitute::unmarked(Value::Null));
        if !is_served && !skips_warming {
            self.out.awaited.insert(served_name.clone());
        } else if is_served && self.out.extensions.iter().all(|extension| extension["name"] != served_name) {
            let extension = object([("name", served_name.as_str().into()), ("typed_config", config)]);
            self.out.extensions.push(proto::compact(extension));
        }
        Built { body: object([("name", served_name.into()), ("config_discovery", discovery)]), marking, stand_in }
    }

    /// The empty Composite that a plugin may get as its default (W7) does nothing, so it needs no stand-in.
    fn default_config(&mut self, layer: Layer, filter: &Filter, config: &Value) -> Substitute {
        let is_empty = config.as_object().is_some_and(|fields| fields.len() == 1);
        if is_empty && proto::packed_type(config).ends_with(".Composite") {
            return Substitute::unmarked(config.clone());
        }
        self.substitute(layer, filter, config)
    }

    /// The config types that the served filter takes: those of `discovery` that Envoy has, and those of the stand-ins.
    fn accepted_types<'a>(&self, layer: Layer, discovery: &'a Value, payload: Option<&Value>) -> BTreeSet<&'a str> {
        let listed: Vec<_> = items(&discovery["type_urls"]).iter().map(|url| proto::message_name(text(url))).collect();
        let mut types: BTreeSet<_> = listed.iter().copied().filter(|message| self.rig.has(message)).collect();
        let is_http = layer == Layer::Http;
        // Envoy refuses a payload of a type that the filter does not list, and must refuse its stand-in too.
        let is_refused =
            payload.is_some_and(|payload| !payload.is_null() && !listed.contains(&proto::config_type(payload)));
        if is_refused {
            if types.is_empty() {
                types.insert(if is_http { ROUTER_TYPE } else { TCP_PROXY_TYPE });
            }
        } else if is_http {
            types.extend([WASM_TYPE, LUA_TYPE, MUTATION_TYPE]);
            if self.rig.native_tracer.is_some() {
                types.insert(NATIVE_TYPE);
            }
        } else {
            types.insert(NETWORK_WASM_TYPE);
        }
        types
    }
}

/// A filter that is off unless a route turns it on has its probes off too.
fn copy_switches<'a>(filter: &Filter, body: &mut Value, probes: impl Iterator<Item = &'a mut Value>) {
    if filter.body["disabled"] == true {
        body["disabled"] = true.into();
        for probe in probes {
            probe["disabled"] = true.into();
        }
    }
    if filter.body["is_optional"] == true {
        body["is_optional"] = true.into();
    }
}
