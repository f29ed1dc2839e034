//! The calls that belong to no live request: logs, metrics, and the end of what Go held.

use std::sync::Arc;

use super::{Lent, Out};
use crate::go::{Answer, HttpConfig};
use crate::stream::Stream;
use crate::{envoy, metrics, report};

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterLog(level: u32, message: Lent, length: i32) {
    report::log(level, message.slice(length));
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterLogLevel() -> u32 {
    let mut levels = report::LEVELS;
    levels.find(|&level| envoy::log_enabled(level)).unwrap_or(*report::LEVELS.end())
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpFinalize(stream: *const Stream) {
    // SAFETY: Go gives back, once, the share that `Stream::introduce` set aside for it.
    drop(unsafe { Arc::from_raw(stream) });
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoConfigHttpFinalize(_config: Box<HttpConfig>) {}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpDefineMetric(
    _config: usize,
    kind: u32,
    name: Lent,
    length: i32,
    id: Out<u32>,
) -> Answer {
    let Some(defined) = metrics::define(kind, name.slice(length)) else { return Answer::NotFound };
    id.set(defined);
    Answer::Ok
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpGetMetric(_config: usize, id: u32, value: Out<u64>) -> Answer {
    value.set(metrics::get(id));
    Answer::Ok
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpIncrementMetric(_config: usize, id: u32, offset: i64) -> Answer {
    metrics::increment(id, offset);
    Answer::Ok
}

#[unsafe(no_mangle)]
extern "C" fn envoyGoFilterHttpRecordMetric(_config: usize, id: u32, value: u64) -> Answer {
    metrics::record(id, value);
    Answer::Ok
}

/// A library that also holds a network filter or a TCP bridge imports these. Neither is ever started.
macro_rules! unserved_calls {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> Answer {
            report::unserved("", stringify!($name));
            Answer::InternalFailure
        }
    )*};
}

unserved_calls! {
    envoyGoFilterDownstreamClose
    envoyGoFilterDownstreamFinalize
    envoyGoFilterDownstreamInfo
    envoyGoFilterDownstreamWrite
    envoyGoFilterGetFilterState
    envoyGoFilterSetFilterState
    envoyGoFilterUpstreamClose
    envoyGoFilterUpstreamConnect
    envoyGoFilterUpstreamConnEnableHalfClose
    envoyGoFilterUpstreamFinalize
    envoyGoFilterUpstreamInfo
    envoyGoFilterUpstreamWrite
    envoyGoHttpTcpBridgeCopyHeaders
    envoyGoHttpTcpBridgeDrainBuffer
    envoyGoHttpTcpBridgeGetBuffer
    envoyGoHttpTcpBridgeGetStringValue
    envoyGoHttpTcpBridgeRemoveRespHeader
    envoyGoHttpTcpBridgeSetBufferHelper
    envoyGoHttpTcpBridgeSetRespHeader
    envoyGoHttpTcpBridgeSetSelfHalfCloseForUpstreamConn
}
