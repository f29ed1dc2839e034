//! Bodies.

use super::{Lent, answer};
use crate::envoy::{self, Buffer};
use crate::flow::State;
use crate::go::{Answer, ProcessState};
use crate::report;
use crate::stream::Direction;

const SET: u32 = 0;
const PREPEND: u32 = 2;

fn with_buffer(state: &ProcessState, handle: u64, work: impl FnOnce(&mut Vec<u8>)) -> Answer {
    answer(|| {
        state.in_turn(|side| side.flow.buffer(handle).map(work).ok_or(Answer::InvalidPhase))?;
        Ok(Answer::Ok)
    })
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpGetBuffer(state: &ProcessState, handle: u64, copy: *mut u8) -> Answer {
    // SAFETY: Go keeps count of the buffer's length, and has made that much room.
    with_buffer(state, handle, |buffer| unsafe { copy.copy_from_nonoverlapping(buffer.as_ptr(), buffer.len()) })
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpDrainBuffer(state: &ProcessState, handle: u64, length: usize) -> Answer {
    with_buffer(state, handle, |buffer| drop(buffer.drain(..length.min(buffer.len()))))
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpSetBufferHelper(
    state: &ProcessState,
    handle: u64,
    data: Lent,
    length: i32,
    action: u32,
) -> Answer {
    with_buffer(state, handle, |buffer| {
        let replaced = match action {
            SET => 0..buffer.len(),
            PREPEND => 0..0,
            _ => buffer.len()..buffer.len(),
        };
        buffer.splice(replaced, data.slice(length).iter().copied());
    })
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpAddData(state: &ProcessState, data: Lent, length: i32) -> Answer {
    answer(|| {
        let direction = state.direction();
        let data = data.slice(length).to_vec();
        if state.in_turn(|side| Ok(side.flow.state))? == State::InData {
            return Err(Answer::InvalidPhase);
        }
        Ok(state.stream().on_worker(move |stream, _| {
            match stream.with(|live| (live.side(direction).flow.state, live.side(direction).filter)) {
                Some((State::InHeaders, filter)) => {
                    envoy::http_append_body(filter, direction.buffer(), Buffer::of(&data));
                }
                _ => _ = stream.with(|live| live.side(direction).flow.append(data)),
            }
        }))
    })
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpInjectData(state: &ProcessState, data: Lent, length: i32) -> Answer {
    answer(|| {
        if state.in_turn(|side| Ok(side.flow.state))? != State::InData {
            return Err(Answer::InvalidPhase);
        }
        if state.stream().is_on_worker() {
            return Err(Answer::InvalidScene);
        }
        let direction = state.direction();
        let data = data.slice(length).to_vec();
        Ok(state.stream().post(move |stream, _| {
            if direction == Direction::Request || !stream.send_in_open_reply(&data) {
                report::note("chainproof holds the data of InjectData back until the filter continues");
                stream.with(|live| live.side(direction).flow.inject(&data));
            }
        }))
    })
}
