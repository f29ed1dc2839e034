//! `proxies` for a terminal.

use chainproof_analysis::Listed;
use chainproof_resources::names::short;
use chainproof_scenario::answers::proxies::ProxyList;
use chainproof_text::{plural, some_of};
use itertools::Itertools;

use super::table::table;
use crate::report::words::NAMED_PROXIES;

pub fn proxies(list: &ProxyList) -> String {
    if list.proxies.is_empty() {
        return String::new();
    }
    table(["PROXY", "ROLE", "FROM", "YOUR FILTERS"], list.proxies.iter().map(row))
}

fn row(proxy: &Listed) -> [String; 4] {
    let place = match (&proxy.file, proxy.line) {
        (Some(file), Some(line)) => format!("{file}:{line}"),
        _ => "assumed".to_owned(),
    };
    // `rbac` is the short name of both a network and an HTTP filter.
    let filters = proxy.filters.iter().map(|name| short(name)).unique().join(", ");
    [format!("{}/{}", proxy.namespace, proxy.name), proxy.role.to_string(), place, filters]
}

pub fn proxies_summary(list: &ProxyList) -> String {
    let count = if list.proxies.len() == 1 { "1 proxy".to_owned() } else { format!("{} proxies", list.proxies.len()) };
    let mut summary = format!("{count}, {} assumed", list.proxies.iter().filter(|proxy| proxy.assumed).count());
    if !list.proxyless.is_empty() {
        let workloads = plural(list.proxyless.len(), "workload");
        summary += &format!(". {workloads} with no sidecar: {}", some_of(&list.proxyless, NAMED_PROXIES));
    }
    if list.unreached > 0 {
        summary += &format!(". `chainproof lint` names {} on no proxy", plural(list.unreached, "resource"));
    }
    summary
}
