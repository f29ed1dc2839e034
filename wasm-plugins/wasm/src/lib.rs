//! The Wasm tracer: one proxy-wasm module that serves as an HTTP filter, a network filter and a network probe.

mod higress;
mod http;
mod network;
#[path = "../../shared/protocol.rs"]
mod protocol;

use std::rc::Rc;

use proxy_wasm::traits::{Context, HttpContext, RootContext, StreamContext};
use proxy_wasm::types::ContextType;

proxy_wasm::main! {{
    proxy_wasm::set_root_context(|_| Box::new(Root::default()));
}}

#[derive(Default)]
struct Root {
    config: Rc<str>,
}

impl Context for Root {}

impl RootContext for Root {
    fn on_configure(&mut self, _size: usize) -> bool {
        self.config = String::from_utf8_lossy(&self.get_plugin_configuration().unwrap_or_default()).into();
        true
    }

    fn get_type(&self) -> Option<ContextType> {
        Some(match protocol::value(&self.config, "layer") {
            Some("network") => ContextType::StreamContext,
            _ => ContextType::HttpContext,
        })
    }

    fn create_http_context(&self, _id: u32) -> Option<Box<dyn HttpContext>> {
        Some(match protocol::value(&self.config, "mark") {
            Some(_) => Box::new(http::Tracer::new(self.config.clone())),
            None if is_on(&self.config, "properties") => Box::new(higress::Properties),
            None => Box::new(http::Unconfigured),
        })
    }

    fn create_stream_context(&self, _id: u32) -> Option<Box<dyn StreamContext>> {
        Some(Box::new(network::Tracer::new(self.config.clone())))
    }
}

fn with_mark(trace: Option<Vec<u8>>, config: &str) -> Vec<u8> {
    let mut trace = trace.unwrap_or_default();
    if !trace.is_empty() {
        trace.push(b' ');
    }
    trace.extend(protocol::value(config, "mark").unwrap_or_default().as_bytes());
    trace
}

fn is_on(config: &str, key: &str) -> bool {
    protocol::value(config, key).is_some()
}
