//! The calls into Envoy, by its module ABI.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::{NonNull, null};

/// Envoy's side of one filter on one stream. A [`crate::stream::Stream`] forgets it when Envoy destroys it.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Filter(NonNull<c_void>);

/// Wakes a filter on its worker thread, from any thread.
pub struct Scheduler(*mut c_void);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Buffer<'a> {
    start: *const u8,
    length: usize,
    lent: PhantomData<&'a [u8]>,
}

pub type Header = (Vec<u8>, Vec<u8>);

#[repr(u32)]
#[derive(Clone, Copy)]
pub enum Map {
    RequestHeaders,
    RequestTrailers,
    ResponseHeaders,
    ResponseTrailers,
}

/// A chunk is what a hook was called with. A buffer is what Envoy passes on when a filter continues.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum Body {
    RequestChunk,
    RequestBuffer,
    ResponseChunk,
    ResponseBuffer,
}

/// The metadata of the stream, as against that of its route or cluster.
pub const DYNAMIC: u32 = 0;

/// Declares callbacks without the prefix that they all have.
macro_rules! callbacks {
    ($($visibility:vis $safety:ident fn $name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        // SAFETY: the signatures are those of Envoy's abi.h. The safe ones take only a live filter and borrowed values.
        unsafe extern "C" {$(
            #[link_name = concat!("envoy_dynamic_module_callback_", stringify!($name))]
            $visibility $safety fn $name($(_: $argument),*) $(-> $result)?;
        )*}
    };
}

callbacks! {
    pub safe fn log(u32, Buffer);
    pub safe fn log_enabled(u32) -> bool;
    pub safe fn get_concurrency() -> u32;
    pub safe fn get_most_specific_route_config(Filter) -> *const c_void;
    pub safe fn http_clear_route_cache(Filter);
    pub safe fn http_filter_continue_decoding(Filter);
    pub safe fn http_filter_continue_encoding(Filter);
    pub safe fn http_filter_get_worker_index(Filter) -> u32;
    pub safe fn http_get_buffer_limit(Filter) -> u64;
    pub safe fn http_get_cluster_name(Filter, &mut Buffer) -> bool;

    pub safe fn http_add_header(Filter, Map, Buffer, Buffer) -> bool;
    pub safe fn http_set_header(Filter, Map, Buffer, Buffer) -> bool;
    safe fn http_get_header(Filter, Map, Buffer, &mut Buffer, usize, Option<&mut usize>) -> bool;
    safe fn http_get_headers_size(Filter, Map) -> usize;
    unsafe fn http_get_headers(Filter, Map, *mut [Buffer; 2]) -> bool;

    pub safe fn http_append_body(Filter, Body, Buffer) -> bool;
    pub safe fn http_get_body_size(Filter, Body) -> usize;
    safe fn http_drain_body(Filter, Body, usize) -> bool;
    safe fn http_get_body_chunks_size(Filter, Body) -> usize;
    unsafe fn http_get_body_chunks(Filter, Body, *mut Buffer) -> bool;

    pub safe fn http_send_response_data(Filter, Buffer, bool);
    unsafe fn http_send_response(Filter, u32, *const [Buffer; 2], usize, Buffer, Buffer);
    unsafe fn http_send_response_headers(Filter, *const [Buffer; 2], usize, bool);

    pub safe fn http_filter_get_attribute_bool(Filter, u32, &mut bool) -> bool;
    pub safe fn http_filter_get_attribute_int(Filter, u32, &mut u64) -> bool;
    pub safe fn http_filter_get_attribute_string(Filter, u32, &mut Buffer) -> bool;
    pub safe fn http_get_filter_state_bytes(Filter, Buffer, &mut Buffer) -> bool;
    pub safe fn http_set_filter_state_bytes(Filter, Buffer, Buffer) -> bool;

    pub safe fn http_set_dynamic_metadata_bool(Filter, Buffer, Buffer, bool);
    pub safe fn http_set_dynamic_metadata_number(Filter, Buffer, Buffer, f64);
    pub safe fn http_set_dynamic_metadata_string(Filter, Buffer, Buffer, Buffer);
    pub safe fn http_add_dynamic_metadata_list_bool(Filter, Buffer, Buffer, bool) -> bool;
    pub safe fn http_add_dynamic_metadata_list_number(Filter, Buffer, Buffer, f64) -> bool;
    pub safe fn http_add_dynamic_metadata_list_string(Filter, Buffer, Buffer, Buffer) -> bool;
    pub safe fn http_get_metadata_bool(Filter, u32, Buffer, Buffer, &mut bool) -> bool;
    pub safe fn http_get_metadata_number(Filter, u32, Buffer, Buffer, &mut f64) -> bool;
    pub safe fn http_get_metadata_string(Filter, u32, Buffer, Buffer, &mut Buffer) -> bool;
    pub safe fn http_get_metadata_list_size(Filter, u32, Buffer, Buffer, &mut usize) -> bool;
    pub safe fn http_get_metadata_list_bool(Filter, u32, Buffer, Buffer, usize, &mut bool) -> bool;
    pub safe fn http_get_metadata_list_number(Filter, u32, Buffer, Buffer, usize, &mut f64) -> bool;
    pub safe fn http_get_metadata_list_string(Filter, u32, Buffer, Buffer, usize, &mut Buffer) -> bool;
    safe fn http_get_metadata_keys_count(Filter, u32, Buffer) -> usize;
    unsafe fn http_get_metadata_keys(Filter, u32, Buffer, *mut Buffer) -> bool;

    safe fn http_filter_scheduler_new(Filter) -> *mut c_void;
    unsafe fn http_filter_scheduler_commit(*mut c_void, u64);
    unsafe fn http_filter_scheduler_delete(*mut c_void);
}

impl<'a> Buffer<'a> {
    pub fn of(bytes: &'a [u8]) -> Self {
        Self { start: bytes.as_ptr(), length: bytes.len(), lent: PhantomData }
    }

    pub fn bytes(self) -> &'a [u8] {
        // SAFETY: it was made from a slice, or Envoy filled it with one that lasts until the stream next changes.
        if self.start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(self.start, self.length) } }
    }
}

