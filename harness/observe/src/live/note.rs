//! What a user must know about a real proxy's state, beyond the config that it runs.

use std::fmt;

pub(super) enum Note {
    /// `kind` is a noun, such as "listener".
    Rejected {
        kind: &'static str,
        name: String,
        reason: String,
        has_earlier: bool,
    },
    WarmingListener {
        name: String,
        has_earlier: bool,
        added: Vec<String>,
        removed: Vec<String>,
    },
    WarmingClusters(Vec<String>),
    UnreadableClusters(Vec<String>),
    Redacted(Vec<String>),
    UnknownFields(Vec<String>),
    /// Scoped routes whose key is not the port and the host.
    UnknownScopeKey(String),
    /// A field in which the scopes of a port differ.
    SharedByScopes(String),
    UnservedExtensions(Vec<String>),
    NamespaceFromNodeId {
        sent: String,
        planned: String,
    },
}

/// The first few, since a mesh can have thousands.
fn some_of(names: &[String]) -> String {
    chainproof_text::some_of(names, 5)
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Rejected { kind, name, reason, has_earlier } => {
                let state = if *has_earlier { "runs the one before" } else { "runs without it" };
                write!(f, "the proxy rejected the newest version of the {kind} {name}, and {state}: {reason}")
            }
            Self::WarmingListener { name, has_earlier: false, .. } => {
                write!(f, "the listener {name} is still warming, and takes no connection yet")
            }
            Self::WarmingListener { name, added, removed, .. } => {
                write!(
                    f,
                    "a newer version of the listener {name} is still warming, and the proxy runs the one before"
                )?;
                for (verb, filters) in [("adds", added), ("removes", removed)] {
                    if !filters.is_empty() {
                        write!(f, ". It {verb} {}", some_of(filters))?;
                    }
                }
                Ok(())
            }
            Self::WarmingClusters(names) => write!(f, "these clusters are still warming: {}", some_of(names)),
            Self::UnreadableClusters(names) => {
                write!(f, "of these clusters, only the name could be read: {}", some_of(names))
            }
            Self::Redacted(filters) => write!(
                f,
                "Envoy redacted secrets in the config of {}, so a stand-in lets through what the real filter may refuse",
                some_of(filters)
            ),
            Self::UnknownFields(fields) => {
                write!(f, "left out, since stock Envoy has no such field: {}", some_of(fields))
            }
            Self::UnknownScopeKey(name) => {
                write!(f, "the scoped routes `{name}` are left out: they are not picked by port and host")
            }
            Self::SharedByScopes(field) => {
                write!(f, "hosts that differ in `{field}` share it here, since stock Envoy has no scoped routes")
            }
            Self::UnservedExtensions(names) => {
                write!(f, "the control plane sent no ECDS config for {}, so the listener keeps warming", some_of(names))
            }
            Self::NamespaceFromNodeId { sent, planned } => {
                write!(f, "the config is for the namespace {sent} of --node-id, not for {planned}")
            }
        }
    }
}
