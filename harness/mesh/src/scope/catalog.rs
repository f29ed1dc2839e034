//! Finds the resources that some imports may take, without reading them all.

use std::collections::HashMap;

use chainproof_resources::hosts::HostIndex;

use super::imports::Imports;

/// The places of resources in a list.
#[derive(Default)]
pub struct Catalog {
    by_namespace: HashMap<String, Vec<usize>>,
    by_host: HostIndex<usize>,
}

impl Catalog {
    pub fn add(&mut self, place: usize, namespace: &str, hosts: &[String]) {
        self.by_namespace.entry(namespace.to_owned()).or_default().push(place);
        for host in hosts {
            self.by_host.add(host, place);
        }
    }

    pub fn with_host(&self, host: &str) -> &[usize] {
        self.by_host.get(host)
    }

    /// In order.
    pub fn candidates(&self, imports: &Imports) -> Vec<usize> {
        let mut places = Vec::new();
        for &(namespace, host) in &imports.included {
            match namespace {
                "*" => places.extend(self.by_host.overlapping(host)),
                _ => places.extend(self.by_namespace.get(namespace).into_iter().flatten()),
            }
        }
        places.sort();
        places.dedup();
        places
    }
}
