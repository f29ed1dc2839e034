//! What a pinned Envoy gets wrong, unlike the later build that Istio ships.

use chainproof_envoy::Version;
use chainproof_planner::config::Chain;
use chainproof_xds::proto::find_within;

use crate::{Need, Observation};

/// It drops the headers of an HTTP authorizer's denial, and ignores the status for that authorizer's errors.
const FAULTY: Version = Version(1, 37, 0);

/// What the reply needs in order to be right, if this Envoy may have got it wrong.
pub(super) fn in_reply(envoy: Version, chain: &Chain, seen: &Observation) -> Option<Need> {
    if envoy != FAULTY {
        return None;
    }
    let (_, answerer) = chain.all_filters().find(|(_, filter)| seen.answered_by() == Some(filter.name()))?;
    let calls_over_http = find_within(answerer.config(), &|message| message.get("http_service")).is_some();
    calls_over_http.then_some(Need::HttpAuthorizer)
}
