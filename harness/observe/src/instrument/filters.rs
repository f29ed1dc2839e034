//! One list of filters, with probes between them and with their ECDS resources.

use chainproof_planner::config::Filter;
use chainproof_resources::names::*;
use chainproof_xds::proto::{self, items, object, text, type_url};
use serde_json::Value;

use super::substitutes::{Marking, Substitute};
use super::tracers::{self, MUTATION_TYPE, NATIVE_TYPE};
use super::unrouted::Stretch;
use super::{Entry, Instrumenter, OWN, RbacAction, StandIn, ads_source, guards, marks};

/// What an HTTP filter became.
#[derive(Clone)]
pub(super) struct Fate {
    /// Its name on Envoy.
    pub name: String,
    pub is_real: bool,
    pub probes: Vec<String>,
}

pub(super) fn own_filter(name: &str, config: Value) -> Value {
    object([("name", format!("{OWN}{name}").into()), ("typed_config", config)])
}

/// A reply carries the name of the filter that gave it.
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
        let has_stretches = layer == Layer::Http && matches!(self.rig.entry, Entry::Pooled { .. });
        let stretches = if has_stretches { self.stretches(filters) } else { Vec::new() };
        // The instruments that follow a filter, or a whole stretch.
        let mut behind = Vec::new();
        for (index, filter) in filters.iter().enumerate() {
            let name = filter.name();
            let (mut body, marking, stand_in) = if layer == Layer::Network && filter.is_manager() {
                (object([("name", name.into()), ("typed_config", self.manager(filter))]), Marking::Probe, None)
            } else if filter.is_discovered() {
                self.discovered(layer, filter)
            } else {
                let Substitute { config, marking, stand_in } =
                    self.substitute(layer, filter, &filter.body["typed_config"]);
                (
                    proto::compact(object([("name", fit_for_a_header(name).into()), ("typed_config", config)])),
                    marking,
                    stand_in,
                )
            };
            let stretch = stretches.get(index).copied().unwrap_or(Stretch::Outside);
            if stretch == Stretch::Inside
                && marking == Marking::Own
                && proto::packed_type(&body["typed_config"]) == MUTATION_TYPE
            {
                body["typed_config"] = self.wasm_probe(name, "");
            }
            let mut probes = self.probes(layer, filter, marking, stretch);
            if layer == Layer::Http {
                if filter.body["disabled"] == true {
                    probes.iter_mut().chain([&mut body]).for_each(|filter| filter["disabled"] = true.into());
                }
                if filter.body["is_optional"] == true {
                    body["is_optional"] = true.into();
                }
                self.legend.own_names.insert(text(&body["name"]).to_owned(), name.to_owned());
                let names = probes.iter().map(|probe| text(&probe["name"]).to_owned()).collect();
                self.fates.insert(
                    name.to_owned(),
                    Fate { name: text(&body["name"]).to_owned(), is_real: stand_in.is_none(), probes: names },
                );
            }
            let stand_in = stand_in.map(|(runs_as, reason)| StandIn { name: name.to_owned(), runs_as, reason });
            let unreported = stand_in.filter(|stand_in| !self.out.stand_ins.contains(stand_in));
            self.out.stand_ins.extend(unreported);
            // Envoy skips an optional filter that has no config, and a probe would claim that it ran.
            if body["is_optional"] == true && body.get("typed_config").is_none() && !filter.is_discovered() {
                probes.clear();
            }

            // Behind the last filter, a guard would be the one that Envoy blames for a missing router.
            let is_last = index + 1 == filters.len();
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
            out.extend(self.hosted(name, body));
            let holds_request = self.setup.stand_ins.get(name).is_some_and(|asked| asked.pause || asked.buffer_body);
            if holds_request && layer == Layer::Http && !is_last {
                behind.push(own_filter(&format!("relay.{name}"), tracers::relay()));
            }
            if matches!(stretch, Stretch::Outside | Stretch::End) {
                out.append(&mut behind);
            }
        }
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
    fn discovered(&mut self, layer: Layer, filter: &Filter) -> (Value, Marking, Option<(&'static str, String)>) {
        let (name, written) = (filter.name(), &filter.body["config_discovery"]);
        let served_name = self.rig.suffixed(&fit_for_a_header(name));
        let payload = self.config.extension(name).map(|extension| &extension["typed_config"]);
        let payload = payload.or(self.setup.stand_ins.contains_key(name).then_some(&Value::Null));
        let substitute = payload.map(|payload| self.substitute(layer, filter, payload));
        // W7's empty Composite does nothing, so it needs no stand-in.
        let default =
            written.get("default_config").map(|config| match proto::packed_type(config).ends_with(".Composite") {
                true if config.as_object().is_some_and(|fields| fields.len() == 1) => {
                    Substitute { config: config.clone(), marking: Marking::Own, stand_in: None }
                }
                _ => self.substitute(layer, filter, config),
            });

        let written_urls = items(&written["type_urls"]).iter().map(|url| proto::message_name(text(url)));
        let mut types: Vec<&str> = written_urls.clone().filter(|message| self.rig.has(message)).collect();
        // Envoy refuses a payload of a type that the filter does not list, and must refuse its stand-in too.
        if payload.is_none_or(|payload| {
            payload.is_null() || written_urls.clone().any(|listed| listed == proto::config_type(payload))
        }) {
            let native = self.rig.native_tracer.map(|_| NATIVE_TYPE);
            let ours =
                if layer == Layer::Http { vec![WASM_TYPE, LUA_TYPE, MUTATION_TYPE] } else { vec![NETWORK_WASM_TYPE] };
            types.extend(ours.into_iter().chain(native.filter(|_| layer == Layer::Http)));
        } else if types.is_empty() {
            types.push(if layer == Layer::Http { ROUTER_TYPE } else { TCP_PROXY_TYPE });
        }
        types.sort();
        types.dedup();
        let mut discovery = object([("config_source", ads_source())]);
        discovery["type_urls"] = types.into_iter().map(type_url).collect();
        let skips_warming = default.is_some() && written["apply_default_config_without_warming"] == true;
        if let Some(default) = &default {
            discovery["default_config"] = default.config.clone();
            discovery["apply_default_config_without_warming"] = skips_warming.into();
        }

        let is_served = substitute.is_some() && !self.is_withheld(name);
        let (config, marking, stand_in) =
            substitute.or(default).map_or((Value::Null, Marking::Own, None), |s| (s.config, s.marking, s.stand_in));
        if !is_served && !skips_warming {
            self.out.awaited.insert(served_name.clone());
        } else if is_served && self.out.extensions.iter().all(|extension| extension["name"] != served_name) {
            self.out
                .extensions
                .push(proto::compact(object([("name", served_name.as_str().into()), ("typed_config", config)])));
        }
        (object([("name", served_name.into()), ("config_discovery", discovery)]), marking, stand_in)
    }
}
