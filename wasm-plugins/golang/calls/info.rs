//! The route, metadata, filter state and all else that a filter can learn or say about its stream.

use std::net::{IpAddr, SocketAddr};

use super::{Lent, Out, answer};
use crate::envoy::{self, Buffer, Filter};
use crate::facts::{self, Missing};
use crate::go::{Answer, ProcessState};
use crate::stream::{Direction, Stream};
use crate::{lock, metadata};

/// A life span beyond this one outlasts the request.
const SPAN_OF_REQUEST: i32 = 1;

/// Where Go wants a text.
#[derive(Clone, Copy)]
struct TextOut(Out<*const u8>, Out<i32>);

impl Stream {
    fn explain(&self, missing: Missing) -> Answer {
        match missing {
            Missing::Absent => Answer::NotFound,
            Missing::NotText => Answer::SerializationFailure,
            Missing::Unserved(call) => {
                self.unserved(&call);
                Answer::NotFound
            }
        }
    }

    fn lend(&self, found: Result<Vec<u8>, Missing>, TextOut(start, length): TextOut) -> Answer {
        answer(|| {
            let mut lent = lock(&self.lent_text);
            *lent = found.map_err(|missing| self.explain(missing))?;
            start.set(lent.as_ptr());
            length.set(lent.len() as i32);
            Ok(Answer::Ok)
        })
    }

    /// For a question that only the worker thread can answer. A goroutine on another thread waits to be woken.
    fn ask_worker(&self, question: impl FnOnce(&Self, Filter) -> Answer + Send + 'static) -> Answer {
        answer(|| {
            let filter = self.in_turn(|live| Ok(live.filter()))?;
            if self.is_on_worker() {
                return Ok(question(self, filter));
            }
            self.post(|stream, filter| {
                question(stream, filter);
                (stream.library.wake_goroutine)(&stream.request);
            });
            Ok(Answer::Yield)
        })
    }

    fn tell_worker(&self, change: impl FnOnce(&Self, Filter) + Send + 'static) -> Answer {
        answer(|| self.check_turn().map(|()| self.on_worker(change)))
    }

    fn refuse(&self, call: &str) -> Answer {
        self.unserved(call);
        Answer::InternalFailure
    }
}

fn filter_state(filter: Filter, key: &[u8]) -> Option<Vec<u8>> {
    envoy::fetch_bytes(|value| envoy::http_get_filter_state_bytes(filter, Buffer::of(key), value))
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpClearRouteCache(stream: &Stream, refresh: u8) -> Answer {
    // An older library passes no second argument.
    let refresh = stream.settings.can_refresh_route && refresh != 0;
    stream.tell_worker(move |stream, filter| {
        envoy::http_clear_route_cache(filter);
        if refresh {
            stream.with(|live| live.note_cluster());
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpGetStringValue(
    stream: &Stream,
    id: i32,
    start: Out<*const u8>,
    length: Out<i32>,
) -> Answer {
    answer(|| stream.in_turn(|live| Ok(stream.lend(facts::text(live, id), TextOut(start, length)))))
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpGetIntegerValue(stream: &Stream, id: i32, value: Out<u64>) -> Answer {
    answer(|| {
        value.set(stream.in_turn(|live| facts::number(live, id).map_err(|missing| stream.explain(missing)))?);
        Ok(Answer::Ok)
    })
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpGetStringProperty(
    stream: &Stream,
    path: Lent,
    path_length: i32,
    start: Out<*const u8>,
    length: Out<i32>,
    late_answer: Out<Answer>,
) -> Answer {
    let path = String::from_utf8_lossy(path.slice(path_length)).into_owned();
    stream.ask_worker(move |stream, _| {
        let found = stream.with(|live| facts::property(live, &path)).unwrap_or(Err(Missing::Absent));
        let answer = stream.lend(found, TextOut(start, length));
        late_answer.set(answer);
        answer
    })
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpGetDynamicMetadata(
    stream: &Stream,
    namespace: Lent,
    namespace_length: i32,
    start: Out<*const u8>,
    length: Out<i32>,
) -> Answer {
    let namespace = namespace.slice(namespace_length).to_vec();
    stream.ask_worker(move |stream, filter| {
        let found = metadata::get(filter, &namespace).map_err(|key| {
            let [namespace, key] = [&namespace, &key].map(|name| name.escape_ascii());
            Missing::Unserved(format!("DynamicMetadata().Get of {namespace}, whose {key} is nested or null"))
        });
        stream.lend(found, TextOut(start, length))
    })
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpSetDynamicMetadata(
    stream: &Stream,
    namespace: Lent,
    namespace_length: i32,
    key: Lent,
    key_length: i32,
    value: Lent,
    value_length: i32,
) -> Answer {
    let namespace = namespace.slice(namespace_length).to_vec();
    let key = key.slice(key_length).to_vec();
    let value = value.slice(value_length).to_vec();
    stream.tell_worker(move |stream, filter| {
        if !metadata::set(filter, &namespace, &key, &value) {
            let key = key.escape_ascii();
            stream.unserved(&format!("DynamicMetadata().Set of {key}, which is no scalar and no new list of scalars"));
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpGetStringFilterState(
    stream: &Stream,
    key: Lent,
    key_length: i32,
    start: Out<*const u8>,
    length: Out<i32>,
) -> Answer {
    let key = key.slice(key_length).to_vec();
    stream.ask_worker(move |stream, filter| {
        stream.lend(Ok(filter_state(filter, &key).unwrap_or_default()), TextOut(start, length))
    })
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpSetStringFilterState(
    stream: &Stream,
    key: Lent,
    key_length: i32,
    value: Lent,
    value_length: i32,
    _mutability: i32,
    life_span: i32,
    sharing: i32,
) -> Answer {
    let key = key.slice(key_length).to_vec();
    let value = value.slice(value_length).to_vec();
    stream.tell_worker(move |stream, filter| {
        envoy::http_set_filter_state_bytes(filter, Buffer::of(&key), Buffer::of(&value));
        let call = format!("FilterState().SetString of {}", key.escape_ascii());
        if life_span > SPAN_OF_REQUEST || sharing != 0 {
            stream.unserved(&format!("{call} for the connection or the upstream"));
        } else if filter_state(filter, &key) != Some(value) {
            stream.unserved(&format!("{call} a second time, on this Envoy"));
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpGetStringSecret(
    stream: &Stream,
    _name: Lent,
    _name_length: i32,
    _start: Out<*const u8>,
    length: Out<i32>,
) -> Answer {
    // This is how Go is told that there is none.
    length.set(-1);
    stream.refuse("SecretManager().GetGenericSecret")
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpSetDrainConnectionUponCompletion(stream: &Stream) -> Answer {
    stream.refuse("StreamInfo().DrainConnectionUponCompletion")
}

/// The harness's one upstream stands for every endpoint, so there is no host to pick.
#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpSetUpstreamOverrideHost(state: &ProcessState, host: Lent, length: i32) -> Answer {
    let host = String::from_utf8_lossy(host.slice(length));
    let is_address = host.parse::<SocketAddr>().is_ok() || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    match state.direction() {
        Direction::Response => Answer::InvalidPhase,
        Direction::Request if !is_address => Answer::InvalidAddress,
        Direction::Request => state.stream().refuse("SetUpstreamOverrideHost"),
    }
}
