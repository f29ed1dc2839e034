//! `chainproof serve`.

use std::net::SocketAddr;
use std::path::PathBuf;

use chainproof_envoy::ads::{ByKind, Encoder, Reply, Snapshot};
use chainproof_observe::error::{Error, Result};
use chainproof_observe::instrument::{Legend, Rig, instrument, socket_address};
use chainproof_observe::{Loopback, UserCode};
use chainproof_planner::config::Listener;
use chainproof_scenario::subject::Subject;
use clap::Args;

use super::args::SubjectArgs;
use super::watch::{Watcher, affects};
use super::{interrupted, report, say, values};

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
        let mut stop = std::pin::pin!(interrupted());
        let mut subject = Subject::load(&self.files, &self.subject.overrides(), &[])?;
        let (loopback, encoder, mut watcher) =
            (Loopback::on_ports(self.ads).await?, Encoder::default(), Watcher::new()?);
        let node = loopback.ads.any_node(|id, kind, reply| match reply {
            Reply::Nack(message) => say(&format!("{id} rejected {}: {message}", kind.service())),
            _ => say(&format!("{id} accepted {}", kind.service())),
        });
        subject.files.iter().try_for_each(|file| watcher.add(file))?;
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
                let fresh = Subject::load(&self.files, &self.subject.overrides(), &[])?;
                Ok((self.snapshot(&fresh, &loopback, &encoder)?, fresh))
            };
            match reload() {
                Ok((snapshot, fresh)) => {
                    subject = fresh;
                    subject.files.iter().try_for_each(|file| watcher.add(file))?;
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
        let encoded = if self.plain {
            let listeners = config.listeners.iter().map(Listener::to_json).collect();
            let mut lists: [Vec<_>; 4] = [config.clusters, listeners, config.routes, config.extensions];
            lists.iter_mut().flatten().for_each(chainproof_xds::proto::wrap_opaque);
            let [clusters, listeners, routes, extensions] = lists.each_ref().map(Vec::as_slice);
            encoder.snapshot(ByKind { clusters, listeners, routes, extensions })
        } else {
            let dial = subject.dial(&config, proxy.role)?;
            let services = if loopback.services.ip().is_unspecified() {
                (loopback.upstream.ip(), loopback.services.port()).into()
            } else {
                loopback.services
            };
            let rig = Rig::foreign(self.listen, socket_address(loopback.upstream), Some(socket_address(services)));
            let rig = Rig { code_ban: self.user_code.ban(Some(&"chainproof does not start it")), ..rig };
            let (mut setup, mut modules) = subject.setup(&config)?;
            modules.mapped.values_mut().for_each(|path| *path = super::watch::real_path(path));
            setup.modules = modules.in_place(&config)?;
            let (stock, stand_in) = chainproof_observe::instrument::for_stock_envoy(&config).unzip();
            let config = stock.unwrap_or(config);
            let mut served = instrument(&config, std::slice::from_ref(&dial), &rig, &setup, &mut Legend::default());
            served.stand_ins.extend(stand_in);
            served.adapted.iter().for_each(|adapted| say(&adapted.to_string()));
            say(&format!("The chain for {dial} is on {}", self.listen));
            served
                .stand_ins
                .iter()
                .for_each(|s| say(&format!("stand-in: {} runs as a {}, because {}", s.name, s.runs_as, s.reason)));
            encoder.snapshot(served.lists())
        };
        encoded.map_err(|error| Error::usage(error.to_string()))
    }
}
