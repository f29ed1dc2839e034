//! Lets the client make the draw that Envoy would leave to chance, so that the shares of a split can be observed.
//!
//! Envoy lays a split's weights end to end, draws a number below their sum, and takes the member on which it falls.

use chainproof_xds::proto::{items, take, take_list};
use itertools::join;
use serde_json::{Value, json};

use super::headers;

/// A format string for the weights of the split that the request's route has.
pub(super) const WEIGHTS: &str = "%METADATA(ROUTE:chainproof:weights)%";

/// A number to send, and the percentage of all numbers that it stands for.
#[derive(Debug, PartialEq)]
pub(crate) struct Draw {
    pub number: u64,
    pub percent: f64,
}

/// The first and the last number of each weight's stretch. Each stands for half of it.
pub(crate) fn covering(weights: &[u64]) -> Vec<Draw> {
    let total: u64 = weights.iter().sum();
    let mut draws = Vec::new();
    let mut start = 0;
    for &weight in weights.iter().filter(|weight| **weight > 0) {
        let percent = 50.0 * weight as f64 / total as f64;
        draws.extend([start, start + weight - 1].map(|number| Draw { number, percent }));
        start += weight;
    }
    draws
}

/// Gives each split of a virtual host a double in front of it, which takes the requests that bring a draw.
pub(super) fn admit(host: &mut Value) {
    if host.get("domains").is_none() || host.get("routes").is_none() {
        return;
    }
    let mut routes = Vec::new();
    for mut route in take_list(host, "routes") {
        let members = items(&route["route"]["weighted_clusters"]["clusters"]);
        if !members.is_empty() {
            let weights = join(members.iter().map(|member| member["weight"].as_u64().unwrap_or_default()), " ");
            json_patch::merge(
                &mut route["metadata"],
                &json!({"filter_metadata": {"chainproof": {"weights": weights}}}),
            );
            routes.push(drawn_by_client(route.clone()));
        }
        routes.push(route);
    }
    host["routes"] = routes.into();
}

fn drawn_by_client(mut route: Value) -> Value {
    let mut conditions = take_list(&mut route["match"], "headers");
    conditions.push(json!({"name": headers::DRAW, "present_match": true}));
    route["match"]["headers"] = conditions.into();
    let split = &mut route["route"]["weighted_clusters"];
    take(split, "use_hash_policy");
    split["header_name"] = headers::DRAW.into();
    route
}

/// `action` is a route's.
pub(super) fn is_drawn_by_client(action: &Value) -> bool {
    action.get("weighted_clusters").is_some_and(|split| split["header_name"] == headers::DRAW)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_draws_are_the_ends_of_each_stretch() {
        let expected = [(0, 37.5), (2, 37.5), (3, 12.5), (3, 12.5)];
        assert_eq!(covering(&[3, 0, 1]), expected.map(|(number, percent)| Draw { number, percent }));
        assert_eq!(covering(&[]), []);
    }
}
