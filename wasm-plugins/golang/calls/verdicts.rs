//! The calls that end Go's turn. Each takes effect only once the hook at hand has returned.

use std::ffi::{CStr, c_char};

use super::{Lent, answer};
use crate::go::{Answer, ProcessState};
use crate::reply::Reply;
use crate::report;

/// Nothing is ever mapped below this address, and no header has a name as long.
const LOWEST_ADDRESS: usize = 4096;

/// Up to 1.33 the SDK passes C strings, and since then Go strings, with nothing in the ABI to tell which. But the second
/// word is an address in the one, and the length of a header's name in the other.
fn strings(array: Lent<'_, usize>, count: i32) -> Vec<&[u8]> {
    if array.slice(count).get(1).is_some_and(|&word| word >= LOWEST_ADDRESS) {
        // SAFETY: each is a C string that Go lends until the call returns.
        let read = |&start| unsafe { CStr::from_ptr(start) }.to_bytes();
        return array.cast::<*const c_char>().slice(count).iter().map(read).collect();
    }
    let read = |&LentText { start, length }| start.slice(length as i32);
    array.cast::<LentText>().slice(count).iter().map(read).collect()
}

/// A Go string.
#[repr(C)]
struct LentText<'a> {
    start: Lent<'a>,
    length: usize,
}

fn send(state: &ProcessState, reply: Reply) -> Answer {
    answer(|| {
        state.check_turn()?;
        let direction = state.direction();
        Ok(state.stream().post(move |stream, filter| stream.send_reply(filter, direction, reply)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpContinue(state: &ProcessState, status: u32) -> Answer {
    answer(|| {
        state.check_turn()?;
        let direction = state.direction();
        Ok(state.stream().post(move |stream, _| {
            stream.take_status(direction, u64::from(status).into());
            stream.resume(direction);
        }))
    })
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpSendLocalReply(
    state: &ProcessState,
    status: u32,
    body: Lent,
    body_length: i32,
    names_and_values: Lent<usize>,
    count: i32,
    grpc_status: i64,
    details: Lent,
    details_length: i32,
) -> Answer {
    let names_and_values = strings(names_and_values, count);
    let pairs = names_and_values.as_chunks().0.iter().filter(|[_, value]| !value.is_empty());
    let reply = Reply {
        status,
        headers: pairs.map(|[name, value]| (name.to_vec(), value.to_vec())).collect(),
        body: body.slice(body_length).into(),
        grpc_status: grpc_status as u32,
        details: details.slice(details_length).into(),
    };
    send(state, reply)
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpSendPanicReply(state: &ProcessState, details: Lent, length: i32) -> Answer {
    let details = String::from_utf8_lossy(details.slice(length));
    report::failure(&state.stream().settings.mark, &format!("panic: {details}"));
    send(state, Reply::to_panic())
}
