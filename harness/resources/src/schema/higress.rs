//! The schemas of `networking.higress.io`.

use super::shape::Rule::*;
use super::shape::*;

const VIRTUAL_PORTS: Shape = object(&[
    field("default", INTEGER),
    field("services", list(&object(&[field("name", TEXT), field("value", INTEGER)]))),
]);

/// A live registry is reported as a whole, so how it is reached and filtered adds nothing.
const REGISTRY: Shape = object(&[
    field("type", TEXT),
    field("name", TEXT),
    field("domain", TEXT),
    field("port", INTEGER),
    field("protocol", TEXT),
    field("proxyName", TEXT),
    field("vport", VIRTUAL_PORTS),
    field("enableMCPServer", BOOLEAN),
    harmless("sni", TEXT),
    harmless("authSecretName", TEXT),
    harmless("metadata", map(&object(&[field("innerMap", TEXT_MAP)]))),
    harmless("allowMcpServers", TEXTS),
    harmless("enableScopeMcpServers", BOOLEAN),
    harmless("mcpServerBaseUrl", TEXT),
    harmless("mcpServerExportDomains", TEXTS),
    harmless("consulDatacenter", TEXT),
    harmless("consulNamespace", TEXT),
    harmless("consulRefreshInterval", INTEGER),
    harmless("consulServiceTag", TEXT),
    harmless("nacosAccessKey", TEXT),
    harmless("nacosSecretKey", TEXT),
    harmless("nacosAddressServer", TEXT),
    harmless("nacosGroups", TEXTS),
    harmless("nacosNamespace", TEXT),
    harmless("nacosNamespaceId", TEXT),
    harmless("nacosRefreshInterval", INTEGER),
    harmless("nacosTimeout", INTEGER),
    harmless("zkServicesPath", TEXTS),
]);

const PROXY: Shape = object(&[
    field("type", TEXT),
    field("name", TEXT),
    field("serverAddress", TEXT),
    field("serverPort", INTEGER),
    field("listenerPort", INTEGER),
    field("connectTimeout", INTEGER),
]);

pub const MCP_BRIDGE: Shape = object(&[field("registries", list(&REGISTRY)), field("proxies", list(&PROXY))]);

const PARAMETER: Shape = object(&[field("paramKey", TEXT), field("paramSource", TEXT), field("paramType", TEXT)]);

const METHOD: Shape = object(&[
    field("serviceMethod", TEXT),
    field("httpPath", TEXT),
    field("httpMethods", TEXTS),
    field("headersAttach", TEXT),
    field("params", list(&PARAMETER)),
    field("paramFromEntireBody", object(&[field("paramType", TEXT)])),
]);

const DUBBO: Shape =
    object(&[field("service", TEXT), field("version", TEXT), field("group", TEXT), field("methods", list(&METHOD))]);

pub const HTTP_TO_RPC: Shape =
    object(&[field("dubbo", DUBBO), field("grpc", object(&[]))]).schema(&[AtMostOne(&["dubbo", "grpc"])]);
