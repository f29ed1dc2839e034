//! The configs of Envoy's Golang filter. There is no descriptor for them, so they are read as the user spelled them.

use chainproof_resources::names::GOLANG_TYPE;
use chainproof_xds::proto::{self, text};
use heck::ToLowerCamelCase;
use serde_json::Value;

pub(super) const PER_ROUTE_TYPE: &str = "envoy.extensions.filters.http.golang.v3alpha.ConfigsPerRoute";

/// The fields of a message, whether it is in an `Any` or in a TypedStruct.
#[derive(Clone, Copy)]
pub struct GolangConfig<'a>(pub(super) &'a Value);

impl<'a> GolangConfig<'a> {
    /// `None` for the config of another filter.
    pub fn of(config: &'a Value) -> Option<Self> {
        Self::of_type(config, GOLANG_TYPE)
    }

    pub(super) fn of_type(config: &'a Value, message: &str) -> Option<Self> {
        let fields = if proto::is_typed_struct(config) { &config["value"] } else { config };
        (proto::config_type(config) == message).then_some(Self(fields))
    }

    pub(super) fn field(self, name: &str) -> &'a Value {
        self.0.get(name).unwrap_or(&self.0[name.to_lower_camel_case()])
    }

    pub(super) fn plugin_name(self) -> &'a str {
        text(self.field("plugin_name"))
    }

    /// What a user may call the filter when naming its library, the more specific first.
    pub fn aliases(self) -> impl Iterator<Item = &'a str> {
        [self.plugin_name(), text(self.field("library_id"))].into_iter().filter(|alias| !alias.is_empty())
    }
}

/// The `Any` that Go parses. One that is left out is empty.
pub(super) fn encoded(plugin_config: &Value) -> Result<Vec<u8>, proto::CodecError> {
    if plugin_config.as_object().is_none_or(serde_json::Map::is_empty) {
        return Ok(Vec::new());
    }
    proto::encode("google.protobuf.Any", plugin_config)
}
