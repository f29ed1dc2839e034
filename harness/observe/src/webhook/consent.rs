//! Which webhooks may get the config. It holds keys, so a scenario's word is not enough to send it away.

use std::str::FromStr;

use url::{Host, Url};

use crate::error::Error;

/// What the person who runs the scenarios has allowed.
#[derive(Clone, Debug, PartialEq)]
pub enum AllowedWebhook {
    /// On any port, if none is given.
    Host { host: Host, port: Option<u16> },
    /// That URL, and the paths below it.
    Below(Url),
}

impl FromStr for AllowedWebhook {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let allowed = if written.contains("://") {
            Url::parse(written).ok().filter(|url| ["http", "https"].contains(&url.scheme())).map(Self::Below)
        } else {
            let with_port = written.rsplit_once(':').and_then(|(host, port)| Some((host, Some(port.parse().ok()?))));
            let (host, port) = with_port.unwrap_or((written, None));
            if host.contains('*') { None } else { Host::parse(host).ok().map(|host| Self::Host { host, port }) }
        };
        allowed.ok_or_else(|| format!("write `{written}` as HOST, HOST:PORT or an http:// or https:// URL"))
    }
}

impl AllowedWebhook {
    /// Empty entries, as of a variable that is set to nothing, allow nothing.
    pub fn list<'a>(written: impl IntoIterator<Item = &'a str>) -> crate::error::Result<Vec<Self>> {
        let entries = written.into_iter().map(str::trim).filter(|entry| !entry.is_empty());
        entries.map(|entry| entry.parse().map_err(|cause: String| Error::usage(cause))).collect()
    }

    fn covers(&self, url: &Url) -> bool {
        match self {
            Self::Host { host, port } => {
                url.host().is_some_and(|own| own.to_owned() == *host)
                    && port.is_none_or(|port| url.port_or_known_default() == Some(port))
            }
            Self::Below(base) => {
                let rest = url.path().strip_prefix(base.path().trim_end_matches('/'));
                // A server may decode an escaped slash, and so climb out of the path.
                let stays_below = |rest: &str| rest.is_empty() || (rest.starts_with('/') && !rest.contains('%'));
                url.origin() == base.origin() && rest.is_some_and(stays_below)
            }
        }
    }
}

/// Why the config must not go to `url`. No name is looked up: the client itself keeps `localhost` on loopback.
pub fn refusal(url: &str, allowed: &[AllowedWebhook], trusts_loopback: bool) -> Option<String> {
    let Ok(url) = Url::parse(url) else { return Some("`url` is not a URL".to_owned()) };
    let is_loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    if (is_loopback && trusts_loopback) || allowed.iter().any(|allowed| allowed.covers(&url)) {
        return None;
    }
    let origin = url.origin().ascii_serialization();
    let why = if is_loopback { "--user-code is off" } else { "it is not on loopback" };
    Some(format!(
        "this webhook would get the whole config, keys included, and {why}. If you trust it, pass \
        `--allow-webhook {origin}` or set CHAINPROOF_ALLOW_WEBHOOK"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_and_what_was_named_get_the_config() {
        for (url, allowed, is_called) in [
            ("http://127.0.0.1:8/a", "", true),
            ("http://[::1]/", "", true),
            ("http://LOCALHOST:8", "", true),
            ("http://localhost.example.com", "", false),
            ("http://127.0.0.1.example.com", "", false),
            ("http://a.localhost", "", false),
            ("http://127.0.0.1@example.com", "", false),
            ("http://192.0.2.1", "", false),
            ("https://example.com:8/a", "example.com", true),
            ("https://a.example.com", "example.com", false),
            ("https://example.com", "example.com:443", true),
            ("http://example.com", "example.com:443", false),
            ("http://[2001:db8::1]:8", "[2001:db8::1]", true),
            ("https://example.com/hook/a", "https://example.com/hook/", true),
            ("https://example.com/hooked", "https://example.com/hook", false),
            ("https://example.com/hook/../a", "https://example.com/hook", false),
            ("https://example.com/hook/..%2Fa", "https://example.com/hook", false),
            ("http://example.com/hook", "https://example.com", false),
        ] {
            let list = Vec::from_iter(allowed.parse().ok());
            assert_eq!(refusal(url, &list, true).is_none(), is_called, "{url} with `{allowed}`");
            assert_eq!(refusal(url, &list, false).is_none(), is_called && !list.is_empty(), "{url} with `{allowed}`");
        }
    }
}
