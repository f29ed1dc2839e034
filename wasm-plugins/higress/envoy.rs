//! The calls into Envoy.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use crate::fork::NAMESPACE;

/// A stream, as Envoy hands it to a hook. It is live until that hook returns.
#[repr(transparent)]
pub struct Stream(*mut c_void);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Buffer {
    start: *const u8,
    length: usize,
}

/// These have Envoy's numbers.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum Headers {
    Request = 0,
    Response = 2,
}

#[repr(u32)]
#[derive(Clone, Copy)]
enum Body {
    Received = 0,
    Buffered = 1,
}

#[repr(u32)]
#[derive(Clone, Copy)]
pub enum Metadata {
    Dynamic = 0,
    Route = 1,
}

const ROUTE_NAME: u32 = 61;

/// Declares each of Envoy's functions under its name without the prefix that they all have.
macro_rules! callbacks {
    ($(fn $name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        unsafe extern "C" {$(
            #[link_name = concat!("envoy_dynamic_module_callback_http_", stringify!($name))]
            fn $name(_: *mut c_void, $(_: $parameter),*) $(-> $result)?;
        )*}
    };
}

callbacks! {
    fn get_header(Headers, Buffer, *mut Buffer, usize, *mut usize) -> bool;
    fn set_header(Headers, Buffer, Buffer) -> bool;
    fn add_header(Headers, Buffer, Buffer) -> bool;
    fn get_body_chunks_size(Body) -> usize;
    fn get_body_chunks(Body, *mut Buffer) -> bool;
    fn drain_body(Body, usize) -> bool;
    fn append_body(Body, Buffer) -> bool;
    fn get_metadata_string(Metadata, Buffer, Buffer, *mut Buffer) -> bool;
    fn set_dynamic_metadata_string(Buffer, Buffer, Buffer);
    fn get_filter_state_typed(Buffer, *mut Buffer) -> bool;
    fn set_filter_state_bytes(Buffer, Buffer) -> bool;
    fn filter_get_attribute_string(u32, *mut Buffer) -> bool;
    fn get_cluster_name(*mut Buffer) -> bool;
    fn clear_route_cache();
    fn get_buffer_limit() -> u64;
    fn set_buffer_limit(u64);
    fn filter_scheduler_new() -> *mut c_void;
    fn filter_scheduler_commit(u64);
    fn filter_scheduler_delete();
    fn filter_recreate_stream(*const c_void, usize) -> bool;
    fn filter_continue_encoding();
}

impl Buffer {
    const NONE: Self = Self { start: null(), length: 0 };

    fn of(bytes: &(impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { start: bytes.as_ref().as_ptr(), length: bytes.as_ref().len() }
    }

    /// # Safety
    /// The buffer must be null, or point at `length` bytes.
    unsafe fn to_vec(self) -> Vec<u8> {
        if self.start.is_null() {
            Vec::new()
        } else {
            unsafe { std::slice::from_raw_parts(self.start, self.length) }.into()
        }
    }

    /// # Safety
    /// As for [`Self::to_vec`].
    pub unsafe fn to_text(self) -> String {
        text(unsafe { self.to_vec() })
    }
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Copies what a call of Envoy's puts in a buffer.
fn fetch(call: impl FnOnce(*mut Buffer) -> bool) -> Option<Vec<u8>> {
    let mut result = Buffer::NONE;
    // SAFETY: if the call succeeds, the buffer is valid until the next one.
    call(&mut result).then(|| unsafe { result.to_vec() })
}

// SAFETY, for each call below: the stream is live, and Envoy copies the buffers that it is given.
impl Stream {
    /// Several values are joined with commas.
    pub fn header(&self, map: Headers, name: &str) -> Option<String> {
        let value =
            |index| fetch(|value| unsafe { get_header(self.0, map, Buffer::of(name), value, index, null_mut()) });
        let values: Vec<_> = (0..).map_while(value).map(text).collect();
        (!values.is_empty()).then(|| values.join(","))
    }

    pub fn set_header(&self, map: Headers, name: &str, value: &str) {
        unsafe { set_header(self.0, map, Buffer::of(name), Buffer::of(value)) };
    }

    pub fn add_header(&self, map: Headers, name: &str, value: &str) {
        unsafe { add_header(self.0, map, Buffer::of(name), Buffer::of(value)) };
    }

    pub fn remove_header(&self, map: Headers, name: &str) {
        unsafe { set_header(self.0, map, Buffer::of(name), Buffer::NONE) };
    }

    /// The part of the request's body that the running hook was called for.
    pub fn request_part(&self) -> Vec<u8> {
        let mut chunks = vec![Buffer::NONE; unsafe { get_body_chunks_size(self.0, Body::Received) }];
        unsafe { get_body_chunks(self.0, Body::Received, chunks.as_mut_ptr()) };
        chunks.into_iter().flat_map(|chunk| unsafe { chunk.to_vec() }).collect()
    }

    /// A replay takes this as its body.
    pub fn set_buffered_request(&self, body: &[u8]) {
        unsafe { drain_body(self.0, Body::Buffered, usize::MAX) };
        unsafe { append_body(self.0, Body::Buffered, Buffer::of(body)) };
    }

    /// From the module's own namespace.
    pub fn metadata(&self, source: Metadata, key: &str) -> Option<String> {
        fetch(|value| unsafe { get_metadata_string(self.0, source, Buffer::of(NAMESPACE), Buffer::of(key), value) })
            .map(text)
    }

    /// Writes to the dynamic metadata.
    pub fn note(&self, key: &str, value: &str) {
        unsafe { set_dynamic_metadata_string(self.0, Buffer::of(NAMESPACE), Buffer::of(key), Buffer::of(value)) };
    }

    pub fn filter_state(&self, key: &str) -> Option<Vec<u8>> {
        fetch(|value| unsafe { get_filter_state_typed(self.0, Buffer::of(key), value) })
    }

    /// Each key can be set once.
    pub fn set_filter_state(&self, key: &str, value: &[u8]) {
        unsafe { set_filter_state_bytes(self.0, Buffer::of(key), Buffer::of(value)) };
    }

    pub fn route_name(&self) -> String {
        text(fetch(|name| unsafe { filter_get_attribute_string(self.0, ROUTE_NAME, name) }).unwrap_or_default())
    }

    /// Unlike the other calls, it has Envoy pick a route if the request has none.
    pub fn cluster_name(&self) -> String {
        text(fetch(|name| unsafe { get_cluster_name(self.0, name) }).unwrap_or_default())
    }

    pub fn forget_route(&self) {
        unsafe { clear_route_cache(self.0) };
    }

    /// Requests and responses have the same.
    pub fn buffer_limit(&self) -> u64 {
        unsafe { get_buffer_limit(self.0) }
    }

    pub fn set_buffer_limit(&self, limit: u32) {
        unsafe { set_buffer_limit(self.0, limit.into()) };
    }

    /// Has Envoy call the hook `scheduled`, outside any other.
    pub fn schedule(&self) {
        // SAFETY: the scheduler is deleted once, and its event does not need it.
        unsafe {
            let scheduler = filter_scheduler_new(self.0);
            filter_scheduler_commit(scheduler, 0);
            filter_scheduler_delete(scheduler);
        }
    }

    /// Ends the stream, and starts a new one with its request. If Envoy refuses, the held response goes on.
    pub fn replay(self) {
        if !unsafe { filter_recreate_stream(self.0, null(), 0) } {
            unsafe { filter_continue_encoding(self.0) };
        }
    }
}
