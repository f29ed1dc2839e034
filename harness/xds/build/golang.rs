//! The messages of Envoy's Golang extensions. They are contrib, so the shipped descriptors lack them.

use prost_types::field_descriptor_proto::Label::{Optional, Repeated};
use prost_types::field_descriptor_proto::Type;
use prost_types::{
    DescriptorProto, EnumDescriptorProto, EnumValueDescriptorProto, MessageOptions, OneofDescriptorProto,
};

use crate::{Field, message};

const ANY: Option<&str> = Some(".google.protobuf.Any");
const LIBRARY_ID: Field = ("library_id", Optional, None);
const LIBRARY_PATH: Field = ("library_path", Optional, None);
const PLUGIN_NAME: Field = ("plugin_name", Optional, None);
const PLUGIN_CONFIG: Field = ("plugin_config", Optional, ANY);

/// By package.
pub fn messages() -> [(&'static str, Vec<DescriptorProto>); 4] {
    let mut network_filter = message(
        "Config",
        &[("is_terminal_filter", Optional, None), LIBRARY_ID, LIBRARY_PATH, PLUGIN_NAME, PLUGIN_CONFIG],
    );
    network_filter.field[0].set_type(Type::Bool);
    let cluster_specifier =
        message("Config", &[LIBRARY_ID, LIBRARY_PATH, ("default_cluster", Optional, None), ("config", Optional, ANY)]);
    let tcp_bridge = message("Config", &[LIBRARY_ID, LIBRARY_PATH, PLUGIN_NAME, PLUGIN_CONFIG]);
    [
        ("envoy.extensions.filters.http.golang.v3alpha", vec![http_filter(), router_plugin(), configs_per_route()]),
        ("envoy.extensions.filters.network.golang.v3alpha", vec![network_filter]),
        ("envoy.extensions.router.cluster_specifier.golang.v3alpha", vec![cluster_specifier]),
        ("envoy.extensions.upstreams.http.tcp.golang.v3alpha", vec![tcp_bridge]),
    ]
}

fn http_filter() -> DescriptorProto {
    let policy = ("merge_policy", Optional, Some(".envoy.extensions.filters.http.golang.v3alpha.Config.MergePolicy"));
    let secrets = ("generic_secrets", Repeated, Some(".envoy.extensions.transport_sockets.tls.v3.SdsSecretConfig"));
    let mut config = message("Config", &[LIBRARY_ID, LIBRARY_PATH, PLUGIN_NAME, PLUGIN_CONFIG, policy, secrets]);
    config.field[4].set_type(Type::Enum);
    let policies = [("MERGE_VIRTUALHOST_ROUTER_FILTER", 0), ("MERGE_VIRTUALHOST_ROUTER", 1), ("OVERRIDE", 3)];
    let value = |(name, number): (&str, i32)| EnumValueDescriptorProto {
        name: Some(name.to_owned()),
        number: Some(number),
        options: None,
    };
    config.enum_type.push(EnumDescriptorProto {
        name: Some("MergePolicy".to_owned()),
        value: policies.map(value).into(),
        ..Default::default()
    });
    config
}

fn router_plugin() -> DescriptorProto {
    let mut plugin = message("RouterPlugin", &[("disabled", Optional, None), ("config", Optional, ANY)]);
    plugin.field[0].set_type(Type::Bool);
    plugin.oneof_decl.push(OneofDescriptorProto { name: Some("override".to_owned()), options: None });
    for member in &mut plugin.field {
        member.oneof_index = Some(0);
    }
    plugin
}

/// Its one field is a map, which protobuf describes as a list of entries.
fn configs_per_route() -> DescriptorProto {
    let plugin = ".envoy.extensions.filters.http.golang.v3alpha.RouterPlugin";
    let mut entry = message("PluginsConfigEntry", &[("key", Optional, None), ("value", Optional, Some(plugin))]);
    entry.options = Some(MessageOptions { map_entry: Some(true), ..Default::default() });
    let entries = ".envoy.extensions.filters.http.golang.v3alpha.ConfigsPerRoute.PluginsConfigEntry";
    let configs = message("ConfigsPerRoute", &[("plugins_config", Repeated, Some(entries))]);
    DescriptorProto { nested_type: vec![entry], ..configs }
}
