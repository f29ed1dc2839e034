//! Host names, which may start with the wildcard `*`.

use std::collections::BTreeMap;

/// Whether `pattern` covers `host`, which may be a wildcard too.
pub fn host_matches(pattern: &str, host: &str) -> bool {
    pattern.strip_prefix('*').map_or(pattern == host, |suffix| host.ends_with(suffix))
}

/// [`host_matches`], with the host first.
pub fn is_within(host: &str, pattern: &str) -> bool {
    host_matches(pattern, host)
}

/// The hosts that both cover, if there are any.
pub fn narrower<'h>(a: &'h str, b: &'h str) -> Option<&'h str> {
    if host_matches(b, a) { Some(a) } else { host_matches(a, b).then_some(b) }
}

pub fn overlaps(a: &str, b: &str) -> bool {
    narrower(a, b).is_some()
}

/// Values by host, found without reading those of other hosts.
pub struct HostIndex<V> {
    /// The keys are spelt backwards, so that the hosts within a wildcard are neighbours.
    by_reversed_host: BTreeMap<Vec<u8>, Vec<V>>,
    has_wildcards: bool,
}

impl<V> Default for HostIndex<V> {
    fn default() -> Self {
        Self { by_reversed_host: BTreeMap::new(), has_wildcards: false }
    }
}

impl<V> HostIndex<V> {
    pub fn add(&mut self, host: &str, value: V) {
        self.entry(host).push(value);
    }

    /// The values of exactly this name, to change.
    pub fn entry(&mut self, host: &str) -> &mut Vec<V> {
        self.has_wildcards |= host.starts_with('*');
        self.by_reversed_host.entry(host.bytes().rev().collect()).or_default()
    }

    /// The values of exactly this name.
    pub fn get(&self, host: &str) -> &[V] {
        self.by_reversed_host.get(&host.bytes().rev().collect::<Vec<_>>()).map_or(&[], Vec::as_slice)
    }

    /// The values of the name itself, or else of the longest wildcard that covers it.
    pub fn most_specific(&self, host: &str) -> &[V] {
        let own = self.get(host);
        if !own.is_empty() || !self.has_wildcards {
            return own;
        }
        let name = host.trim_start_matches('*');
        let suffixes = (0..=name.len()).filter_map(|start| name.get(start..));
        suffixes.map(|suffix| self.get(&format!("*{suffix}"))).find(|values| !values.is_empty()).unwrap_or_default()
    }

    /// The values of `host` itself, and of the wildcards that cover it.
    pub fn covering(&self, host: &str) -> Vec<&V> {
        let name: Vec<u8> = host.trim_start_matches('*').bytes().rev().collect();
        let mut found = Vec::new();
        let mut look_up = |key: &[u8]| found.extend(self.by_reversed_host.get(key).into_iter().flatten());
        if self.has_wildcards {
            for length in 0..=name.len() {
                look_up(&[&name[..length], b"*"].concat());
            }
        }
        if !host.starts_with('*') {
            look_up(&name);
        }
        found
    }

    /// The values of every host that overlaps `host`. One may be there twice.
    pub fn overlapping(&self, host: &str) -> Vec<&V> {
        let mut found = self.covering(host);
        if let Some(suffix) = host.strip_prefix('*') {
            let start: Vec<u8> = suffix.bytes().rev().collect();
            let within = self.by_reversed_host.range(start.clone()..).take_while(|(key, _)| key.starts_with(&start));
            found.extend(within.flat_map(|(_, values)| values));
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_index_finds_what_comparing_each_pair_finds() {
        let hosts =
            ["*", "*.com", "*.a.com", "*a.com", "*.b.a.com", "a.com", "b.a.com", "c.b.a.com", "ba.com", "a.org"];
        let mut index = HostIndex::default();
        for host in hosts {
            index.add(host, host);
        }
        for wanted in hosts {
            let those = |test: fn(&str, &str) -> bool| hosts.iter().filter(|host| test(host, wanted)).collect();
            assert_eq!(BTreeSet::from_iter(index.overlapping(wanted)), those(overlaps), "{wanted}");
            assert_eq!(BTreeSet::from_iter(index.covering(wanted)), those(host_matches), "{wanted}");
        }
    }
}
