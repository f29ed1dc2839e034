//! Who can reach what.

use chainproof_network::Network;
use chainproof_observe::EnvoyPool;
use chainproof_observe::error::Result;
use chainproof_observe::path::{Extent, PathOptions};
use chainproof_observe::reach::Reach;

use super::trial::TrialOptions;
use crate::subject::Subject;

pub async fn survey(pool: &EnvoyPool, subject: &Subject, filters: TrialOptions) -> Result<Reach> {
    let network = Network::of(&subject.mesh, &subject.hints);
    let options = PathOptions { extent: Extent::Met, ..subject.path_options(filters)? };
    let survey = async |least| {
        Reach::of(pool, pool.settings.pick(0, subject.own_envoy().at_least(least)), &network, &options).await
    };
    let (reach, newer_envoy) = pool.settings.on_capable_envoy(survey).await;
    let mut reach = reach?;
    reach.gaps.newer_envoy = newer_envoy;
    Ok(reach)
}
