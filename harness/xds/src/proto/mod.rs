//! Envoy config as proto3 JSON, read and merged by its protobuf descriptors.
//!
//! Everything past this module sees the normal form: snake_case names, no unknown fields, enums by name, numbers as
//! numbers, and no plain scalar at its zero value, since protobuf cannot tell that from an unset one.

mod assemble;
mod codec;
mod descriptors;
mod json;
mod merge;
mod normalize;
mod packing;
mod scalar;

pub use assemble::assemble;
pub use codec::{CodecError, decode, encode};
pub use descriptors::{ANY, CLUSTER, EXTENSION_CONFIG, FILTER_CHAIN, LISTENER, ROUTE_CONFIGURATION, descriptor};
pub(crate) use json::set_list;
pub use json::{
    compact, field, find_within, is_redacted, items, items_mut, object, port, take, take_list, text, texts_within,
    walk_mut,
};
pub use merge::{Lost, TypeMismatch, merge, merge_any};
pub use normalize::{Normalized, ParseError, Problem, normalize, unwrap_typed_struct};
pub use packing::{any, config_type, is_typed_struct, message_name, packed_type, type_url, typed_struct, wrap_opaque};
pub use scalar::{duration, parse_duration, parse_timestamp};
