//! `chainproof send`.

use std::net::IpAddr;
use std::path::PathBuf;

use chainproof_network::Network;
use chainproof_observe::error::{Error, Result};
use chainproof_observe::path::{Client, Scheme, Trip, Url};
use chainproof_planner::config::Tls;
use chainproof_scenario::answers::send::{Sent, client_named};
use clap::Args;

use super::args::{EnvoyArgs, Format, MeshArgs, ModuleArgs};
use super::output::{emit, emit_json, write_report};
use super::request::RequestArgs;
use super::running::{INTERRUPTED, with_pool};
use super::strict::StrictArgs;
use super::{report_file, values};
use crate::report::{html, json, terminal};

/// Follows one request through every proxy on its way, and says where it ends and why
#[derive(Args)]
#[command(
    override_usage = "chainproof send [OPTIONS] <FILE>... --client <CLIENT> <URL>",
    after_help = "Examples:
  chainproof send k8s/ --client shop/web http://cart/items
  chainproof send k8s/ --client shop/web tcp://db.data:5432
  chainproof send k8s/ --client outside https://shop.example.com/admin --token valid --html path.html

Nothing is sent to the URL's host: each proxy is an Envoy on this machine, and the server is a stand-in.
The exit status is 0 whether or not the request reaches it."
)]
pub struct Send {
    /// Manifest files, folders or `-`, or one scenario. Then the URL: http://, https://, grpc:// or tcp://, with the
    /// host as the client would write it
    // Clap takes a second positional argument after a list only if no flag stands between them.
    #[arg(value_name = "FILE... URL", required = true)]
    operands: Vec<PathBuf>,
    /// The workload that sends it, as NAMESPACE/NAME. With `outside` it enters at the gateway for that host and port
    #[arg(long)]
    client: String,
    #[arg(long, default_value = "human")]
    format: Format,
    /// Also write a picture of the path
    #[arg(long, value_name = "FILE", value_parser = report_file::parser())]
    html: Option<PathBuf>,
    #[command(flatten)]
    strict: StrictArgs,
    #[command(flatten)]
    mesh: MeshArgs,
    #[command(flatten)]
    trip: TripArgs,
    #[command(flatten)]
    envoy: EnvoyArgs,
}

#[derive(Args)]
#[command(next_help_heading = "The request")]
struct TripArgs {
    #[command(flatten)]
    request: RequestArgs,
    /// The address of a client outside [default: 192.0.2.1]
    #[arg(long, value_name = "ADDRESS")]
    from_ip: Option<IpAddr>,
    /// Whether the client itself uses TLS, and with a certificate [default: tls for https://, else none]
    #[arg(long, value_parser = values::word::<Tls>())]
    tls: Option<Tls>,
    /// The TLS server name [default: the URL's host]
    #[arg(long, value_name = "NAME")]
    sni: Option<String>,
    #[command(flatten)]
    modules: ModuleArgs,
}

impl TripArgs {
    fn trip(&self, client: Client, url: Url) -> Result<Trip, String> {
        if self.from_ip.is_some() && !matches!(client, Client::Outside) {
            return Err(format!("--from-ip is for `--client outside`. {} has its pod's address", client.name()));
        }
        if url.scheme == Scheme::Tcp && self.request.is_given() {
            return Err("a tcp:// connection has no method, header, body or token".to_owned());
        }
        let mut trip = Trip::new(client, url);
        let connection = &mut trip.request.connection;
        connection.from.ip = self.from_ip;
        connection.tls = self.tls;
        connection.sni.clone_from(&self.sni);
        self.request.apply_to(&mut trip.request)?;
        Ok(trip)
    }
}

impl Send {
    pub async fn execute(self) -> Result<u8> {
        let Some((url, files)) = self.operands.split_last().filter(|(_, files)| !files.is_empty()) else {
            return Err(Error::usage("give the manifests and then a URL, as in `send k8s/ --client web http://cart`"));
        };
        let url = url.to_string_lossy();
        self.trip.request.learn_secrets(&url);
        let url: Url = url.parse().map_err(Error::usage)?;
        let subject = self.mesh.load(files, &self.trip.modules)?;
        let network = Network::of(&subject.mesh, &subject.hints);
        let trip = self.trip.trip(client_named(&network, &self.client)?, url).map_err(Error::usage)?;
        let options = subject.path_options(self.trip.modules.options())?;

        let settings = self.envoy.one_version("send", None, true)?;
        let sending = with_pool(settings, async |pool| Sent::of(pool, &subject, &network, trip, options).await);
        let Some(sent) = sending.await? else { return Ok(INTERRUPTED) };
        if let Some(path) = &self.html {
            write_report(path, html::send(&sent))?;
        }
        match self.format {
            Format::Human => emit(&terminal::send(&sent))?,
            Format::Json => emit_json(&json::send(&sent))?,
        }
        Ok(self.strict.status(&sent.left_out, sent.gaps.fail_strict()))
    }
}