impl Default for Buffer<'_> {
    fn default() -> Self {
        Self { start: null(), length: 0, lent: PhantomData }
    }
}

/// The result of a callback that fills in a value, and says whether there is one.
pub fn fetch<T: Default>(callback: impl FnOnce(&mut T) -> bool) -> Option<T> {
    let mut value = T::default();
    callback(&mut value).then_some(value)
}

pub fn fetch_bytes<'a>(callback: impl FnOnce(&mut Buffer<'a>) -> bool) -> Option<Vec<u8>> {
    fetch(callback).map(|buffer| buffer.bytes().to_vec())
}

fn lend(headers: &[Header]) -> Vec<[Buffer<'_>; 2]> {
    headers.iter().map(|(name, value)| [Buffer::of(name), Buffer::of(value)]).collect()
}

impl Filter {
    /// The first value, in Envoy's own memory.
    pub fn header(&self, map: Map, name: &[u8]) -> Option<&[u8]> {
        fetch(|value| http_get_header(*self, map, Buffer::of(name), value, 0, None)).map(Buffer::bytes)
    }

    pub fn headers(self, map: Map) -> Vec<Header> {
        let mut lent = vec![[Buffer::default(); 2]; http_get_headers_size(self, map)];
        // SAFETY: there is room for as many as Envoy has just counted.
        unsafe { http_get_headers(self, map, lent.as_mut_ptr()) };
        lent.iter().map(|[name, value]| (name.bytes().to_vec(), value.bytes().to_vec())).collect()
    }

    /// Leaves it empty.
    pub fn take_body(self, body: Body) -> Vec<u8> {
        let mut lent = vec![Buffer::default(); http_get_body_chunks_size(self, body)];
        // SAFETY: there is room for as many as Envoy has just counted.
        unsafe { http_get_body_chunks(self, body, lent.as_mut_ptr()) };
        let bytes = Vec::from_iter(lent.into_iter().map(Buffer::bytes)).concat();
        http_drain_body(self, body, bytes.len());
        bytes
    }

    pub fn metadata_keys(self, namespace: &[u8]) -> Vec<Vec<u8>> {
        let namespace = Buffer::of(namespace);
        let mut lent = vec![Buffer::default(); http_get_metadata_keys_count(self, DYNAMIC, namespace)];
        // SAFETY: there is room for as many as Envoy has just counted.
        unsafe { http_get_metadata_keys(self, DYNAMIC, namespace, lent.as_mut_ptr()) };
        lent.iter().map(|key| key.bytes().to_vec()).collect()
    }

    pub fn send_local_reply(self, status: u32, headers: &[Header], body: &[u8], details: &[u8]) {
        let headers = lend(headers);
        // SAFETY: outside a hook, where the host sends its replies, Envoy is done with the headers when this returns.
        unsafe {
            http_send_response(self, status, headers.as_ptr(), headers.len(), Buffer::of(body), Buffer::of(details));
        }
    }

    /// Starts a response whose body is still to come.
    pub fn send_response_headers(self, headers: &[Header]) {
        let headers = lend(headers);
        // SAFETY: Envoy copies as many headers as it is told of.
        unsafe { http_send_response_headers(self, headers.as_ptr(), headers.len(), false) };
    }
}

impl Scheduler {
    pub fn new(filter: Filter) -> Self {
        Self(http_filter_scheduler_new(filter))
    }

    pub fn wake(&self) {
        // SAFETY: it is deleted only when `self` is dropped.
        unsafe { http_filter_scheduler_commit(self.0, 0) };
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        // SAFETY: Envoy made it for `self` alone.
        unsafe { http_filter_scheduler_delete(self.0) };
    }
}
