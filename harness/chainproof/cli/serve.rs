//! `chainproof serve`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::pin::pin;

use chainproof_envoy::ads::{Encoder, Reply, Snapshot};
use chainproof_observe::error::Result;
use chainproof_observe::{Loopback, UserCode};
use chainproof_scenario::answers::serve::{self, ForeignEnvoy};
use chainproof_scenario::subject::Subject;
use clap::Args;

use super::args::SubjectArgs;
use super::output::{report, say};
use super::running::interrupted;
use super::values;
use super::watch::{Watcher, affects};
use crate::report::terminal;

/// Keeps the ADS server up for an Envoy started elsewhere, and pushes when the files change
#[derive(Args)]
#[command(after_help = "Example:
  chainproof serve scenarios/mixed-sort/rag-mcp.yaml &
  envoy -c envoy-configs/bootstrap.yaml &
  curl -i -H 'authorization: Bearer test' http://127.0.0.1:10000/")]
pub struct Serve {
    /// One scenario, or manifest files and folders
    #[arg(value_name = "SCENARIO", required = true)]
    files: Vec<PathBuf>,
    /// Where the ADS server listens. Envoy must share this machine's loopback, where the upstream is
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:18000")]
    ads: SocketAddr,
    /// Where Envoy is told to serve the chain
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:10000")]
    listen: SocketAddr,
    /// Serve the whole plan without tracers, as a control plane would, for `--xds`
    #[arg(long)]
    plain: bool,
    /// The input's Lua and Wasm get stand-ins unless this is `unconfined`, since chainproof cannot confine your Envoy
    #[arg(
        long,
        value_name = "on|off|unconfined",
        hide_possible_values = true,
        value_parser = values::documented_word::<UserCode>(),
        default_value = "on",
        conflicts_with = "plain"
    )]
    user_code: UserCode,
    #[command(flatten)]
    subject: SubjectArgs,
}

impl Serve {
    pub async fn execute(self) -> Result<u8> {
        let mut stop = pin!(interrupted());
        let mut subject = self.subject.load(&self.files)?;
        let loopback = Loopback::on_ports(self.ads).await?;
        let encoder = Encoder::default();
        let mut watcher = Watcher::new()?;
        let node = loopback.ads.any_node(|id, kind, reply| match reply {
            Reply::Nack(message) => say(&format!("{id} rejected {}: {message}", kind.service())),
            _ => say(&format!("{id} accepted {}", kind.service())),
        });
        watcher.add(&subject.files)?;
        node.serve(self.snapshot(&subject, &loopback, &encoder)?.into());
        say(&format!("Its release runs Envoy 1.{}", subject.mesh.control_plane.dialect.envoy_minor));
        say(&format!("ADS is on {}", loopback.services));
        loop {
            let changed = tokio::select! {
                () = &mut stop => return Ok(0),
                changed = watcher.changes() => changed,
            };
            if !affects(&changed, &subject.files) {
                continue;
            }
            let reload = || {
                let fresh = self.subject.load(&self.files)?;
                Ok((self.snapshot(&fresh, &loopback, &encoder)?, fresh))
            };
            match reload() {
                Ok((snapshot, fresh)) => {
                    subject = fresh;
                    watcher.add(&subject.files)?;
                    node.serve(snapshot.into());
                }
                // The last good config stays in force.
                Err(error) => report(&error),
            }
        }
    }

    fn snapshot(&self, subject: &Subject, loopback: &Loopback<SocketAddr>, encoder: &Encoder) -> Result<Snapshot> {
        let proxy = subject.proxy();
        let config = subject.plan(&proxy)?.config;
        say(&format!("Serving {} for the {proxy}", subject.mesh.control_plane));
        if self.plain {
            return serve::plain(config, encoder);
        }
        let envoy = ForeignEnvoy { loopback, listen: self.listen, user_code: self.user_code };
        let traced = envoy.traced(subject, proxy.role, config, encoder)?;
        for adapted in &traced.adapted {
            say(&adapted.to_string());
        }
        say(&format!("The chain for {} is on {}", traced.dial, self.listen));
        for stand_in in &traced.stand_ins {
            say(&terminal::stand_in(&stand_in.name, stand_in));
        }
        Ok(traced.snapshot)
    }
}
