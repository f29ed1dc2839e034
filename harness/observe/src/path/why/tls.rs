//! Two ends of a connection that disagree about TLS.

use chainproof_mesh::{Mesh, Role};
use chainproof_network::{Refusal, Server};
use chainproof_planner::mtls_policy;
use chainproof_resources::{ClientTlsMode, Kind, MtlsMode, ResourceId};

use super::gateway::gateways_of;
use super::{Obstacle, Why};
use crate::path::{Ending, Hop, HopRole, Journey, Passage, Security};

/// Why a connection has the TLS that it has.
struct Choice {
    words: String,
    rule: Option<ResourceId>,
}

/// `sender` is the hop that made the connection, if a proxy did.
fn choice_of(mesh: &Mesh, sender: Option<&Hop>, tls: Security) -> Choice {
    let unruled = |words: String| Choice { words, rule: None };
    let Some(hop) = sender else { return unruled("The client has no proxy that would start mTLS".to_owned()) };
    let Some(passage) = &hop.envoy else {
        return unruled(format!("The ztunnel of {} starts no mTLS towards a pod that takes no tunnel", hop.pod.id));
    };
    let stated = passage.destination_rule(mesh).and_then(|rule| {
        let mut parts = passage.seen.cluster.split('|').skip(1);
        let port = parts.next()?.parse().ok()?;
        let subset = parts.next()?;
        let tls = rule.policy(port, rule.subsets.iter().find(|own| own.name == subset)).tls?;
        Some((ResourceId::new(Kind::DestinationRule, &rule.namespace, &rule.name), tls.mode))
    });
    match stated {
        Some((rule, mode)) => {
            let mode = match mode {
                ClientTlsMode::Disable => "DISABLE",
                ClientTlsMode::Simple => "SIMPLE",
                ClientTlsMode::Mutual => "MUTUAL",
                ClientTlsMode::IstioMutual => "ISTIO_MUTUAL",
            };
            Choice { words: format!("{rule} sets `tls.mode: {mode}`"), rule: Some(rule) }
        }
        None if passage.seen.cluster == "PassthroughCluster" => {
            unruled(format!("{} has no route or chain for it, and so passes it on as it is", hop.pod.id))
        }
        None => {
            let act = if tls == Security::Mtls { "starts" } else { "starts no" };
            unruled(format!("{} {act} mTLS for {}", hop.pod.id, passage.cluster()))
        }
    }
}

/// The last hop is a server's sidecar or ztunnel, and its PeerAuthentication does not take what came.
pub(super) fn disagreement(mesh: &Mesh, journey: &Journey) -> Option<Why> {
    let (hop, earlier) = journey.hops.split_last()?;
    let port = match (&hop.envoy, &journey.ending) {
        (Some(passage), _) if hop.role == HopRole::Envoy(Role::SidecarInbound) => passage.dial.destination.port(),
        (None, Ending::Refused(Refusal::PlainText { port, .. })) => *port,
        _ => return None,
    };
    let (mode, policy) = mtls_policy(mesh, &hop.pod.namespace, &hop.pod.labels, port)?;
    let demand = match (mode, hop.tls) {
        (MtlsMode::Strict, Security::None | Security::Tls) => "is STRICT",
        (MtlsMode::Disable, Security::Mtls) => "has mTLS turned off",
        _ => return None,
    };
    let Choice { words, rule } = choice_of(mesh, earlier.last(), hop.tls);
    // A client outside the mesh is what STRICT is there to keep out.
    let kind = if earlier.is_empty() { Obstacle::Denial } else { Obstacle::Fault };
    let policy = policy.meta.id();
    let words =
        format!("{} comes to port {port} of {}, which {demand} by {policy}. {words}", hop.tls.noun(), hop.pod.id);
    Some(Why::new(kind, words).because(rule.into_iter().chain([policy])))
}

pub(super) fn not_understood(mesh: &Mesh, journey: &Journey, server: &Server, arrived: Security) -> Why {
    let speaks = match arrived {
        Security::Mtls | Security::Hbone => "has no proxy to end it",
        Security::Tls => "is taken to speak plain text",
        Security::None if server.tls == chainproof_network::TlsUse::Always => "is taken to speak TLS",
        Security::None => return Why::new(Obstacle::Fault, format!("what comes to {} is not HTTP", server.at)),
    };
    let sender =
        journey.hops.iter().rfind(|hop| hop.envoy.is_some() && hop.role != HopRole::Envoy(Role::SidecarInbound));
    let words = format!("{} comes to {}, which {speaks}", arrived.noun(), server.at);
    fault_of(words, choice_of(mesh, sender, arrived))
}

pub(super) fn no_chain(mesh: &Mesh, journey: &Journey, hop: &Hop, passage: &Passage) -> Why {
    let name = match &passage.dial.sni {
        Some(sni) => format!(" for the server name {sni}"),
        None if hop.tls == Security::Tls => " with no server name".to_owned(),
        None => String::new(),
    };
    let port = passage.dial.destination.port();
    let words = format!("no filter chain on port {port} of {} takes {}{name}", hop.pod.id, hop.tls.noun());
    fault_of(words, choice_of(mesh, journey.hops.iter().rev().nth(1), hop.tls)).because(gateways_of(mesh, passage))
}

/// The sender's choice is worth a sentence only if a rule made it.
fn fault_of(words: String, choice: Choice) -> Why {
    match choice {
        Choice { words: cause, rule: Some(rule) } => {
            Why::new(Obstacle::Fault, format!("{words}. {cause}")).because([rule])
        }
        Choice { rule: None, .. } => Why::new(Obstacle::Fault, words),
    }
}

/// A certificate that one side does not accept, or a handshake that failed otherwise.
pub(super) fn failed_handshake(mesh: &Mesh, hop: &Hop, passage: &Passage) -> Option<Why> {
    let proxy = &hop.pod.id;
    let logged = &passage.logged;
    if logged.upstream_failure.contains("CERTIFICATE_VERIFY_FAILED") {
        let words = format!("{proxy} does not accept the certificate of the server behind {}", passage.seen.cluster);
        return Some(Why::new(Obstacle::Fault, words).because(choice_of(mesh, Some(hop), Security::Tls).rule));
    }
    // The TLS inspector also logs a failure for plain text that a chain then takes.
    let failure = if passage.seen.network.is_empty() { logged.downstream_failure.as_str() } else { "" };
    let (kind, words) = if failure.contains("PEER_DID_NOT_RETURN_A_CERTIFICATE") {
        (Obstacle::Denial, format!("{proxy} demands a client certificate, and got none"))
    } else if failure.contains("CERTIFICATE_VERIFY_FAILED") {
        (Obstacle::Denial, format!("{proxy} does not accept the client's certificate"))
    } else if hop.tls == Security::None && !failure.is_empty() {
        (
            Obstacle::Fault,
            format!("plain text comes to port {} of {proxy}, which expects TLS", passage.dial.destination.port()),
        )
    } else if hop.tls != Security::None && passage.seen.details.starts_with("http1.codec_error") {
        (
            Obstacle::Fault,
            format!("TLS comes to port {} of {proxy}, which expects plain HTTP", passage.dial.destination.port()),
        )
    } else if !failure.is_empty() {
        (Obstacle::Fault, format!("the TLS handshake with {proxy} fails: {failure}"))
    } else {
        return None;
    };
    Some(Why::new(kind, words).because(gateways_of(mesh, passage)))
}
