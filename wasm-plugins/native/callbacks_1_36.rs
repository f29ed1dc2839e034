//! The calls into Envoy 1.36, which has a pair of functions for each header map. Each needs a live stream.

use core::ffi::c_void;
use core::ptr::null;

use crate::{Buffer, Map, Stream};

unsafe extern "C" {
    fn envoy_dynamic_module_callback_http_get_request_header(
        stream: Stream,
        name: Buffer,
        value: *mut *const u8,
        value_length: *mut usize,
        index: usize,
    ) -> usize;
    fn envoy_dynamic_module_callback_http_get_response_header(
        stream: Stream,
        name: Buffer,
        value: *mut *const u8,
        value_length: *mut usize,
        index: usize,
    ) -> usize;
    fn envoy_dynamic_module_callback_http_set_request_header(stream: Stream, name: Buffer, value: Buffer) -> bool;
    fn envoy_dynamic_module_callback_http_set_response_header(stream: Stream, name: Buffer, value: Buffer) -> bool;
    fn envoy_dynamic_module_callback_http_send_response(
        stream: Stream,
        status: u32,
        headers: *const c_void,
        header_count: usize,
        body: Buffer,
    );
}

pub unsafe fn get_header(stream: Stream, map: Map, name: Buffer) -> Option<Buffer> {
    let get = match map {
        Map::Request => envoy_dynamic_module_callback_http_get_request_header,
        Map::Response => envoy_dynamic_module_callback_http_get_response_header,
    };
    let mut value = Buffer::EMPTY;
    let count = unsafe { get(stream, name, &mut value.start, &mut value.length, 0) };
    (count > 0).then_some(value)
}

pub unsafe fn set_header(stream: Stream, map: Map, name: Buffer, value: Buffer) {
    let set = match map {
        Map::Request => envoy_dynamic_module_callback_http_set_request_header,
        Map::Response => envoy_dynamic_module_callback_http_set_response_header,
    };
    unsafe { set(stream, name, value) };
}

pub unsafe fn reply(stream: Stream, status: u32) {
    unsafe { envoy_dynamic_module_callback_http_send_response(stream, status, null(), 0, Buffer::EMPTY) }
}
