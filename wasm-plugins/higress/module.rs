//! An Envoy dynamic module that does what only Higress's Envoy does: it sends a failed request again, and lets a plugin
//! set the buffer limit.
//!
//! The build script compiles it with `rustc` alone, for the module ABI of Envoy 1.38 and later. This file has the hooks
//! that Envoy calls. Envoy calls those of one stream on one thread, and never after it has destroyed that filter.

mod body;
mod buffer_limit;
mod envoy;
mod fallback;
#[macro_use]
#[path = "../shared/idle_hooks.rs"]
mod idle_hooks;
#[path = "../shared/fork.rs"]
mod fork;

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use envoy::{Buffer, Stream};
use fork::{Settings, Words};

const CONTINUE: u32 = 0;
/// Envoy then keeps the body back too, whatever its size.
const HOLD_RESPONSE: u32 = 4;

/// The part of one filter in one stream. A new buffer limit can have Envoy reply from within a hook, so hooks nest.
trait Filter {
    fn on_request_headers(&self, _stream: &Stream, _is_last: bool) {}
    /// Trailers count as a last part with no bytes.
    fn on_request_part(&self, _stream: &Stream, _is_last: bool) {}
    fn on_local_reply(&self) {}
    fn on_response_part(&self, _stream: &Stream) {}

    /// Whether the response is held back, and the request is to be sent again.
    fn wants_replay(&self, _stream: &Stream) -> bool {
        false
    }

    fn prepare_replay(&self, _stream: &Stream) {}
}

enum Config {
    Fallback(Arc<Settings>),
    ForwardedBody,
    BufferLimit,
}

/// What Envoy keeps for a filter, and hands to each hook.
type Held = Box<dyn Filter>;

#[unsafe(no_mangle)]
extern "C" fn envoy_dynamic_module_on_program_init() -> *const c_char {
    c"v0.1.0".as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn envoy_dynamic_module_on_http_filter_config_new(
    _envoy: *mut c_void,
    name: Buffer,
    config: Buffer,
) -> Option<Box<Config>> {
    // SAFETY: Envoy keeps both buffers for the call.
    let [name, config] = [name, config].map(|buffer| unsafe { buffer.to_text() });
    Some(Box::new(match name.as_str() {
        fork::FALLBACK => Config::Fallback(Arc::new(Settings::from_text(&config)?)),
        fork::FORWARDED_BODY => Config::ForwardedBody,
        fork::BUFFER_LIMIT => Config::BufferLimit,
        _ => return None,
    }))
}

#[unsafe(no_mangle)]
extern "C" fn envoy_dynamic_module_on_http_filter_config_destroy(_config: Option<Box<Config>>) {}

#[unsafe(no_mangle)]
extern "C" fn envoy_dynamic_module_on_http_filter_new(config: &Config, _stream: Stream) -> Box<Held> {
    Box::new(match config {
        Config::Fallback(settings) => Box::new(fallback::FallbackFilter::new(settings.clone())),
        Config::ForwardedBody => Box::new(body::ForwardedBody::default()),
        Config::BufferLimit => Box::new(buffer_limit::BufferLimit),
    })
}

#[unsafe(no_mangle)]
extern "C" fn envoy_dynamic_module_on_http_filter_destroy(_filter: Box<Held>) {}

#[unsafe(no_mangle)]
extern "C" fn envoy_dynamic_module_on_http_filter_request_headers(stream: Stream, filter: &Held, end: bool) -> u32 {
    filter.on_request_headers(&stream, end);
    CONTINUE
}

#[unsafe(no_mangle)]
extern "C" fn envoy_dynamic_module_on_http_filter_request_body(stream: Stream, filter: &Held, end: bool) -> u32 {
    filter.on_request_part(&stream, end);
    CONTINUE
}

#[unsafe(no_mangle)]
extern "C" fn envoy_dynamic_module_on_http_filter_request_trailers(stream: Stream, filter: &Held) -> u32 {
    filter.on_request_part(&stream, true);
    CONTINUE
}

#[unsafe(no_mangle)]
extern "C" fn envoy_dynamic_module_on_http_filter_local_reply(_stream: Stream, filter: &Held) -> u32 {
    filter.on_local_reply();
    CONTINUE
}

#[unsafe(no_mangle)]
extern "C" fn envoy_dynamic_module_on_http_filter_response_headers(stream: Stream, filter: &Held) -> u32 {
    if !filter.wants_replay(&stream) {
        return CONTINUE;
    }
    // Envoy refuses a new request body while it hands out a response.
    stream.schedule();
    HOLD_RESPONSE
}

#[unsafe(no_mangle)]
extern "C" fn envoy_dynamic_module_on_http_filter_response_body(stream: Stream, filter: &Held) -> u32 {
    filter.on_response_part(&stream);
    CONTINUE
}

#[unsafe(no_mangle)]
unsafe extern "C" fn envoy_dynamic_module_on_http_filter_scheduled(stream: Stream, filter: *const Held) {
    // SAFETY: Envoy hands back what `filter_new` returned. The borrow ends before the replay destroys the filter.
    unsafe { &*filter }.prepare_replay(&stream);
    stream.replay();
}

idle_hooks! {
    envoy_dynamic_module_on_http_filter_config_scheduled
    envoy_dynamic_module_on_http_filter_downstream_above_write_buffer_high_watermark
    envoy_dynamic_module_on_http_filter_downstream_below_write_buffer_low_watermark
    envoy_dynamic_module_on_http_filter_http_callout_done
    envoy_dynamic_module_on_http_filter_http_stream_complete
    envoy_dynamic_module_on_http_filter_http_stream_data
    envoy_dynamic_module_on_http_filter_http_stream_headers
    envoy_dynamic_module_on_http_filter_http_stream_reset
    envoy_dynamic_module_on_http_filter_http_stream_trailers
    envoy_dynamic_module_on_http_filter_response_trailers
    envoy_dynamic_module_on_http_filter_stream_complete
}
