//! The native tracer: an Envoy dynamic module that stands in for a Golang filter.
//!
//! The build script compiles it with `rustc` alone, once for each module ABI, which it names with `--cfg abi="…"`. It
//! is `no_std` so that it needs nothing from libc but its oldest symbols, and loads in a container whose glibc is older
//! than the builder's.

#![no_std]

#[macro_use]
#[path = "../shared/idle_hooks.rs"]
mod idle_hooks;
#[allow(dead_code, reason = "shared with the Wasm tracer, which uses the rest")]
#[path = "../shared/protocol.rs"]
mod protocol;

#[cfg_attr(abi = "1_36", path = "callbacks_1_36.rs")]
mod callbacks;

use core::ffi::{CStr, c_char, c_void};
use core::ptr::null;

use protocol::{BodyMark, REQUEST_BODY, REQUEST_TRACE, RESPONSE_BODY, RESPONSE_TRACE};

type Stream = *mut c_void;

/// Before 1.38, Envoy loads a module only if it states the SHA-256 of that very release's `abi.h`.
const ABI_VERSION: &CStr = if cfg!(abi = "1_36") {
    c"7ee559f16f35086fa7dc9ed380e2efc6b4d89031a001fb504aa71eccd25882f7"
} else if cfg!(abi = "1_37") {
    c"4dae397a7c9ff0238d318d57ea656ce8b3fbff595787dcd7ee2ff5b79c9fe10f"
} else {
    c"v0.1.0"
};

const CONTINUE: u32 = 0;
const STOP: u32 = 1;
const WARNING: u32 = 3;

/// A header map, by Envoy's number for it.
#[repr(u32)]
#[derive(Clone, Copy)]
enum Map {
    Request = 0,
    Response = 2,
}

/// Envoy 1.36 passes the two fields as two arguments. They land in the same registers, on x86_64 and on aarch64.
#[repr(C)]
#[derive(Clone, Copy)]
struct Buffer {
    start: *const u8,
    length: usize,
}

impl Buffer {
    const EMPTY: Self = Self { start: null(), length: 0 };

    fn of(bytes: &[u8]) -> Self {
        Self { start: bytes.as_ptr(), length: bytes.len() }
    }

    /// # Safety
    /// The buffer must be empty, or point at `length` bytes that outlive `'a`.
    unsafe fn bytes<'a>(self) -> &'a [u8] {
        if self.start.is_null() { &[] } else { unsafe { core::slice::from_raw_parts(self.start, self.length) } }
    }
}

#[link(name = "c")]
unsafe extern "C" {
    fn calloc(count: usize, size: usize) -> *mut u8;
    fn free(memory: *mut u8);
    safe fn abort() -> !;
}

unsafe extern "C" {
    fn envoy_dynamic_module_callback_log(level: u32, message: Buffer);
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    abort()
}

/// Joins the parts into a C string that the caller must `free`.
fn joined(parts: &[&[u8]]) -> Buffer {
    let length = parts.iter().map(|part| part.len()).sum();
    // SAFETY: the allocation holds every part and a terminator, and overlaps none of them.
    unsafe {
        let start = calloc(length + 1, 1);
        if start.is_null() {
            abort();
        }
        parts.iter().fold(start, |at, part| {
            at.copy_from_nonoverlapping(part.as_ptr(), part.len());
            at.add(part.len())
        });
        Buffer { start, length }
    }
}

/// One of a stream's header maps, for as long as a hook runs.
struct Headers(Stream, Map);

impl Headers {
    fn get(&self, name: &str) -> Option<&[u8]> {
        // SAFETY: the stream is live during the hook, and the value is used before the map changes.
        unsafe { callbacks::get_header(self.0, self.1, Buffer::of(name.as_bytes())).map(|value| value.bytes()) }
    }

    fn set(&mut self, name: &str, value: Buffer) {
        // SAFETY: the stream is live during the hook, and Envoy copies both buffers.
        unsafe { callbacks::set_header(self.0, self.1, Buffer::of(name.as_bytes()), value) };
    }

    fn mark(&mut self, trace: &str, config: &str) {
        let mark = protocol::value(config, "mark").unwrap_or_default();
        let marked = joined(&[self.get(trace).unwrap_or_default(), b" ", mark.as_bytes()]);
        self.set(trace, marked);
        // SAFETY: `joined` allocated it, and Envoy has its own copy.
        unsafe { free(marked.start.cast_mut()) };
    }
}

