//! The log that `CHAINPROOF_LOG` turns on. Only the command sets one up: the library's users have their own.

use tracing_subscriber::filter::{LevelFilter, ParseError, Targets};
use tracing_subscriber::layer::SubscriberExt;

use super::output::{Log, say};

const VARIABLE: &str = "CHAINPROOF_LOG";

/// A bare level is for chainproof's own crates, since the HTTP/2 library's events would drown them.
fn filter(setting: &str) -> Result<Targets, ParseError> {
    let directives = setting.split(',').map(str::trim).filter(|directive| !directive.is_empty());
    let targeted =
        directives.map(
            |directive| if directive.contains('=') { directive.to_owned() } else { format!("chainproof={directive}") },
        );
    itertools::join(targeted, ",").parse()
}

pub(super) fn start() {
    let Some(setting) = std::env::var(VARIABLE).ok().filter(|setting| !setting.trim().is_empty()) else { return };
    let targets = match filter(&setting) {
        Ok(targets) => targets,
        Err(error) => return say(&format!("{VARIABLE} is ignored: {error}")),
    };
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(LevelFilter::TRACE)
        .with_timer(tracing_subscriber::fmt::time::uptime())
        .with_writer(|| Log)
        // It would report a failed write with `eprintln!`, which panics.
        .log_internal_errors(false)
        .finish();
    drop(tracing::subscriber::set_global_default(subscriber.with(targets)));
}

#[cfg(test)]
mod tests {
    use tracing::Level;

    use super::*;

    #[test]
    fn a_bare_level_is_for_chainproof_alone() {
        let targets = filter("info, chainproof_envoy::ads=debug").unwrap();
        assert!(targets.would_enable("chainproof_observe", &Level::INFO));
        assert!(!targets.would_enable("chainproof_observe", &Level::DEBUG));
        assert!(targets.would_enable("chainproof_envoy::ads::exchange", &Level::DEBUG));
        assert!(!targets.would_enable("h2::codec", &Level::ERROR));
        assert!(filter("loud").is_err());
    }
}
