//! Marks on bodies. A tracer leaves its own, and any other filter gets a probe on each side.
//!
//! The probes only log, and pass each chunk on as it comes. They are served only if a request asks for these marks.

use chainproof_resources::names::Layer;
use serde_json::Value;

use super::own::own_filter;
use super::protocol::{BodyMark, REQUEST_BODY, RESPONSE_BODY};
use super::substitutes::Marking;
use super::unrouted::Stretch;
use super::{Instrumenter, tracers};

const BOTH: [BodyMark; 2] = [REQUEST_BODY, RESPONSE_BODY];

fn turning_on(bodies: &[BodyMark]) -> String {
    bodies.iter().map(|body| format!("{}=\n", body.setting)).collect()
}

impl Instrumenter<'_> {
    /// What a tracer's settings gain.
    pub(super) fn body_settings(&self) -> String {
        if self.setup.extras.body_marks { turning_on(&BOTH) } else { String::new() }
    }

    /// Marks the request's body as it comes to the filter, and the response's as it leaves, which shows the filter's
    /// own reply.
    pub(super) fn body_probe_in_front(&self, name: &str, mark: &str, marking: Marking, stretch: Stretch) -> Value {
        let settings = format!("mark={mark}\nbodies-only=\n{}", turning_on(&BOTH));
        // Wasm needs no route. But like a real module, and unlike Lua, it sees no reply to a request that it did not see.
        let config = if marking == Marking::WasmProbe || stretch == Stretch::Inside {
            tracers::wasm(Layer::Http, settings, &self.rig.wasm_tracer, None)
        } else {
            tracers::lua(&settings, false)
        };
        own_filter(&format!("body.{name}"), config)
    }

    /// Marks the response's body as it comes to the filter, which may keep it and answer in its place.
    pub(super) fn body_probe_behind(&self, name: &str, mark: &str) -> Value {
        let settings = format!("mark={mark}\nbodies-only=\n{}", turning_on(&[RESPONSE_BODY]));
        own_filter(&format!("response-body.{name}"), tracers::wasm(Layer::Http, settings, &self.rig.wasm_tracer, None))
    }
}
