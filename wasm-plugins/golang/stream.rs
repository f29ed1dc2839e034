//! One request in one Golang filter, between Envoy's worker thread and any number of goroutines.
//!
//! Its lock is never held across a call into Go, or across a call into Envoy that may run a hook.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, Weak};

use crate::config::{FilterConfig, RouteConfig, Settings};
use crate::envoy::{self, Body, Buffer, Filter, Header, Map, Scheduler};
use crate::flow::{Flow, Status, Turn};
use crate::go::{Answer, HttpRequest, Library, MapSize, ProcessState, Text};
use crate::{lock, lookout, report};

const LOG_AT_END: u64 = 6;

// SAFETY: this is libc's signature.
unsafe extern "C" {
    safe fn pthread_self() -> usize;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Request,
    Response,
}

impl Direction {
    pub fn pick<T>(self, of_request: T, of_response: T) -> T {
        if self == Self::Request { of_request } else { of_response }
    }

    pub fn map(self, part: Part) -> Map {
        match part {
            Part::Headers => self.pick(Map::RequestHeaders, Map::ResponseHeaders),
            Part::Trailers => self.pick(Map::RequestTrailers, Map::ResponseTrailers),
        }
    }

    pub fn buffer(self) -> Body {
        self.pick(Body::RequestBuffer, Body::ResponseBuffer)
    }
}

#[derive(Clone, Copy)]
pub enum Part {
    Headers,
    Trailers,
}

/// Go's pointer to its request is a pointer to this, so `request` comes first.
#[repr(C)]
pub struct Stream {
    pub request: HttpRequest,
    states: [ProcessState; 2],
    pub settings: Arc<Settings>,
    pub library: &'static Library,
    itself: Weak<Self>,
    worker: usize,
    /// The last text that Go was given. Go copies it after the call, so it must outlast `live`.
    pub lent_text: Mutex<Vec<u8>>,
    /// `None` once Envoy has destroyed the filter. Go holds on to the rest until its collector runs.
    live: Mutex<Option<Live>>,
}

// SAFETY: its own pointers lead to itself and to its settings. All that is Envoy's is behind the lock, and only the
// worker thread changes any of that.
unsafe impl Send for Stream {}
// SAFETY: as above.
unsafe impl Sync for Stream {}

type Task = Box<dyn FnOnce(&Stream, Filter) + Send>;

pub struct Live {
    config: Arc<FilterConfig>,
    scheduler: Scheduler,
    tasks: VecDeque<Task>,
    pub request: Side,
    pub response: Side,
    /// Asking Envoy may have it pick the route, which only the worker thread may do.
    pub cluster: Option<Vec<u8>>,
    /// Envoy's response code details, which a module is told only for a local reply.
    pub details: Option<Vec<u8>>,
    /// Whether the response is a reply of the filter's own, whose body the host sends piece by piece.
    pub is_reply_open: bool,
}

pub struct Side {
    pub filter: Filter,
    pub flow: Flow,
    /// As they were when Go was told their size. Go may use a map only while it is here.
    headers: Option<Vec<Header>>,
    trailers: Option<Vec<Header>>,
    /// Whether the other direction has passed `filter` since this one last stopped there.
    pub is_overtaken: bool,
}

impl Side {
    fn new(filter: Filter) -> Self {
        Self { filter, flow: Flow::default(), headers: None, trailers: None, is_overtaken: false }
    }

    pub fn shown(&self, part: Part) -> Option<&[Header]> {
        match part {
            Part::Headers => self.headers.as_deref(),
            Part::Trailers => self.trailers.as_deref(),
        }
    }

    fn show(&mut self, direction: Direction, part: Part) -> MapSize {
        let map = self.filter.headers(direction.map(part));
        let bytes = map.iter().map(|(name, value)| (name.len() + value.len()) as u64).sum();
        let size = MapSize { count: map.len() as u64, bytes };
        match part {
            Part::Headers => self.headers = Some(map),
            Part::Trailers => self.trailers = Some(map),
        }
        size
    }
}

impl Live {
    pub fn side(&mut self, direction: Direction) -> &mut Side {
        direction.pick(&mut self.request, &mut self.response)
    }

    /// For what can be asked through either of the two filters.
    pub fn filter(&self) -> Filter {
        self.request.filter
    }

