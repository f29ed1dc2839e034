//! What goes with one request: the answers of the servers, and what is to be observed beyond the usual.

use std::collections::BTreeMap;

use chainproof_planner::config::Config;
use chainproof_source::Location;
use chainproof_text::suggestion;
use chainproof_xds::proto::text;

use super::answers::Answers;
use crate::ServerCertificate;
use crate::error::{Error, Result};
use crate::instrument::Extras;
use crate::instrument::calls::{ANY_SERVICE, implied_cluster, names_cluster};

#[derive(Clone, Default)]
pub struct Script {
    pub upstream: Answers,
    /// Of the server at the end of a path.
    pub server_certificate: ServerCertificate,
    /// By the service that a plugin or `ext_authz` calls: its host, `host:port`, its cluster or `*`.
    pub calls: BTreeMap<String, Answers>,
    /// Whether the bodies at both ends, and the trailers that the client gets, are observed.
    pub keeps_bodies: bool,
    pub watches_mirrors: bool,
    /// Whether the request is sent again for each member of its split.
    pub counts_shares: bool,
}

impl Script {
    /// The longest key that names the cluster is the most exact one.
    pub(crate) fn for_call(&self, cluster: &str) -> Option<&Answers> {
        let named = self.calls.iter().filter(|(service, _)| names_cluster(service, cluster));
        named.max_by_key(|(service, _)| service.len()).map(|(_, answers)| answers).or(self.calls.get(ANY_SERVICE))
    }

    /// Turns on what the served config must have for this script.
    pub fn ask_for(&self, extras: &mut Extras) {
        extras.mirrors |= self.watches_mirrors;
        extras.draws |= self.counts_shares;
        extras.call_timeouts |= self.calls.values().flat_map(Answers::all).any(|answer| !answer.delay.is_zero());
    }
}

/// Refuses an answer that no call could get.
pub(crate) fn check_services(services: &BTreeMap<String, Location>, config: &Config) -> Result<()> {
    let clusters = || config.clusters.iter().map(|cluster| text(&cluster["name"]));
    for (service, at) in services.iter().filter(|(service, _)| *service != ANY_SERVICE) {
        if implied_cluster(service).is_none() && !clusters().any(|cluster| names_cluster(service, cluster)) {
            let hint = suggestion(service, clusters().filter_map(|cluster| cluster.rsplit('|').next()));
            let cause =
                format!("the proxy has no service `{service}`{hint}. One that the manifests lack needs host:port");
            return Err(Error::invalid(at.clone(), cause));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Answer;

    #[test]
    fn a_call_gets_the_answer_of_the_most_exact_name() {
        let answer = |status| Answers::from(Answer { status: Some(status), ..Answer::default() });
        let calls = [("*", 500), ("auth.dns", 401), ("auth.dns:443", 403), ("own", 204)];
        let calls = calls.into_iter().map(|(service, status)| (service.to_owned(), answer(status))).collect();
        let script = Script { calls, ..Script::default() };
        for (cluster, status) in
            [("outbound|80||auth.dns", 401), ("outbound|443||auth.dns", 403), ("own", 204), ("outbound|80||dns", 500)]
        {
            assert_eq!(script.for_call(cluster), Some(&answer(status)), "{cluster}");
        }
    }
}
