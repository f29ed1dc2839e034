//! The `hosts` of a Sidecar's egress listener (SC3).

use chainproof_resources::dialect::Dialect;
use chainproof_resources::hosts::is_within;

pub struct Imports<'a> {
    /// Each is a namespace, or `*`, and a host.
    pub included: Vec<(&'a str, &'a str)>,
    excluded: Vec<(&'a str, &'a str)>,
}

impl<'a> Imports<'a> {
    pub fn new(written: &'a [String], own_namespace: &'a str, dialect: &Dialect) -> Self {
        let mut imports = Self { included: Vec::new(), excluded: Vec::new() };
        for (namespace, host) in written.iter().filter_map(|entry| entry.split_once('/')) {
            let (list, namespace) = match namespace.strip_prefix('~') {
                _ if !dialect.excluded_egress_hosts => (&mut imports.included, namespace),
                Some("") => (&mut imports.excluded, "*"),
                Some(namespace) => (&mut imports.excluded, namespace),
                None => (&mut imports.included, namespace),
            };
            list.push((if namespace == "." { own_namespace } else { namespace }, host));
        }
        imports
    }

    /// Whether they take a host of a resource in `namespace`. `fits` compares it with an entry's host.
    pub fn take(&self, namespace: &str, host: &str, fits: fn(&str, &str) -> bool) -> bool {
        let has = |list: &[(&str, &str)], fits: fn(&str, &str) -> bool| {
            list.iter().any(|&(scope, entry)| (scope == "*" || scope == namespace) && fits(host, entry))
        };
        has(&self.included, fits) && !has(&self.excluded, is_within)
    }
}
