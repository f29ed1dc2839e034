//! The `chainproof` command. Each subcommand is a file that joins its flags, a library's work and a report.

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
mod reach;
mod render;
mod report_file;
mod request;
mod routes;
mod run;
mod running;
mod schema;
mod send;
mod serve;
mod source;
mod strict;
mod values;
mod watch;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use output::{emit, report};
use running::block_on;

/// Works out the Envoy filter order that Istio and Higress manifests give, and checks it on a real Envoy.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 110,
    after_help = "\
Examples:
  chainproof explain filters.yaml --observe     the chain, why, and what Envoy really runs
  chainproof send k8s/ --client web http://cart one request through every proxy on its way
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
    Send(send::Send),
    Reach(reach::Reach),
    Lint(lint::Lint),
    Proxies(proxies::Proxies),
    Diff(diff::Diff),
    Routes(routes::Routes),
    Render(render::Render),
    Serve(serve::Serve),
    Fuzz(fuzz::Fuzz),
    Init(init::Init),
    Schema(schema::Schema),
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
        Command::Send(send) => block_on(send.execute()),
        Command::Reach(reach) => block_on(reach.execute()),
        Command::Lint(lint) => lint.execute(),
        Command::Proxies(proxies) => proxies.execute(),
        Command::Diff(diff) => block_on(diff.execute()),
        Command::Routes(routes) => block_on(routes.execute()),
        Command::Render(render) => render.execute(),
        Command::Serve(serve) => block_on(serve.execute()),
        Command::Fuzz(fuzz) => block_on(fuzz.execute()),
        Command::Init(init) => block_on(init.execute()),
        Command::Schema(schema) => schema.execute(),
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
