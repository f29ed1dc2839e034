//! A run's Redis, and the wait for the calls to it.

use chainproof_envoy::Breakdown;
use chainproof_planner::config::Config;
use chainproof_xds::proto::text;

use super::Session;
use super::copies::host_counter;
use super::push::until;
use crate::SharedRedis;
use crate::error::Result;
use crate::instrument::Setup;
use crate::instrument::clusters::has_endpoint;
use crate::instrument::redis::BRIDGE_CLUSTER;

impl Session<'_> {
    /// Its keys last for all the configs of the session.
    pub fn redis(&self) -> &SharedRedis {
        &self.redis
    }

    /// For the hops of a path, which all call the same Redis.
    pub(crate) fn sharing(self, redis: SharedRedis) -> Self {
        Self { redis, ..self }
    }

    pub(super) async fn bridge_to_redis(&self, config: &Config, setup: &Setup) -> Result<()> {
        let redis = self.redis.open(self.pool, setup.redis.as_ref()).await?;
        let reachable = config.clusters.iter().filter(|cluster| has_endpoint(cluster, config, setup));
        let reachable = reachable.map(|cluster| text(&cluster["name"]).to_owned()).collect();
        self.pool.loopback.mailboxes.redis.serve(&self.suffix, redis, reachable);
        Ok(())
    }

    /// Waits until no call is under way, since a plugin may count a request after it has let the reply go.
    pub(super) async fn settle_redis(&self) -> Result<(), Breakdown> {
        let Some(redis) = self.redis.get() else { return Ok(()) };
        let mut idle_after = None;
        let idle = until(async || {
            let listing = self.envoy.admin("/clusters").await?;
            let [connections, sent, active] =
                ["cx_total", "rq_total", "rq_active"].map(|name| host_counter(&listing, BRIDGE_CLUSTER, name));
            // The first call counts only once its connection is open, and a reply may lead to another call.
            let earlier = std::mem::replace(&mut idle_after, (active == 0 && connections <= sent).then_some(sent));
            Ok(earlier.filter(|_| earlier == idle_after))
        });
        self.envoy.within(|| "the plugins' calls to Redis".to_owned(), idle).await?;
        redis.breakdown().cloned().map_or(Ok(()), Err)
    }
}
