//! A listener has two PROXY protocol filters.
//!
//! Each takes a header of its own and a load balancer sends one, so its connections are dropped (R13).

use chainproof_planner::config::Listener;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::names::PROXY_PROTOCOL_TYPE;

use crate::lint::places::locate_filter;
use crate::lint::rule::{Planned, Rule};

pub(super) struct ProxyProtocolTwice;

impl Rule for ProxyProtocolTwice {
    fn check_plan(&self, Planned { plan, .. }: &Planned) -> Vec<Finding> {
        plan.config.listeners.iter().filter_map(check_listener).collect()
    }
}

fn check_listener(listener: &Listener) -> Option<Finding> {
    let readers: Vec<_> =
        listener.listener_filters.iter().filter(|filter| filter.config_type() == PROXY_PROTOCOL_TYPE).collect();
    if readers.iter().skip(1).all(|later| later.config()["allow_requests_without_proxy_protocol"] == true) {
        return None;
    }
    let at = readers.into_iter().rev().find_map(locate_filter)?;
    let message = "a listener has the PROXY protocol filter twice, so it drops connections that send one header (R13)";
    let help = "keep either this patch, or the other one or `gatewayTopology.proxyProtocol`";
    Some(Code::ProxyProtocolTwice.at(at, message).help(help))
}
