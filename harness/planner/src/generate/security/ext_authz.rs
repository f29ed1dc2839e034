//! An extension provider as the `ext_authz` filter that asks it (AZ8).

use chainproof_resources::AuthorizationService;
use chainproof_resources::names::Layer;
use chainproof_xds::proto::{any, compact};
use serde_json::{Value, json};

use super::matchers::{ignoring_case, metadata, pattern};

/// The `rbac` before it notes the policy that matched under keys that start with this.
pub(super) const MARK_PREFIX: &str = "istio_ext_authz_";

/// `None` where the provider cannot be asked. It is asked only if a policy whose name starts with `policy_prefix`
/// has matched.
pub(super) fn config(service: &AuthorizationService, layer: Layer, policy_prefix: &str) -> Option<Value> {
    let AuthorizationService { settings, host, .. } = service;
    let cluster = format!("outbound|{}||{host}", service.port);
    let mark = format!("{MARK_PREFIX}shadow_effective_policy_id");
    let is_marked = json!({"string_match": {"prefix": policy_prefix}});
    let mut enabled = metadata(&format!("envoy.filters.{}.rbac", layer.word()), [mark.as_str()], is_marked);
    let mut fields = json!({"failure_mode_allow": settings.fail_open, "transport_api_version": "V3"});
    fields["filter_enabled_metadata"] = enabled["metadata"].take();
    if service.is_grpc {
        let target = json!({"cluster_name": cluster, "authority": host});
        fields["grpc_service"] = json!({"envoy_grpc": target, "timeout": service.timeout});
    } else if layer == Layer::Http {
        fields["http_service"] = http_service(service, &cluster);
        let lists = [&settings.include_request_headers_in_check, &settings.include_headers_in_check];
        fields["allowed_headers"] = lists.into_iter().find_map(|names| headers(names)).into();
    } else {
        return None;
    }
    if layer == Layer::Http {
        fields["status_on_error"] = service.status_on_error.clone().into();
        let body = settings.include_request_body_in_check.as_ref().map(|body| {
            compact(json!({
                "max_request_bytes": Some(body.max_request_bytes.0).filter(|bytes| *bytes != 0),
                "allow_partial_message": body.allow_partial_message,
                "pack_as_bytes": body.pack_as_bytes,
            }))
        });
        fields["with_request_body"] = body.into();
    } else {
        fields["stat_prefix"] = "tcp.".into();
    }
    Some(any(&format!("envoy.extensions.filters.{}.ext_authz.v3.ExtAuthz", layer.word()), compact(fields)))
}

fn http_service(service: &AuthorizationService, cluster: &str) -> Value {
    let settings = service.settings;
    let added = &settings.include_additional_headers_in_check;
    let added: Vec<_> = added.iter().map(|(key, value)| compact(json!({"key": key, "value": value}))).collect();
    let response = compact(json!({
        "allowed_upstream_headers": headers(&settings.headers_to_upstream_on_allow),
        "allowed_client_headers": headers(&settings.headers_to_downstream_on_deny),
        "allowed_client_headers_on_success": headers(&settings.headers_to_downstream_on_allow),
    }));
    compact(json!({
        "server_uri": {"uri": format!("http://{}", service.host), "cluster": cluster, "timeout": service.timeout},
        "path_prefix": settings.path_prefix,
        "authorization_request": (!added.is_empty()).then(|| json!({"headers_to_add": added})),
        "authorization_response": Some(response).filter(|response| *response != json!({})),
    }))
}

fn headers(names: &[String]) -> Option<Value> {
    let patterns: Vec<_> = names.iter().map(|name| ignoring_case(pattern(name))).collect();
    (!patterns.is_empty()).then(|| json!({"patterns": patterns}))
}
