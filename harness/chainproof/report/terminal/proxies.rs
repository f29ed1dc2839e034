//! `proxies` for a terminal.

use chainproof_analysis::Listed;
use chainproof_resources::names::short;
use chainproof_scenario::answers::proxies::ProxyList;
use chainproof_text::{plural, printable, some_of};
use itertools::Itertools;

use super::style::{BOLD, paint};
use crate::report::words::NAMED_PROXIES;

type Row = [String; 4];

pub fn proxies(list: &ProxyList) -> String {
    if list.proxies.is_empty() {
        return String::new();
    }
    let heading = ["PROXY", "ROLE", "FROM", "YOUR FILTERS"].map(str::to_owned);
    let rows: Vec<_> = list.proxies.iter().map(row).collect();
    let width = |column: usize| rows.iter().chain([&heading]).map(|row| row[column].chars().count()).max().unwrap_or(0);
    let [name_width, role_width, place_width] = [0, 1, 2].map(width);
    let line = |[name, role, place, filters]: &Row| {
        format!("{name:name_width$}  {role:role_width$}  {place:place_width$}  {filters}").trim_end().to_owned()
    };
    let mut out = paint(BOLD, line(&heading)) + "\n";
    out.extend(rows.iter().map(|row| line(row) + "\n"));
    out
}

fn row(proxy: &Listed) -> Row {
    let place = match (&proxy.file, proxy.line) {
        (Some(file), Some(line)) => format!("{file}:{line}"),
        _ => "assumed".to_owned(),
    };
    // `rbac` is the short name of both a network and an HTTP filter.
    let filters = proxy.filters.iter().map(|name| short(name)).unique().join(", ");
    [format!("{}/{}", proxy.namespace, proxy.name), proxy.role.to_string(), place, filters].map(|cell| printable(&cell))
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
