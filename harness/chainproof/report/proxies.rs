//! The inventory of proxies, for a terminal.

use chainproof_analysis::Listed;
use chainproof_mesh::inventory::Inventory;
use chainproof_resources::names::short;
use chainproof_text::{plural, printable};
use itertools::join;

use super::terminal::{BOLD, paint};

pub fn table(listed: &[Listed]) -> String {
    let row = |proxy: &Listed| {
        let place =
            proxy.file.as_ref().zip(proxy.line).map_or("assumed".to_owned(), |(file, line)| format!("{file}:{line}"));
        // `rbac` is the short name of both a network and an HTTP filter.
        let mut seen = std::collections::HashSet::new();
        let filters = join(proxy.filters.iter().map(|name| short(name)).filter(|name| seen.insert(*name)), ", ");
        [format!("{}/{}", proxy.namespace, proxy.name), proxy.role.clone(), place, filters].map(|cell| printable(&cell))
    };
    let rows: Vec<_> = listed.iter().map(row).collect();
    let heading = ["PROXY", "ROLE", "FROM", "YOUR FILTERS"].map(str::to_owned);
    let width = |column: usize| rows.iter().chain([&heading]).map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths = [0, 1, 2].map(width);
    let line = |[name, role, place, filters]: &[String; 4]| {
        let [a, b, c] = widths;
        format!("{name:a$}  {role:b$}  {place:c$}  {filters}").trim_end().to_owned()
    };
    let lines = rows.first().map(|_| paint(BOLD, line(&heading))).into_iter().chain(rows.iter().map(line));
    lines.map(|line| line + "\n").collect()
}

pub fn summary(listed: &[Listed], inventory: &Inventory) -> String {
    let count = if listed.len() == 1 { "1 proxy".to_owned() } else { format!("{} proxies", listed.len()) };
    let mut summary = format!("{count}, {} assumed", listed.iter().filter(|proxy| proxy.assumed).count());
    if !inventory.proxyless.is_empty() {
        let pods = inventory.proxyless.iter().map(|(pod, _)| format!("{}/{}", pod.namespace, pod.name));
        summary += &format!(
            ". {} with no sidecar: {}",
            plural(inventory.proxyless.len(), "workload"),
            some_of(pods.collect())
        );
    }
    if !inventory.unreached.is_empty() {
        summary += &format!(". `chainproof lint` names {} on no proxy", plural(inventory.unreached.len(), "resource"));
    }
    summary
}

/// The first few, and how many more there are.
pub fn some_of(names: Vec<String>) -> String {
    chainproof_text::some_of(&names, 6)
}