    pub fn is_in_go(&self) -> bool {
        self.request.flow.is_in_go() || self.response.flow.is_in_go()
    }

    /// This has Envoy pick the route, if it has none.
    pub fn note_cluster(&mut self) {
        self.cluster = envoy::fetch_bytes(|name| envoy::http_get_cluster_name(self.filter(), name));
    }
}

impl Stream {
    pub fn new(config: Arc<FilterConfig>, filter: Filter) -> Arc<Self> {
        Arc::new_cyclic(|itself: &Weak<Self>| {
            let state = |is_encoding| ProcessState { request: itself.as_ptr().cast(), is_encoding, state: 0.into() };
            Self {
                request: HttpRequest {
                    plugin_name: Text::of(&config.settings.plugin_name),
                    config_id: 0.into(),
                    worker_id: envoy::http_filter_get_worker_index(filter),
                    is_logging: 0.into(),
                },
                states: [state(0), state(1)],
                settings: config.settings.clone(),
                library: config.library(),
                itself: itself.clone(),
                worker: pthread_self(),
                lent_text: Mutex::default(),
                live: Mutex::new(Some(Live {
                    config,
                    scheduler: Scheduler::new(filter),
                    tasks: VecDeque::new(),
                    request: Side::new(filter),
                    response: Side::new(filter),
                    cluster: None,
                    details: None,
                    is_reply_open: false,
                })),
            }
        })
    }

    /// `None` once the stream is destroyed.
    pub fn with<T>(&self, work: impl FnOnce(&mut Live) -> T) -> Option<T> {
        lock(&self.live).as_mut().map(work)
    }

    pub fn is_on_worker(&self) -> bool {
        pthread_self() == self.worker
    }

    pub fn is_logging(&self) -> bool {
        self.request.is_logging.load(SeqCst) != 0
    }

    pub fn unserved(&self, call: &str) {
        report::unserved(&self.settings.mark, call);
    }

    /// Runs a task on the worker thread outside any hook, unless the stream is destroyed first.
    pub fn post(&self, task: impl FnOnce(&Self, Filter) + Send + 'static) -> Answer {
        let posted = self.with(|live| {
            live.tasks.push_back(Box::new(task));
            live.scheduler.wake();
        });
        posted.map_or(Answer::Destroyed, |()| Answer::Ok)
    }

    /// As [`Self::post`], but the worker thread runs it at once.
    pub fn on_worker(&self, task: impl FnOnce(&Self, Filter) + Send + 'static) -> Answer {
        if !self.is_on_worker() {
            return self.post(task);
        }
        let Some(filter) = self.with(|live| live.filter()) else { return Answer::Destroyed };
        task(self, filter);
        Answer::Ok
    }

    pub fn run_next_task(&self) {
        if let Some((Some(task), filter)) = self.with(|live| (live.tasks.pop_front(), live.filter())) {
            task(self, filter);
        }
    }

    fn is_known_to_go(&self) -> bool {
        self.request.config_id.load(SeqCst) != 0
    }

    /// Settles which config holds, before the first call into Go. Go then has a share in the stream.
    fn introduce(&self) {
        if self.is_known_to_go() {
            return;
        }
        let Some((config, filter)) = self.with(|live| (live.config.clone(), live.filter())) else { return };
        // SAFETY: Envoy hands back what `per_route_config_new` returned, and the stream's route keeps that.
        let route = unsafe { envoy::get_most_specific_route_config(filter).cast::<RouteConfig>().as_ref() };
        self.request.config_id.store(config.id_on(route), SeqCst);
        std::mem::forget(self.itself.upgrade());
    }

    pub fn on_headers(&self, direction: Direction, is_end: bool) {
        self.introduce();
        let turn = self.with(|live| {
            live.note_cluster();
            live.side(direction).flow.on_headers(is_end)
        });
        let Some(status) = turn.map(|turn| self.call_go(direction, turn)) else { return };
        if status == Status::Continue {
            // They are the next filter's now.
            self.with(|live| live.side(direction).headers = None);
        }
        self.take_status(direction, status);
    }

