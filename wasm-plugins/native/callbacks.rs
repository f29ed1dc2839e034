//! The calls into Envoy 1.37 and later. Each needs a live stream.

use core::ffi::c_void;
use core::ptr::{null, null_mut};

use crate::{Buffer, Map, Stream};

unsafe extern "C" {
    fn envoy_dynamic_module_callback_http_get_header(
        stream: Stream,
        map: Map,
        name: Buffer,
        value: *mut Buffer,
        index: usize,
        count: *mut usize,
    ) -> bool;
    fn envoy_dynamic_module_callback_http_set_header(stream: Stream, map: Map, name: Buffer, value: Buffer) -> bool;
    fn envoy_dynamic_module_callback_http_send_response(
        stream: Stream,
        status: u32,
        headers: *const c_void,
        header_count: usize,
        body: Buffer,
        details: Buffer,
    );
}

pub unsafe fn get_header(stream: Stream, map: Map, name: Buffer) -> Option<Buffer> {
    let mut value = Buffer::EMPTY;
    let is_there =
        unsafe { envoy_dynamic_module_callback_http_get_header(stream, map, name, &mut value, 0, null_mut()) };
    is_there.then_some(value)
}

pub unsafe fn set_header(stream: Stream, map: Map, name: Buffer, value: Buffer) {
    unsafe { envoy_dynamic_module_callback_http_set_header(stream, map, name, value) };
}

pub unsafe fn reply(stream: Stream, status: u32) {
    unsafe { envoy_dynamic_module_callback_http_send_response(stream, status, null(), 0, Buffer::EMPTY, Buffer::EMPTY) }
}
