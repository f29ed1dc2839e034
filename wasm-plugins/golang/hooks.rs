//! What Envoy calls. A config, a route's config and a role are each a `Box` that Envoy holds until it destroys them.

use std::cell::Cell;
use std::ffi::c_char;
use std::sync::Arc;

use crate::config::{FilterConfig, RouteConfig};
use crate::envoy::{self, Body, Buffer, Filter};
use crate::lookout::Lookout;
use crate::stream::{Direction, Stream};

const CONTINUE: u32 = 0;
const STOP: u32 = 1;
const STOP_AND_WATERMARK: u32 = 2;
const STOP_WITHOUT_BUFFER: u32 = 3;

enum Config {
    RequestHalf(Arc<FilterConfig>),
    /// It has no settings of its own, so an update of the filter's config leaves the listener as it is.
    ResponseHalf,
    Lookout(Lookout),
}

/// One of the host's filters, on one stream.
enum Role {
    Half(Half),
    Lookout(Lookout),
    /// The second half of a filter that runs as something else.
    Idle,
}

/// One of the two filters that a Golang filter is served as.
struct Half {
    direction: Direction,
    stream: Arc<Stream>,
}

thread_local! {
    /// Envoy makes the filters of a stream one after another, so the second half finds here what the first one made.
    static UNPAIRED: Cell<Option<Arc<Stream>>> = const { Cell::new(None) };
}

/// What a hook for headers or for trailers returns.
fn status_of_map(stream: &Stream, direction: Direction) -> u32 {
    stream.with(|live| live.side(direction).flow.release()).flatten().map_or(STOP, |_| CONTINUE)
}

impl Role {
    /// The stream, if this is the half that takes the direction. It is shared, since Envoy may destroy the half meanwhile.
    fn stream(&self, direction: Direction) -> Option<Arc<Stream>> {
        let Self::Half(half) = self else { return None };
        let is_own = direction == half.direction;
        half.stream.with(|live| live.side(half.direction).is_overtaken = !is_own);
        is_own.then(|| half.stream.clone())
    }

    /// Envoy tells both halves what happens to the stream, and one is enough.
    fn stream_if_first(&self) -> Option<Arc<Stream>> {
        match self {
            Self::Half(Half { direction: Direction::Request, stream }) => Some(stream.clone()),
            _ => None,
        }
    }

    fn on_headers(&self, direction: Direction, is_end: bool) -> u32 {
        let Some(stream) = self.stream(direction) else { return CONTINUE };
        if direction == Direction::Response {
            stream.with(|live| _ = live.details.get_or_insert_with(|| b"via_upstream".into()));
        }
        stream.on_headers(direction, is_end);
        status_of_map(&stream, direction)
    }

    fn on_body(&self, filter: Filter, direction: Direction, is_end: bool) -> u32 {
        if let Self::Lookout(lookout) = self {
            lookout.see(filter, direction, is_end);
        }
        let Some(stream) = self.stream(direction) else { return CONTINUE };
        // Go has seen the body of an open reply already.
        if direction == Direction::Response && stream.with(|live| live.is_reply_open) == Some(true) {
            return CONTINUE;
        }
        let chunk = direction.pick(Body::RequestChunk, Body::ResponseChunk);
        stream.on_data(direction, &filter.take_body(chunk), is_end);
        let status = stream.with(|live| {
            let flow = &mut live.side(direction).flow;
            match flow.release() {
                Some(bytes) => {
                    envoy::http_append_body(filter, chunk, Buffer::of(&bytes));
                    CONTINUE
                }
                // What Go lets pass later goes through Envoy's buffer, and must not count as too large there.
                None if flow.is_in_go() => STOP_AND_WATERMARK,
                None => STOP_WITHOUT_BUFFER,
            }
        });
        status.unwrap_or(STOP_WITHOUT_BUFFER)
    }

    fn on_trailers(&self, filter: Filter, direction: Direction) -> u32 {
        if let Self::Lookout(lookout) = self {
            lookout.see(filter, direction, true);
        }
        let Some(stream) = self.stream(direction) else { return CONTINUE };
        stream.on_trailers(direction);
        if stream.with(|live| live.side(direction).flow.has_passed_data()) == Some(true) {
            // It has to go ahead of the trailers, which takes a stop.
            stream.post(move |stream, _| stream.resume(direction));
            return STOP;
        }
        status_of_map(&stream, direction)
    }
}