    pub fn on_data(&self, direction: Direction, bytes: &[u8], is_end: bool) {
        let is_too_large = self.with(|live| {
            let side = live.side(direction);
            let limit = envoy::http_get_buffer_limit(side.filter) as usize;
            side.flow.on_data(bytes, is_end, limit)
        });
        if is_too_large == Some(true) { self.refuse_large_body(direction) } else { self.give_turns(direction) }
    }

    pub fn on_trailers(&self, direction: Direction) {
        self.with(|live| live.side(direction).flow.has_trailers = true);
        self.give_turns(direction);
    }

    pub fn take_status(&self, direction: Direction, status: Status) {
        self.with(|live| live.side(direction).flow.on_status(status));
        self.give_turns(direction);
    }

    fn give_turns(&self, direction: Direction) {
        if let Some(turn) = self.with(|live| live.side(direction).flow.next_turn()).flatten() {
            self.take_status(direction, self.call_go(direction, turn));
        }
    }

    fn call_go(&self, direction: Direction, turn: Turn) -> Status {
        let shared = &self.states[direction as usize];
        self.with(|live| shared.state.store(live.side(direction).flow.state as i32, SeqCst));
        let with_map = |part, is_end: bool| {
            let size = self.with(|live| live.side(direction).show(direction, part)).unwrap_or_default();
            (self.library.on_headers)(shared, is_end.into(), size.count, size.bytes)
        };
        Status::from(match turn {
            Turn::Headers { is_end } => with_map(Part::Headers, is_end),
            Turn::Data { is_end, buffer, length } => (self.library.on_data)(shared, is_end.into(), buffer, length),
            Turn::Trailers => with_map(Part::Trailers, true),
        })
    }

    /// Passes on what Go has let pass, from outside a hook.
    pub fn resume(&self, direction: Direction) {
        let released = self.with(|live| {
            let side = live.side(direction);
            // The data then goes with the piece that is still to come.
            let is_end_held_back = !side.flow.is_complete() && lookout::has_ended(side.filter, direction);
            if is_end_held_back { None } else { side.flow.release() }
        });
        let Some(bytes) = released.flatten() else { return };
        if direction == Direction::Response && self.send_in_open_reply(&bytes) {
            return;
        }
        let stopped = self.with(|live| (live.side(direction).filter, live.side(direction).is_overtaken));
        let Some((filter, is_overtaken)) = stopped else { return };
        if is_overtaken && self.settings.is_half_duplex {
            return self.refuse_duplex();
        }
        let routers_copy = if direction == Direction::Request { lookout::take_routers_copy(filter) } else { None };
        if !bytes.is_empty() {
            envoy::http_append_body(filter, direction.buffer(), Buffer::of(&bytes));
        }
        match direction {
            Direction::Request => envoy::http_filter_continue_decoding(filter),
            Direction::Response => envoy::http_filter_continue_encoding(filter),
        }
        if let Some((copy, filter)) = routers_copy.zip(self.with(|live| live.filter())) {
            lookout::restore_routers_copy(filter, copy);
        }
    }

    pub fn on_complete(&self) {
        self.request.is_logging.store(1, SeqCst);
        if let Some(on_complete) = self.library.on_complete.filter(|_| self.is_known_to_go()) {
            on_complete(&self.request);
        }
        self.introduce();
        let size = |direction, part| self.with(|live| live.side(direction).show(direction, part)).unwrap_or_default();
        let request_headers = size(Direction::Request, Part::Headers);
        let request_trailers = size(Direction::Request, Part::Trailers);
        let response_headers = size(Direction::Response, Part::Headers);
        let response_trailers = size(Direction::Response, Part::Trailers);
        (self.library.on_log)(
            &self.request,
            LOG_AT_END,
            &self.states[Direction::Request as usize],
            &self.states[Direction::Response as usize],
            request_headers.count,
            request_headers.bytes,
            request_trailers.count,
            request_trailers.bytes,
            response_headers.count,
            response_headers.bytes,
            response_trailers.count,
            response_trailers.bytes,
        );
        self.request.is_logging.store(0, SeqCst);
    }

    pub fn destroy(&self) {
        let Some(live) = lock(&self.live).take() else { return };
        if self.is_known_to_go() {
            let is_cut_short = live.is_in_go();
            (self.library.on_destroy)(&self.request, is_cut_short.into());
        }
    }
}
