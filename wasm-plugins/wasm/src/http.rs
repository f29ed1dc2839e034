//! The tracer as an HTTP filter.

use std::rc::Rc;
use std::time::Duration;

use proxy_wasm::traits::{Context, HttpContext};
use proxy_wasm::types::{Action, LogLevel};

use crate::protocol::{
    self, BODY_BYTES, BodyMark, PLACED_MARKS, REQUEST_BODY, REQUEST_TRACE, RESPONSE_BODY, RESPONSE_TRACE, RESUMED,
    SERVICES_CLUSTER,
};
use crate::{is_on, with_mark};

pub struct Tracer {
    config: Rc<str>,
    awaits_call: bool,
    awaits_body: bool,
}

impl Tracer {
    pub fn new(config: Rc<str>) -> Self {
        Self { config, awaits_call: false, awaits_body: false }
    }

    fn mark_request(&self) {
        // The filter before may have removed the header, which a guard has saved but not yet put back.
        let saved = || self.get_property(vec!["metadata", "filter_metadata", "chainproof", REQUEST_TRACE]);
        let trace = self.get_http_request_header_bytes(REQUEST_TRACE).or_else(saved).unwrap_or_default();
        let place = trace.split(|byte| b" ,".contains(byte)).filter(|mark| !mark.is_empty()).count();
        let mut marks = self.get_property(vec![PLACED_MARKS]).unwrap_or_default();
        marks.extend(format!(" {place}:{}", protocol::value(&self.config, "mark").unwrap_or_default()).bytes());
        self.set_property(vec![PLACED_MARKS], Some(&marks));
    }

    fn mark_body(&self, body: &BodyMark) {
        if is_on(&self.config, body.setting) {
            let mark = protocol::value(&self.config, "mark").unwrap_or_default();
            _ = proxy_wasm::hostcalls::log(LogLevel::Warn, &[body.line, mark].concat());
        }
    }

    fn pass_on(&self, (property, _header): (&str, &str), value: &str) {
        self.set_property(vec![property], Some(value.as_bytes()));
    }

    fn call_services(&self) -> bool {
        let headers = vec![(":method", "GET"), (":path", "/"), (":authority", SERVICES_CLUSTER)];
        self.dispatch_http_call(SERVICES_CLUSTER, headers, None, vec![], Duration::from_secs(10)).is_ok()
    }

    fn action(&self) -> Action {
        if self.awaits_call || self.awaits_body { Action::Pause } else { Action::Continue }
    }
}

impl Context for Tracer {
    fn on_http_call_response(&mut self, _token: u32, _headers: usize, _body: usize, _trailers: usize) {
        self.awaits_call = false;
        self.pass_on(RESUMED, "true");
        if !self.awaits_body {
            self.resume_http_request();
        }
    }
}

impl HttpContext for Tracer {
    fn on_http_request_headers(&mut self, _count: usize, end_of_stream: bool) -> Action {
        if is_on(&self.config, "response-only") || is_on(&self.config, "bodies-only") {
            return Action::Continue;
        }
        if !is_on(&self.config, "probed") {
            self.mark_request();
        }
        if !crate::higress::is_in_scope(self, &self.config) {
            return Action::Continue;
        }
        if is_on(&self.config, "trap") {
            std::process::abort();
        }
        if let Some(status) =
            protocol::early_status(&self.config, |name| self.get_http_request_header_bytes(name).is_some())
        {
            self.send_http_response(status, vec![], None);
            return Action::Pause;
        }
        for (name, value) in protocol::headers_to_set(&self.config) {
            self.set_http_request_header(name, Some(value));
        }
        if is_on(&self.config, "buffer") {
            self.pass_on(BODY_BYTES, "0");
            self.awaits_body = !end_of_stream;
        }
        self.awaits_call = is_on(&self.config, "pause") && self.call_services();
        self.action()
    }

    fn on_http_request_body(&mut self, size: usize, end_of_stream: bool) -> Action {
        self.mark_body(&REQUEST_BODY);
        if self.awaits_body && end_of_stream {
            self.awaits_body = false;
            self.pass_on(BODY_BYTES, &size.to_string());
        }
        self.action()
    }

    fn on_http_response_headers(&mut self, _count: usize, _end_of_stream: bool) -> Action {
        if !is_on(&self.config, "bodies-only") {
            let trace = with_mark(self.get_http_response_header_bytes(RESPONSE_TRACE), &self.config);
            self.set_http_response_header_bytes(RESPONSE_TRACE, Some(&trace));
        }
        Action::Continue
    }

    fn on_http_response_body(&mut self, _size: usize, _end_of_stream: bool) -> Action {
        self.mark_body(&RESPONSE_BODY);
        Action::Continue
    }
}

/// What the module does when it is loaded as an ordinary plugin, which makes it a sample of a user's own module.
pub struct Unconfigured;

impl Context for Unconfigured {}

impl HttpContext for Unconfigured {
    fn on_http_response_headers(&mut self, _count: usize, _end_of_stream: bool) -> Action {
        self.set_http_response_header("x-chainproof-module", Some("ran"));
        Action::Continue
    }
}
