//! The Golang filter's C ABI as it has been since Envoy 1.31, and the libraries that speak it.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, AtomicU64};

use crate::lock;

/// A Go string, and the ABI's `Cstring`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Text {
    pub start: *const u8,
    pub length: usize,
}

impl Text {
    pub fn of(bytes: &[u8]) -> Self {
        Self { start: bytes.as_ptr(), length: bytes.len() }
    }
}

#[repr(C)]
pub struct HttpRequest {
    pub plugin_name: Text,
    pub config_id: AtomicU64,
    pub worker_id: u32,
    pub is_logging: AtomicI32,
}

#[repr(C)]
pub struct ProcessState {
    pub request: *const HttpRequest,
    pub is_encoding: c_int,
    pub state: AtomicI32,
}

#[repr(C)]
pub struct HttpConfig {
    pub plugin_name: Text,
    pub config: Text,
    pub is_route_config: c_int,
    pub concurrency: u32,
}

/// What a call returns to Go. The SDK panics on the first four failures.
#[repr(i32)]
#[derive(Clone, Copy)]
pub enum Answer {
    Ok = 0,
    Destroyed = -2,
    NotInGo = -3,
    InvalidPhase = -4,
    InvalidScene = -9,
    NotFound = -5,
    /// The worker thread will fill in the result, and then wake the goroutine.
    Yield = -6,
    InternalFailure = -7,
    SerializationFailure = -8,
    InvalidAddress = -10,
}

/// How many headers a map has, and the length of all their names and values.
#[derive(Clone, Copy, Default)]
pub struct MapSize {
    pub count: u64,
    pub bytes: u64,
}

/// After the request, the kind of log and both states come the count and the bytes of each of the four maps. A library
/// of 1.31 takes only the first two arguments, and the C ABI lets it ignore the rest.
type OnLog = extern "C" fn(&HttpRequest, u64, &ProcessState, &ProcessState, u64, u64, u64, u64, u64, u64, u64, u64);

/// What a library exports.
pub struct Library {
    pub new_config: extern "C" fn(*const HttpConfig) -> u64,
    pub merge_configs: extern "C" fn(name: *const u8, name_length: usize, parent: u64, child: u64) -> u64,
    pub destroy_config: extern "C" fn(id: u64, is_delayed: i64),
    pub on_headers: extern "C" fn(&ProcessState, is_end: u64, count: u64, bytes: u64) -> u64,
    pub on_data: extern "C" fn(&ProcessState, is_end: u64, buffer: u64, length: u64) -> u64,
    pub on_log: OnLog,
    /// Since 1.32.
    pub on_complete: Option<extern "C" fn(&HttpRequest)>,
    pub on_destroy: extern "C" fn(&HttpRequest, reason: u64),
    pub wake_goroutine: extern "C" fn(&HttpRequest),
}

const RTLD_LAZY: c_int = 1;

// SAFETY: these are libc's signatures.
unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    safe fn dlerror() -> *const c_char;
}

impl Library {
    /// A Go runtime cannot be unloaded, so a library stays for as long as Envoy does.
    pub fn load(path: &[u8]) -> Result<&'static Self, String> {
        static LOADED: Mutex<BTreeMap<Vec<u8>, &Library>> = Mutex::new(BTreeMap::new());
        let mut loaded = lock(&LOADED);
        if let Some(library) = loaded.get(path) {
            return Ok(library);
        }
        let library = Box::leak(Box::new(Self::open(&CString::new(path).unwrap_or_default())?));
        loaded.insert(path.to_vec(), library);
        Ok(library)
    }

    fn open(path: &CStr) -> Result<Self, String> {
        // SAFETY: the harness has made sure that the file is a Golang filter of this ABI, so each export has the type of
        // its field. `dlerror` gives a C string after a failure.
        unsafe {
            let handle = dlopen(path.as_ptr(), RTLD_LAZY);
            if handle.is_null() {
                let cause = CStr::from_ptr(dlerror()).to_string_lossy();
                return Err(cause.replace(&format!("{}: ", path.to_string_lossy()), ""));
            }
            Ok(Self {
                new_config: export(handle, c"envoyGoFilterNewHttpPluginConfig")?,
                merge_configs: export(handle, c"envoyGoFilterMergeHttpPluginConfig")?,
                destroy_config: export(handle, c"envoyGoFilterDestroyHttpPluginConfig")?,
                on_headers: export(handle, c"envoyGoFilterOnHttpHeader")?,
                on_data: export(handle, c"envoyGoFilterOnHttpData")?,
                on_log: export(handle, c"envoyGoFilterOnHttpLog")?,
                on_complete: export(handle, c"envoyGoFilterOnHttpStreamComplete").ok(),
                on_destroy: export(handle, c"envoyGoFilterOnHttpDestroy")?,
                wake_goroutine: export(handle, c"envoyGoRequestSemaDec")?,
            })
        }
    }
}

/// # Safety
/// `handle` must come from `dlopen`, and `Function` must be a pointer to a function of the export's type.
unsafe fn export<Function>(handle: *mut c_void, name: &CStr) -> Result<Function, String> {
    // SAFETY: the caller vouches for the handle and for the type, and the address is not null.
    unsafe {
        let address = dlsym(handle, name.as_ptr());
        if address.is_null() {
            return Err(format!("it does not export {}", name.to_string_lossy()));
        }
        Ok(std::mem::transmute_copy(&address))
    }
}
