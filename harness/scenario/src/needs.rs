//! What a scenario takes for granted, and a real cluster may lack.

use chainproof_mesh::{Proxy, Role};
use chainproof_planner::Assumption;
use chainproof_planner::config::{Config, Connection, Dialling};
use chainproof_xds::proto::text;

/// The ports that a plan assumes when nothing names one. Any other then does as well.
const USUAL_PORTS: [u16; 2] = [80, 8080];

/// What the cluster would need in place of an assumption. `real` is the proxy's config before anything is applied.
pub(crate) fn unmet(assumption: &Assumption, proxy: &Proxy, dialled: &[Connection], real: &Config) -> Option<String> {
    let ports = real.ports(proxy.role);
    let has_service =
        |host: &str| real.clusters.iter().any(|cluster| text(&cluster["name"]).ends_with(&format!("|{host}")));
    match assumption {
        &Assumption::Listener { port } => {
            let takes_any = USUAL_PORTS.contains(&port) && dialled.iter().all(|connection| connection.port.is_none());
            if !(ports.contains(&port) || (takes_any && !ports.is_empty())) {
                return Some(giver_of_port(proxy, port));
            }
            let on_port = dialled.iter().filter(|connection| connection.port.is_none_or(|only| only == port));
            let mut hosts = on_port.filter_map(Connection::hostname).filter(|_| proxy.role == Role::SidecarOutbound);
            hosts.find(|host| !has_service(host)).map(|host| format!("the Service {host}"))
        }
        Assumption::WaypointServices { namespace } => {
            Some(format!("a waypoint for all the services of {namespace}")).filter(|_| ports.is_empty())
        }
        Assumption::HeadlessPod { host } => Some(format!("a pod behind the headless Service {host}")),
        _ => None,
    }
}

fn giver_of_port(proxy: &Proxy, port: u16) -> String {
    match proxy.role {
        Role::Gateway => format!("a gateway with a server on port {port}"),
        Role::SidecarInbound => {
            format!("a Service in {} that leads to port {port} of the proxy's pod", proxy.namespace)
        }
        Role::SidecarOutbound => format!("a Service with port {port}"),
        Role::Waypoint => format!("a waypoint in {} for a Service with port {port}", proxy.namespace),
    }
}

/// The namespace that an API server says it lacks, in the output of a command that failed.
pub(crate) fn missing_namespace(output: &str) -> Option<&str> {
    let mut quoted = output.split("namespaces \"").skip(1).filter_map(|rest| rest.split_once('"'));
    quoted.find(|(_, rest)| rest.starts_with(" not found")).map(|(name, _)| name)
}

pub(crate) fn skip_reason(need: &str) -> String {
    format!("it needs {need}, which the cluster lacks")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_namespace_that_is_not_found_is_missing() {
        for (output, expected) in [
            (r#"Error from server (NotFound): error when creating "STDIN": namespaces "shop" not found"#, Some("shop")),
            (r#"Error from server (Forbidden): namespaces "shop" is forbidden"#, None),
            (r#"Error from server (NotFound): services "cart" not found"#, None),
        ] {
            assert_eq!(missing_namespace(output), expected, "{output}");
        }
    }
}
