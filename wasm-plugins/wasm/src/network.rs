//! The tracer as a network filter.

use std::rc::Rc;

use proxy_wasm::traits::{Context, StreamContext};
use proxy_wasm::types::Action;

use crate::protocol::NETWORK_TRACE;
use crate::{is_on, with_mark};

pub struct Tracer {
    config: Rc<str>,
    marked: bool,
}

impl Tracer {
    pub fn new(config: Rc<str>) -> Self {
        Self { config, marked: false }
    }
}

impl Context for Tracer {}

impl StreamContext for Tracer {
    // Marks on data: every filter hears of a new connection, even one behind a filter that goes on to deny it.
    fn on_downstream_data(&mut self, _size: usize, _end_of_stream: bool) -> Action {
        if !std::mem::replace(&mut self.marked, true) {
            let trace = with_mark(self.get_property(vec![NETWORK_TRACE]), &self.config);
            self.set_property(vec![NETWORK_TRACE], Some(&trace));
        }
        if is_on(&self.config, "trap") {
            std::process::abort();
        }
        if is_on(&self.config, "close") {
            self.close_downstream();
            return Action::Pause;
        }
        Action::Continue
    }
}
