//! A cluster's endpoints, grouped by where they run (EP6).

use std::collections::BTreeMap;

use chainproof_resources::Locality;
use chainproof_xds::proto::{compact, object};
use serde_json::Value;

use super::member::Member;
use crate::select::Selection;

pub struct Group<'a> {
    pub locality: Locality,
    pub members: Vec<Member<'a>>,
    /// Envoy turns to a higher number only as the lower ones fail.
    pub priority: usize,
    /// Its share of the traffic, if that is not the sum of its members' weights.
    pub share: Option<u32>,
}

pub fn group<'a>(members: impl Iterator<Item = Member<'a>>) -> Vec<Group<'a>> {
    let mut by_locality: BTreeMap<&str, Vec<Member>> = BTreeMap::new();
    for member in members {
        by_locality.entry(&member.backend.endpoint.locality).or_default().push(member);
    }
    let group = |(locality, members)| Group { locality: Locality::parse(locality), members, priority: 0, share: None };
    by_locality.into_iter().map(group).collect()
}

impl Group<'_> {
    pub fn weight(&self) -> u32 {
        self.share.unwrap_or_else(|| self.members.iter().map(Member::weight).fold(0, u32::saturating_add))
    }

    /// As a `LocalityLbEndpoints`.
    pub fn to_json(&self, selection: &Selection) -> Value {
        let [region, zone, subzone] = self.locality.parts().map(Value::from);
        let mut group =
            object([("locality", compact(object([("region", region), ("zone", zone), ("sub_zone", subzone)])))]);
        if !self.members.is_empty() {
            group["lb_endpoints"] = self.members.iter().map(|member| member.to_json(selection)).collect();
        }
        if self.weight() > 0 {
            group["load_balancing_weight"] = self.weight().into();
        }
        if self.priority > 0 {
            group["priority"] = self.priority.into();
        }
        group
    }
}
