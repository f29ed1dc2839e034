//! Values by host name, where a name may be a wildcard.

use std::collections::HashMap;

pub struct HostMap<T> {
    exact: HashMap<String, T>,
    /// By what follows the `*`.
    wildcards: HashMap<String, T>,
}

impl<T> Default for HostMap<T> {
    fn default() -> Self {
        Self { exact: HashMap::new(), wildcards: HashMap::new() }
    }
}

impl<T> HostMap<T> {
    pub fn entry(&mut self, host: &str) -> &mut T
    where
        T: Default,
    {
        match host.strip_prefix('*') {
            Some(suffix) => self.wildcards.entry(suffix.to_owned()).or_default(),
            None => self.exact.entry(host.to_owned()).or_default(),
        }
    }

    /// The value of exactly this name.
    pub fn get(&self, host: &str) -> Option<&T> {
        host.strip_prefix('*').map_or_else(|| self.exact.get(host), |suffix| self.wildcards.get(suffix))
    }

    /// The values of the names that cover `host`, the most specific first.
    pub fn covering<'a>(&'a self, host: &'a str) -> impl Iterator<Item = &'a T> {
        let name = host.trim_start_matches('*');
        let starts = if self.wildcards.is_empty() { 0..0 } else { 0..name.len() + 1 };
        self.exact.get(host).into_iter().chain(starts.filter_map(|start| self.wildcards.get(name.get(start..)?)))
    }

    /// Those of [`Self::covering`], and for a wildcard also those of the names that it covers, in no order.
    pub fn overlapping<'a>(&'a self, host: &'a str) -> impl Iterator<Item = &'a T> {
        let narrower = host.strip_prefix('*').into_iter().flat_map(|suffix| {
            let wildcards = self.wildcards.iter().filter(move |(name, _)| *name != suffix);
            self.exact.iter().chain(wildcards).filter(move |(name, _)| name.ends_with(suffix))
        });
        self.covering(host).chain(narrower.map(|(_, value)| value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_name_comes_first() {
        let mut map = HostMap::<String>::default();
        ["*", "*.com", "*.a.com", "x.a.com"].iter().for_each(|host| map.entry(host).push_str(host));
        for (host, covering, overlapping) in [
            ("x.a.com", "x.a.com *.a.com *.com *", 4),
            ("a.com", "*.com *", 2),
            ("*.com", "*.com *", 4),
            ("a.org", "*", 1),
        ] {
            assert_eq!(chainproof_text::join(map.covering(host), " "), covering);
            assert_eq!(map.overlapping(host).count(), overlapping, "{host}");
        }
    }
}