fn mark_body(body: &BodyMark, config: &str) {
    if protocol::value(config, body.setting).is_none() {
        return;
    }
    let line = joined(&[body.line.as_bytes(), protocol::value(config, "mark").unwrap_or_default().as_bytes()]);
    // SAFETY: `joined` allocated it, and Envoy has written it out before the call returns.
    unsafe {
        envoy_dynamic_module_callback_log(WARNING, line);
        free(line.start.cast_mut());
    }
}

/// # Safety
/// `config` must come from `envoy_dynamic_module_on_http_filter_config_new`.
unsafe fn text<'a>(config: *const c_char) -> &'a str {
    unsafe { CStr::from_ptr(config) }.to_str().unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn envoy_dynamic_module_on_program_init() -> *const c_char {
    ABI_VERSION.as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn envoy_dynamic_module_on_http_filter_config_new(
    _envoy: *mut c_void,
    _name: Buffer,
    config: Buffer,
) -> *const u8 {
    // SAFETY: Envoy keeps the buffer for the call.
    joined(&[unsafe { config.bytes() }]).start
}

#[unsafe(no_mangle)]
unsafe extern "C" fn envoy_dynamic_module_on_http_filter_config_destroy(config: *mut u8) {
    // SAFETY: Envoy hands back what `config_new` returned, once, after its last stream.
    unsafe { free(config) }
}

/// A stream needs no state of its own, so the config stands for it.
#[unsafe(no_mangle)]
extern "C" fn envoy_dynamic_module_on_http_filter_new(config: *const c_char, _stream: Stream) -> *const c_char {
    config
}

#[unsafe(no_mangle)]
unsafe extern "C" fn envoy_dynamic_module_on_http_filter_request_headers(
    stream: Stream,
    config: *const c_char,
    _end_of_stream: bool,
) -> u32 {
    // SAFETY: Envoy hands back what `filter_new` returned.
    let config = unsafe { text(config) };
    let mut headers = Headers(stream, Map::Request);
    headers.mark(REQUEST_TRACE, config);
    if let Some(status) = protocol::early_status(config, |name| headers.get(name).is_some()) {
        // SAFETY: the stream is live during the hook.
        unsafe { callbacks::reply(stream, status) };
        return STOP;
    }
    for (name, value) in protocol::headers_to_set(config) {
        headers.set(name, Buffer::of(value.as_bytes()));
    }
    CONTINUE
}

#[unsafe(no_mangle)]
unsafe extern "C" fn envoy_dynamic_module_on_http_filter_response_headers(
    stream: Stream,
    config: *const c_char,
    _end_of_stream: bool,
) -> u32 {
    // SAFETY: Envoy hands back what `filter_new` returned.
    Headers(stream, Map::Response).mark(RESPONSE_TRACE, unsafe { text(config) });
    CONTINUE
}

#[unsafe(no_mangle)]
unsafe extern "C" fn envoy_dynamic_module_on_http_filter_request_body(
    _stream: Stream,
    config: *const c_char,
    _end_of_stream: bool,
) -> u32 {
    // SAFETY: Envoy hands back what `filter_new` returned.
    mark_body(&REQUEST_BODY, unsafe { text(config) });
    CONTINUE
}

#[unsafe(no_mangle)]
unsafe extern "C" fn envoy_dynamic_module_on_http_filter_response_body(
    _stream: Stream,
    config: *const c_char,
    _end_of_stream: bool,
) -> u32 {
    // SAFETY: Envoy hands back what `filter_new` returned.
    mark_body(&RESPONSE_BODY, unsafe { text(config) });
    CONTINUE
}

idle_hooks! {
    envoy_dynamic_module_on_http_filter_config_scheduled
    envoy_dynamic_module_on_http_filter_destroy
    envoy_dynamic_module_on_http_filter_downstream_above_write_buffer_high_watermark
    envoy_dynamic_module_on_http_filter_downstream_below_write_buffer_low_watermark
    envoy_dynamic_module_on_http_filter_http_callout_done
    envoy_dynamic_module_on_http_filter_http_stream_complete
    envoy_dynamic_module_on_http_filter_http_stream_data
    envoy_dynamic_module_on_http_filter_http_stream_headers
    envoy_dynamic_module_on_http_filter_http_stream_reset
    envoy_dynamic_module_on_http_filter_http_stream_trailers
    envoy_dynamic_module_on_http_filter_local_reply
    envoy_dynamic_module_on_http_filter_request_trailers
    envoy_dynamic_module_on_http_filter_response_trailers
    envoy_dynamic_module_on_http_filter_scheduled
    envoy_dynamic_module_on_http_filter_stream_complete
}
