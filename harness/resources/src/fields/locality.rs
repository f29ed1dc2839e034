//! Where a proxy or an endpoint runs.

use crate::Labels;

/// The labels that name a locality's parts, widest first.
pub const LOCALITY_LABELS: [&str; 3] =
    ["topology.kubernetes.io/region", "topology.kubernetes.io/zone", "topology.istio.io/subzone"];

/// A part that is not known is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Locality {
    pub region: String,
    pub zone: String,
    pub subzone: String,
}

impl Locality {
    /// The labels by which a pod states its own, in place of its node's. The first wins.
    pub const STATING_LABELS: [&str; 2] = ["topology.istio.io/locality", "istio-locality"];

    /// From `region/zone/subzone`.
    pub fn parse(written: &str) -> Self {
        let mut parts = written.split('/').map(str::to_owned);
        let mut next = || parts.next().unwrap_or_default();
        Self { region: next(), zone: next(), subzone: next() }
    }

    /// What the labels state, as `region/zone/subzone`. A label cannot hold a slash, so it has dots.
    pub fn stated_in(labels: &Labels, knows_topology_label: bool) -> String {
        let keys = &Self::STATING_LABELS[usize::from(!knows_topology_label)..];
        match keys.iter().find_map(|&key| labels.get(key)) {
            Some(written) if written.contains('/') => written.clone(),
            Some(written) => written.replace('.', "/"),
            None => String::new(),
        }
    }

    pub fn parts(&self) -> [&str; 3] {
        [&self.region, &self.zone, &self.subzone]
    }

    /// The labels that the control plane adds to whatever runs here.
    pub fn labels(&self) -> impl Iterator<Item = (String, String)> {
        let known = LOCALITY_LABELS.into_iter().zip(self.parts()).filter(|(_, part)| !part.is_empty());
        known.map(|(key, part)| (key.to_owned(), part.to_owned()))
    }

    /// Whether a pattern such as `west/*` covers it.
    pub fn is_within(&self, pattern: &str) -> bool {
        let pattern = Self::parse(pattern);
        let covers = |wanted: &str, own: &str| wanted.is_empty() || wanted == "*" || wanted == own;
        (pattern.region == "*" || pattern.region == self.region)
            && covers(&pattern.zone, &self.zone)
            && covers(&pattern.subzone, &self.subzone)
    }

    /// From 0 for the same subzone to 3 for another region.
    pub fn distance(&self, other: &Self) -> usize {
        3 - self.parts().into_iter().zip(other.parts()).take_while(|(own, theirs)| own == theirs).count()
    }
}
