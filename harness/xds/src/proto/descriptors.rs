//! The protobuf descriptors of Envoy's messages, which are embedded in the binary.

use std::sync::LazyLock;

use prost_reflect::{DescriptorPool, Kind, MessageDescriptor};

pub const LISTENER: &str = "envoy.config.listener.v3.Listener";
pub const FILTER_CHAIN: &str = "envoy.config.listener.v3.FilterChain";
pub const ROUTE_CONFIGURATION: &str = "envoy.config.route.v3.RouteConfiguration";
pub const CLUSTER: &str = "envoy.config.cluster.v3.Cluster";
pub const EXTENSION_CONFIG: &str = "envoy.config.core.v3.TypedExtensionConfig";
pub const ANY: &str = "google.protobuf.Any";

static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| {
    DescriptorPool::decode(include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin")).as_slice())
        .expect("the build script writes a valid descriptor set")
});

pub fn descriptor(message: &str) -> Option<MessageDescriptor> {
    POOL.get_message_by_name(message)
}

/// Whether the message's JSON form is something other than a map of its fields.
pub(super) fn has_special_json(message: &MessageDescriptor) -> bool {
    message.package_name() == "google.protobuf" && message.name() != "Empty"
}

/// The scalar inside a wrapper type such as BoolValue.
pub(super) fn wrapped_kind(message: &MessageDescriptor) -> Option<Kind> {
    if !has_special_json(message) {
        return None;
    }
    // An `Any` has a `value` too, as its second field.
    let value = message.get_field_by_name("value").filter(|field| field.number() == 1)?;
    Some(value.kind())
}