/// Exports hooks under the prefix that they all have. One may leave out its last arguments, as the C ABI allows.
macro_rules! hooks {
    ($(fn $name:ident $arguments:tt $(-> $result:ty)? $body:block)*) => {$(
        #[unsafe(export_name = concat!("envoy_dynamic_module_on_http_filter_", stringify!($name)))]
        extern "C" fn $name $arguments $(-> $result)? $body
    )*};
}

#[unsafe(no_mangle)]
extern "C" fn envoy_dynamic_module_on_program_init() -> *const c_char {
    c"v0.1.0".as_ptr()
}

hooks! {
    fn config_new(_envoy: usize, name: Buffer, settings: Buffer) -> Option<Box<Config>> {
        Some(Box::new(match name.bytes() {
            b"response" => Config::ResponseHalf,
            b"first" => Config::Lookout(Lookout::First),
            b"before-router" => Config::Lookout(Lookout::BeforeRouter),
            _ => Config::RequestHalf(Arc::new(FilterConfig::new(settings.bytes())?)),
        }))
    }

    fn config_destroy(_config: Box<Config>) {}

    fn per_route_config_new(_name: Buffer, settings: Buffer) -> Option<Box<RouteConfig>> {
        RouteConfig::new(settings.bytes()).map(Box::new)
    }

    fn per_route_config_destroy(_config: Box<RouteConfig>) {}

    fn new(config: &Config, filter: Filter) -> Box<Role> {
        Box::new(match config {
            Config::RequestHalf(config) => {
                let stream = Stream::new(config.clone(), filter);
                UNPAIRED.set(Some(stream.clone()));
                Role::Half(Half { direction: Direction::Request, stream })
            }
            Config::ResponseHalf => UNPAIRED.take().map_or(Role::Idle, |stream| {
                stream.with(|live| live.response.filter = filter);
                Role::Half(Half { direction: Direction::Response, stream })
            }),
            Config::Lookout(lookout) => Role::Lookout(*lookout),
        })
    }

    fn request_headers(_filter: Filter, role: &Role, is_end: bool) -> u32 {
        role.on_headers(Direction::Request, is_end)
    }

    fn request_body(filter: Filter, role: &Role, is_end: bool) -> u32 {
        role.on_body(filter, Direction::Request, is_end)
    }

    fn request_trailers(filter: Filter, role: &Role) -> u32 {
        role.on_trailers(filter, Direction::Request)
    }

    fn response_headers(_filter: Filter, role: &Role, is_end: bool) -> u32 {
        role.on_headers(Direction::Response, is_end)
    }

    fn response_body(filter: Filter, role: &Role, is_end: bool) -> u32 {
        role.on_body(filter, Direction::Response, is_end)
    }

    fn response_trailers(filter: Filter, role: &Role) -> u32 {
        role.on_trailers(filter, Direction::Response)
    }

    fn local_reply(_filter: Filter, role: &Role, _status: u32, details: Buffer) -> u32 {
        // Envoy puts this in the place of a module's empty details.
        let details = if details.bytes() == b"dynamic_module" { &[] } else { details.bytes() };
        if let Some(stream) = role.stream_if_first() {
            stream.with(|live| live.details = Some(details.into()));
        }
        CONTINUE
    }

    fn scheduled(_filter: Filter, role: *const Role) {
        // SAFETY: Envoy calls this only before `destroy`. The task may lead to that, so the borrow ends first.
        if let Some(stream) = unsafe { &*role }.stream_if_first() {
            stream.run_next_task();
        }
    }

    fn stream_complete(_filter: Filter, role: &Role) {
        if let Some(stream) = role.stream_if_first() {
            stream.on_complete();
        }
    }

    fn destroy(role: Box<Role>) {
        if let Some(stream) = role.stream_if_first() {
            stream.destroy();
        }
    }

    // Envoy refuses a module that lacks one of these.
    fn config_scheduled() {}
    fn downstream_above_write_buffer_high_watermark() {}
    fn downstream_below_write_buffer_low_watermark() {}
    fn http_callout_done() {}
    fn http_stream_complete() {}
    fn http_stream_data() {}
    fn http_stream_headers() {}
    fn http_stream_reset() {}
    fn http_stream_trailers() {}
}
