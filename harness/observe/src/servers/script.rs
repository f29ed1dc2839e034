//! What goes with one request: the answers of the servers, and what is to be observed beyond the usual.

use std::collections::BTreeMap;

use chainproof_planner::config::Config;
use chainproof_text::suggestion;
use chainproof_xds::proto::text;

use super::answers::{Answer, Answers};
use crate::error::{Error, Result};
use crate::instrument::calls::{ANY_SERVICE, implied_cluster, is_service_of};
use crate::instrument::{Extras, Setup};
use crate::{Received, ServerCertificate};

#[derive(Clone, Default)]
pub struct Script {
    pub upstream: Answers,
    /// In place of that, by the service that the request is forwarded to.
    pub upstreams: BTreeMap<String, Answers>,
    /// Of the server at the end of a path.
    pub server_certificate: ServerCertificate,
    /// By the service that a plugin or `ext_authz` calls: its host, `host:port`, its cluster or `*`.
    pub calls: BTreeMap<String, Answers>,
    /// Whether the bodies at both ends, and the trailers that the client gets, are observed.
    pub keeps_bodies: bool,
    pub watches_mirrors: bool,
    /// Whether the order in which filters see the bodies is observed.
    pub watches_body_order: bool,
    /// Whether the calls that filters make are kept, and waited for.
    pub watches_calls: bool,
    /// Whether the upstream keeps its last chunk back until the client has had an earlier one.
    pub watches_streaming: bool,
    /// Whether the request is sent again for each member of its split.
    pub counts_shares: bool,
}

/// The longest key that names the cluster is the most exact one.
fn for_cluster<'a>(by_service: &'a BTreeMap<String, Answers>, cluster: &str) -> Option<(&'a String, &'a Answers)> {
    by_service
        .iter()
        .filter(|(service, _)| is_service_of(service, cluster))
        .max_by_key(|(service, _)| (*service != ANY_SERVICE, service.len()))
}

impl Script {
    pub(crate) fn for_call(&self, cluster: &str) -> Option<&Answers> {
        for_cluster(&self.calls, cluster).map(|(_, answers)| answers)
    }

    /// A service's own answers are for the attempts that came to it, and the usual ones for all attempts.
    pub(crate) fn for_attempt(&self, cluster: &str, earlier: &[Received]) -> Answer {
        match for_cluster(&self.upstreams, cluster) {
            Some((service, answers)) => {
                answers.after(earlier.iter().filter(|attempt| is_service_of(service, &attempt.cluster)).count())
            }
            None => self.upstream.after(earlier.len()),
        }
    }

    /// Those of the upstream, of any service.
    pub fn upstream_answers(&self) -> impl Iterator<Item = &Answer> {
        self.upstreams.values().chain([&self.upstream]).flat_map(|answers| &answers.0)
    }

    /// Turns on what the served config must have for this script.
    pub fn ask_for(&self, extras: &mut Extras) {
        extras.mirrors |= self.watches_mirrors;
        extras.body_marks |= self.watches_body_order;
        extras.draws |= self.counts_shares;
        extras.call_timeouts |=
            self.calls.values().flat_map(|answers| &answers.0).any(|answer| !answer.delay.is_zero());
    }
}

/// Refuses an answer that no request could get, and an expectation of a service that none could come to.
pub(crate) fn check_services(setup: &Setup, config: &Config) -> Result<()> {
    let implied: Vec<_> = setup.called.keys().filter_map(|service| implied_cluster(service)).collect();
    let planned = || config.clusters.iter().map(|cluster| text(&cluster["name"]));
    for (service, at) in setup.called.iter().chain(&setup.named).filter(|(service, _)| *service != ANY_SERVICE) {
        if !planned().chain(implied.iter().map(String::as_str)).any(|cluster| is_service_of(service, cluster)) {
            let hint = suggestion(service, planned().filter_map(|cluster| cluster.rsplit('|').next()));
            let advice =
                if setup.called.contains_key(service) { ". One that the manifests lack needs host:port" } else { "" };
            return Err(Error::invalid(at.clone(), format!("the proxy has no service `{service}`{hint}{advice}")));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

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
