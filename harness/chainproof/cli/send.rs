//! `chainproof send`.

use std::path::PathBuf;

use chainproof_network::Network;
use chainproof_observe::error::Result;
use chainproof_observe::path::{Client, PathOptions, Trip, Url};
use chainproof_scenario::subject::{Overrides, Subject};
use clap::Args;
use serde_json::json;

use super::args::EnvoyArgs;
use super::output::emit_json;
use super::running::{INTERRUPTED, with_pool};

/// Follows one request through every proxy on its way
#[derive(Args)]
pub struct Send {
    file: PathBuf,
    url: Url,
    #[arg(long)]
    client: String,
    #[arg(long, short = 'H')]
    header: Vec<String>,
    #[command(flatten)]
    envoy: EnvoyArgs,
}

impl Send {
    pub async fn execute(self) -> Result<u8> {
        let subject = Subject::load(&[self.file], &Overrides::default())?;
        let network = Network::of(&subject.mesh, &subject.hints);
        let mut trip = Trip::new(Client::named(&network, &self.client)?, self.url);
        for (name, value) in self.header.iter().filter_map(|header| header.split_once(':')) {
            _ = trip.request.add_header(name, value.trim());
        }
        let journey = with_pool(self.envoy.settings(None, true)?, async |pool| {
            let choice = pool.settings.pick(0, subject.own_envoy());
            pool.travel(choice, &network, PathOptions::default(), async |traveller| traveller.send(&trip).await).await
        });
        let Some(journey) = journey.await? else { return Ok(INTERRUPTED) };
        let hops = journey.hops.iter().map(|hop| {
            let envoy = hop.envoy.as_ref();
            json!({"proxy": hop.pod.id, "role": hop.role, "tls": hop.tls, "seen": envoy.map(|envoy| &envoy.seen),
                "logged": envoy.map(|envoy| format!("{:?} {:?}", envoy.logged, envoy.deployment.outcome))})
        });
        let ending = journey.why(&subject.mesh).map(|why| why.words).unwrap_or_default();
        emit_json(
            &json!({"reached": journey.is_reached(), "status": journey.status(), "served_by": journey.served_by(),
            "ending": ending, "alternatives": journey.alternatives, "hops": Vec::from_iter(hops)}),
        )?;
        Ok(0)
    }
}
