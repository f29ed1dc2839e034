//! Headers and trailers.

use super::{Lent, Out, answer};
use crate::envoy::{self, Buffer};
use crate::go::{Answer, ProcessState, Text};
use crate::stream::Part;

const ADD: u32 = 1;

enum Edit {
    Set(Vec<u8>),
    Add(Vec<u8>),
    Remove,
}

impl Edit {
    fn writing(value: &[u8], action: u32) -> Self {
        if action == ADD { Self::Add(value.into()) } else { Self::Set(value.into()) }
    }
}

fn edit(state: &ProcessState, part: Part, name: &[u8], edit: Edit) -> Answer {
    answer(|| {
        state.in_turn(|side| side.shown(part).map(drop).ok_or(Answer::InvalidPhase))?;
        let map = state.direction().map(part);
        let name = name.to_vec();
        Ok(state.stream().on_worker(move |stream, filter| {
            let key = Buffer::of(&name);
            let is_done = match &edit {
                Edit::Add(value) => envoy::http_add_header(filter, map, key, Buffer::of(value)),
                // Envoy may take an empty value for a removal.
                Edit::Set(value) => {
                    envoy::http_set_header(filter, map, key, Buffer::of(value)) && filter.header(map, &name).is_some()
                }
                Edit::Remove => envoy::http_set_header(filter, map, key, Buffer::default()),
            };
            if !is_done {
                stream.unserved(&format!("Set or Add of the header {} with an empty value", name.escape_ascii()));
            }
        }))
    })
}

/// Writes each name and value into `bytes`, and a Go string of it into `strings`.
fn copy(state: &ProcessState, part: Part, strings: *mut Text, mut bytes: *mut u8) -> Answer {
    answer(|| {
        state.in_turn(|side| {
            let map = side.shown(part).ok_or(Answer::InvalidPhase)?;
            let texts = map.iter().flat_map(|(name, value)| [name, value]);
            // An empty string stays as Go made it, since a pointer past the end of `bytes` would upset Go's collector.
            for (index, text) in texts.enumerate().filter(|(_, text)| !text.is_empty()) {
                // SAFETY: Go has made room by the size that it was told, which is that of this very copy of the map.
                unsafe {
                    bytes.copy_from_nonoverlapping(text.as_ptr(), text.len());
                    strings.add(index).write(Text { start: bytes, length: text.len() });
                    bytes = bytes.add(text.len());
                }
            }
            Ok(Answer::Ok)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpGetHeader(
    state: &ProcessState,
    name: Lent,
    name_length: i32,
    value: Out<*const u8>,
    value_length: Out<i32>,
) -> Answer {
    answer(|| {
        state.in_turn(|side| {
            side.shown(Part::Headers).ok_or(Answer::InvalidPhase)?;
            if let Some(found) = side.filter.header(state.direction().map(Part::Headers), name.slice(name_length)) {
                value.set(found.as_ptr());
                value_length.set(found.len() as i32);
            }
            Ok(Answer::Ok)
        })
    })
}

/// The ABI has the same three calls for headers and for trailers.
macro_rules! map_calls {
    ($part:expr, $copy:ident, $set:ident, $remove:ident) => {
        #[unsafe(no_mangle)]
        extern "C" fn $copy(state: &ProcessState, strings: *mut Text, bytes: *mut u8) -> Answer {
            copy(state, $part, strings, bytes)
        }

        #[unsafe(no_mangle)]
        extern "C" fn $set(
            state: &ProcessState,
            name: Lent,
            name_length: i32,
            value: Lent,
            value_length: i32,
            action: u32,
        ) -> Answer {
            edit(state, $part, name.slice(name_length), Edit::writing(value.slice(value_length), action))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $remove(state: &ProcessState, name: Lent, name_length: i32) -> Answer {
            edit(state, $part, name.slice(name_length), Edit::Remove)
        }
    };
}

map_calls!(
    Part::Headers,
    envoyGoFilterHttpCopyHeaders,
    envoyGoFilterHttpSetHeaderHelper,
    envoyGoFilterHttpRemoveHeader
);
map_calls!(Part::Trailers, envoyGoFilterHttpCopyTrailers, envoyGoFilterHttpSetTrailer, envoyGoFilterHttpRemoveTrailer);
