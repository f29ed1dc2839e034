//! The line on which a hop of a path hears what its Envoy does with one connection.

use std::sync::Arc;

use envoy_types::pb::envoy::data::accesslog::v3::{AccessLogCommon, HttpAccessLogEntry};
use envoy_types::pb::google::protobuf::value::Kind;
use prost::Message;
use tokio::sync::mpsc::UnboundedSender;

use crate::instrument::{ExpectedNames, headers};
use crate::transport::Stream;

#[derive(Clone)]
pub(crate) struct Line {
    pub connections: UnboundedSender<Onward>,
    /// One entry for each request, and then one for the connection.
    pub log: UnboundedSender<HttpAccessLogEntry>,
    pub expected_names: Arc<ExpectedNames>,
}

/// A connection that the Envoy has made to one of its clusters.
pub(crate) struct Onward {
    pub cluster: String,
    pub stream: Stream,
}

/// Envoy logs filter state as a StringValue or a BytesValue, which are alike on the wire.
pub(crate) fn filter_state(entry: &AccessLogCommon, key: &str) -> String {
    entry.filter_state_objects.get(key).and_then(|any| String::decode(&*any.value).ok()).unwrap_or_default()
}

/// A request's entry has it in filter state, and that of a connection in the metadata that the PROXY header gave.
pub(crate) fn ticket_of(entry: &HttpAccessLogEntry) -> Option<u16> {
    let common = entry.common_properties.as_ref()?;
    let in_metadata = || {
        let own = common.metadata.as_ref()?.filter_metadata.get(headers::METADATA)?;
        if let Some(Kind::StringValue(ticket)) = &own.fields.get(headers::TICKET_KEY)?.kind {
            ticket.parse().ok()
        } else {
            None
        }
    };
    filter_state(common, headers::TICKET_STATE).parse().ok().or_else(in_metadata)
}
