//! The `chainproof` command.

mod args;
mod diff;
mod explain;
mod fuzz;
mod image;
mod init;
mod lint;
mod log;
mod output;
mod progress;
mod proxies;
mod render;
mod report_file;
mod routes;
mod run;
mod serve;
mod source;
mod strict;
mod values;
mod watch;

use std::process::ExitCode;

use chainproof_observe::error::Result;
use chainproof_observe::{EnvoyPool, Settings};
use clap::{CommandFactory, Parser, Subcommand};
use output::{emit, emit_annotations, emit_json, report, say, write_report};
use tokio::signal::unix::{SignalKind, signal};

const INTERRUPTED: u8 = 130;

/// Works out the Envoy filter order that Istio and Higress manifests give, and checks it on a real Envoy.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 110,
    after_help = "\
Examples:
  chainproof explain filters.yaml --observe     the chain, why, and what Envoy really runs
  helm template . | chainproof lint -           patches that do nothing, or that Envoy rejects
  chainproof diff k8s/ --dialect istio-1.27 --to istio-1.30
  chainproof init k8s/ && chainproof run --bless

Exit status: 0 all is well, 1 a check failed, 2 bad usage or input, 3 Envoy or Docker broke down."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print and write the values that are otherwise hidden because they may be secret
    #[arg(long, global = true, help_heading = "Secrets")]
    show_secrets: bool,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
enum Command {
    Run(run::Run),
    Explain(explain::Explain),
    Lint(lint::Lint),
    Proxies(proxies::Proxies),
    Diff(diff::Diff),
    Routes(routes::Routes),
    Render(render::Render),
    Serve(serve::Serve),
    Fuzz(fuzz::Fuzz),
    Init(init::Init),
    /// Prints the JSON Schema of scenario files
    Schema {
        /// Print the JSON Patch that adds wasmPhase and wasmPriority to the EnvoyFilter CRD
        #[arg(long)]
        crd: bool,
    },
    Image(image::Image),
    /// Prints shell completions
    #[command(after_help = "Example:\n  source <(chainproof completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    log::start();
    let cli = Cli::parse();
    if cli.show_secrets {
        chainproof_secrets::show();
    }
    let status = match cli.command {
        Command::Run(run) => block_on(run.execute()),
        Command::Explain(explain) => block_on(explain.execute()),
        Command::Lint(lint) => lint.execute(),
        Command::Proxies(proxies) => proxies.execute(),
        Command::Diff(diff) => block_on(diff.execute()),
        Command::Routes(routes) => block_on(routes.execute()),
        Command::Render(render) => render.execute(),
        Command::Serve(serve) => block_on(serve.execute()),
        Command::Fuzz(fuzz) => block_on(fuzz.execute()),
        Command::Init(init) => block_on(init.execute()),
        Command::Schema { crd: true } => emit_json(&crd_patch()).map(|()| 0),
        Command::Schema { crd: false } => emit(&format!("{:#}\n", chainproof_scenario::schema())).map(|()| 0),
        Command::Image(image) => block_on(image.execute()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "chainproof", &mut script);
            emit(&String::from_utf8_lossy(&script)).map(|()| 0)
        }
    };
    ExitCode::from(status.unwrap_or_else(|error| {
        report(&error);
        error.exit_code()
    }))
}

fn crd_patch() -> serde_json::Value {
    let add = |field: &str, schema| serde_json::json!({"op": "add", "path": format!("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/{field}"), "value": schema});
    let phases = ["UNSPECIFIED_PHASE", "AUTHN", "AUTHZ", "STATS"];
    serde_json::json!([
        add(
            "wasmPhase",
            serde_json::json!({"type": "string", "enum": phases, "description": "The plugin slot that this resource's HTTP filters join."})
        ),
        add(
            "wasmPriority",
            serde_json::json!({"type": "integer", "format": "int32", "description": "Their place in that slot. Higher runs first."})
        ),
    ])
}

fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = chainproof_observe::runtime()?;
    let status = runtime.block_on(command);
    // A thread may still be waiting for the cache's lock.
    runtime.shutdown_background();
    status
}

/// Listens from the moment that it is called.
fn interrupted() -> impl Future<Output = ()> {
    let signals = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signal);
    async {
        let waits = signals.into_iter().flatten().map(|mut signal| Box::pin(async move { signal.recv().await }));
        futures_util::StreamExt::next(&mut waits.collect::<futures_util::stream::FuturesUnordered<_>>()).await;
    }
}

/// Cleans up after `work`, however that ends. `None` after Ctrl-C.
async fn with_pool<T>(settings: Settings, work: impl AsyncFnOnce(&EnvoyPool) -> Result<T>) -> Result<Option<T>> {
    let stop = interrupted();
    let pool = EnvoyPool::open(settings).await?;
    let outcome = tokio::select! {
        biased;
        () = stop => Ok(None),
        done = work(&pool) => done.map(Some),
    };
    pool.close().await;
    outcome
}
