//! Waits until Envoy has taken or refused a push.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use chainproof_envoy::ads::{Kind, Reply, Snapshot, Status};
use chainproof_envoy::{Breakdown, Envoy};
use chainproof_xds::proto::{items, text};
use itertools::join;
use serde_json::Value;

use crate::Outcome;
use crate::instrument::Instrumented;

/// Envoy has no event for a listener that turns active, so its state is asked for, less and less often.
pub(crate) async fn until<T>(mut check: impl AsyncFnMut() -> io::Result<Option<T>>) -> io::Result<T> {
    let mut attempts = 0u32;
    loop {
        if let Some(value) = check().await? {
            return Ok(value);
        }
        attempts += 1;
        if attempts > 2 {
            tokio::time::sleep(Duration::from_millis(1 << (attempts - 3).min(6))).await;
        }
    }
}

pub(crate) struct Push<'a> {
    pub envoy: &'a Envoy,
    pub snapshot: &'a Arc<Snapshot>,
    pub served: &'a Instrumented,
    /// What the run's names end with.
    pub suffix: &'a str,
    /// The time that compiling modules may take, on top of the deadline.
    pub allowance: Duration,
}

impl Push<'_> {
    pub async fn outcome(&self) -> Result<Outcome, Breakdown> {
        let mut statuses = self.envoy.node.status();
        let awaited = || match self.pending(&self.envoy.node.status().borrow()) {
            Some(Pending::Reply(kind)) => format!("its ACK or NACK of {}", kind.service()),
            Some(Pending::Stream) => "its ADS stream".to_owned(),
            None => "its ACK".to_owned(),
        };
        let settled = async {
            let status = statuses.wait_for(|status| self.pending(status).is_none()).await.map_err(io::Error::other)?;
            let nack = |reply: &Reply| if let Reply::Nack(text) = reply { Some(text.clone()) } else { None };
            Ok(Vec::from_iter(Kind::ALL.into_iter().map(|kind| &status.replies[kind]).filter_map(nack)))
        };
        let nacks = self.envoy.within_extra(self.allowance, awaited, settled).await?;
        if !nacks.is_empty() {
            let message = super::nack::readable(self.envoy, nacks, self.suffix).await?;
            if let Some(line) = message.lines().find(|line| is_own_fault(line)) {
                return Err(own_fault(line));
            }
            return Ok(Outcome::Rejected(message));
        }
        if self.served.awaited.is_empty() || !self.is_warming().await? {
            return Ok(Outcome::Served);
        }
        Ok(Outcome::Warming(self.served.awaited.iter().map(|name| name.replace(self.suffix, "")).collect()))
    }

    /// What Envoy has yet to do. It asks for routes and extensions only once it has taken their listener.
    fn pending(&self, status: &Status) -> Option<Pending> {
        if status.snapshot.as_ref().is_none_or(|held| !Arc::ptr_eq(held, self.snapshot)) {
            return Some(Pending::Stream);
        }
        let is_listener_rejected = matches!(status.replies.listeners, Reply::Nack(_));
        let is_unanswered = |kind: Kind| match status.replies[kind] {
            Reply::Awaited => true,
            Reply::Idle => kind.is_whole(),
            Reply::Ack | Reply::Nack(_) => false,
        };
        let is_unrequested =
            |kind: Kind| !kind.is_whole() && !is_listener_rejected && !self.has_asked_for_all(kind, status);
        Kind::ALL.into_iter().find(|&kind| is_unanswered(kind) || is_unrequested(kind)).map(Pending::Reply)
    }

    /// Envoy also has to ask for the extensions that it will not get.
    fn has_asked_for_all(&self, kind: Kind, status: &Status) -> bool {
        let asked = &status.names[kind];
        let has_served = self.served.lists()[kind].iter().all(|resource| asked.contains(text(&resource["name"])));
        has_served && (kind != Kind::Extension || self.served.awaited.is_subset(asked))
    }

    fn dialled_names(&self) -> Vec<&str> {
        self.served.listeners[..self.served.dialled.len()].iter().map(|listener| text(&listener["name"])).collect()
    }

    async fn is_warming(&self) -> Result<bool, Breakdown> {
        let states = self.envoy.admin("/config_dump?resource=dynamic_listeners&mask=name,warming_state.version_info");
        let states = self.envoy.within(|| "the state of its listeners".to_owned(), states).await?;
        let states: Value = serde_json::from_str(&states).unwrap_or_default();
        let names = self.dialled_names();
        let mut dialled = items(&states["configs"]).iter().filter(|state| names.contains(&text(&state["name"])));
        Ok(dialled.any(|state| state.get("warming_state").is_some()))
    }

    /// The socket of each dialled listener. Envoy lists a listener once it is active.
    pub async fn sockets(&self) -> Result<Vec<String>, Breakdown> {
        let envoy = self.envoy;
        let names = &self.dialled_names();
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let active = until(async move || {
            let listing = envoy.admin("/listeners").await?;
            let socket = |name: &&str| {
                listing.lines().find_map(|line| line.strip_prefix(*name)?.strip_prefix("::")).map(str::to_owned)
            };
            Ok(names.iter().map(socket).collect())
        });
        envoy
            .within(|| format!("the listener {} to turn active", join(names, ", ").replace(self.suffix, "")), active)
            .await
    }
}

enum Pending {
    Stream,
    Reply(Kind),
}

/// Whether a line of a NACK is about a tracer or a probe. Users' dynamic modules never reach Envoy. The Wasm tracer is
/// not here, since an Envoy that cannot load it does not start.
fn is_own_fault(line: &str) -> bool {
    let lacks_own_filter = line.contains("registered implementation") && line.contains("'chainproof.");
    let is_lua_tracer = line.contains(r#"[string "local config = "mark\061"#);
    // The tracer takes any config, so this is a Golang filter that refuses its own.
    let is_config_refused = line.contains("filter config: Failed to initialize");
    let is_native_tracer = !is_config_refused && (line.contains("libchainproof") || line.contains(" dynamic module"));
    lacks_own_filter || is_lua_tracer || is_native_tracer
}

fn own_fault(line: &str) -> Breakdown {
    let mut cause = line.to_owned();
    if line.contains("failed to map segment") {
        cause.push_str("\nThe way out: set TMPDIR to a folder that is not mounted `noexec`");
    }
    Breakdown::System { doing: "load chainproof's own tracer into Envoy".to_owned(), cause }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_part_of_the_harness_that_does_not_load_is_told_from_the_users() {
        for (line, is_own) in [
            ("a: Failed to load dynamic module: /tmp/libchainproof.so: failed to map segment from shared object", true),
            ("a: Didn't find a registered implementation for 'chainproof.stamp' with type URL: 'x'", true),
            ("a: Didn't find a registered implementation for 'audit' with type URL: ''", false),
            (r#"a: script load error: [string "local config = "mark\0611..."]: not enough memory"#, true),
            (r#"a: script load error: [string "local config = "a"..."]:2: '=' expected"#, false),
            ("a: Failed to create filter config: Failed to initialize dynamic module", false),
            ("a: Error: terminal filter named router of type router must be the last filter", false),
        ] {
            assert_eq!(super::is_own_fault(line), is_own, "{line}");
        }
    }
}
