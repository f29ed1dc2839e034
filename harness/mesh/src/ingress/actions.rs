//! What an Ingress's annotations have each of its routes do (H4).

use std::collections::BTreeMap;

use chainproof_resources::{
    CorsPolicy, Destination, Duration, HeaderChanges, Headers, HttpMatch, HttpRoute, Pattern, Percent, Redirect,
    RegexRewrite, Retries, Rewrite, StringMatch,
};
use chainproof_source::Text;
use itertools::join;

use super::annotations::{Annotations, entries};
use super::backends::Services;
use super::guards;

const CORS_METHODS: &str = "GET, PUT, POST, DELETE, PATCH, OPTIONS";
const CORS_HEADERS: &str = "DNT,X-CustomHeader,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Authorization";
const CORS_SECONDS: u64 = 1_728_000;

pub struct Actions {
    /// All that does not depend on the path.
    common: HttpRoute,
    new_prefix: Option<String>,
    target: Option<String>,
    new_host: Option<String>,
}

impl Actions {
    pub fn read(annotations: &Annotations, services: &Services, namespace: &str) -> Self {
        let mirror = mirror(annotations, services, namespace);
        let share = mirror.as_ref().and_then(|_| annotations.either().number::<u32>("mirror-percentage"));
        let common = HttpRoute {
            redirect: redirect(annotations),
            cors_policy: annotations.either().is_on("enable-cors").then(|| cors(annotations)),
            timeout: annotations.own().number("timeout").filter(|seconds| *seconds > 0).map(Duration::from_seconds),
            retries: retries(annotations),
            mirror,
            mirror_percentage: share.filter(|share| *share < 100).map(|share| Percent { value: share.into() }),
            headers: header_changes(annotations),
            envoy: guards::route_fields(annotations),
            ..HttpRoute::default()
        };
        Self {
            common,
            new_prefix: annotations.own().text("rewrite-path"),
            target: annotations.either().text("rewrite-target"),
            new_host: annotations.either().text("upstream-vhost"),
        }
    }

    /// With no name and no destination yet.
    pub fn route(&self, matches: Vec<HttpMatch>) -> HttpRoute {
        HttpRoute { rewrite: self.rewrite(&matches), r#match: matches, ..self.common.clone() }
    }

    fn rewrite(&self, matches: &[HttpMatch]) -> Option<Rewrite> {
        let mut paths = matches.iter().filter_map(|entry| entry.uri.as_ref()).map(StringMatch::pattern);
        let mut rewrite = Rewrite { authority: self.new_host.clone().unwrap_or_default(), ..Rewrite::default() };
        if let Some(new_prefix) = &self.new_prefix {
            let folder =
                paths.find_map(|path| if let Pattern::Prefix(prefix) = path { prefix.strip_suffix('/') } else { None });
            match folder {
                // Replacing the prefix would lose the slash at its end.
                Some(folder) if !new_prefix.ends_with('/') => {
                    rewrite.uri_regex_rewrite =
                        Some(RegexRewrite { r#match: format!("^{folder}(/.*)?"), rewrite: format!(r"{new_prefix}\1") });
                }
                _ => rewrite.uri.clone_from(new_prefix),
            }
        } else if let Some(target) = &self.target {
            let r#match = match paths.next()? {
                Pattern::Exact(path) | Pattern::Regex(path) => path.to_owned(),
                Pattern::Prefix(prefix) => format!("^{prefix}"),
                Pattern::Present => return None,
            };
            let has_group = target.split('$').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
            let with = if has_group { target.replace('$', r"\") } else { target.clone() };
            rewrite.uri_regex_rewrite = Some(RegexRewrite { r#match, rewrite: with });
        } else if self.new_host.is_none() {
            return None;
        }
        Some(rewrite)
    }
}

fn redirect(annotations: &Annotations) -> Option<Redirect> {
    let under = annotations.either();
    let to_url = |name, redirect_code| {
        under.parsed(name, "an http or https URL", |url| {
            let (scheme, rest) =
                url.split_once("://").filter(|(scheme, _)| scheme.to_lowercase().starts_with("http"))?;
            let rest = rest.split(['?', '#']).next()?;
            let (authority, uri) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            Some(Redirect {
                scheme: scheme.to_lowercase(),
                authority: authority.to_owned(),
                uri: uri.to_owned(),
                redirect_code,
                ..Redirect::default()
            })
        })
    };
    let permanent = || {
        let redirect = to_url("permanent-redirect", 301)?;
        let code = under.number("permanent-redirect-code").filter(|code| (300..=308).contains(code));
        Some(Redirect { redirect_code: code.unwrap_or(301), ..redirect })
    };
    // Both are read, since an annotation that is never read is reported.
    let to_https = (under.is_on("ssl-redirect") | under.is_on("force-ssl-redirect")).then(|| Redirect {
        scheme: "https".to_owned(),
        redirect_code: 308,
        ..Redirect::default()
    });
    to_url("temporal-redirect", 302).or_else(permanent).or(to_https)
}

fn cors(annotations: &Annotations) -> CorsPolicy {
    let under = annotations.either();
    let list = |name, default: &str| {
        let written = under.text(name).unwrap_or_else(|| default.to_owned());
        let has_any = entries(&written).any(|entry| entry == "*");
        entries(if has_any { "*" } else { &written }).map(str::to_owned).collect::<Vec<_>>()
    };
    let origin = |origin: String| match origin.split_once("://").map(|(_, rest)| rest.split('/').next().unwrap_or(rest))
    {
        _ if origin == "*" => Some(StringMatch::regex(".*")),
        _ if !origin.contains('*') => Some(StringMatch::exact(&origin)),
        host => Some(StringMatch::regex(format!(".*{}", host?.strip_prefix('*')?.replace('.', r"\.")))),
    };
    CorsPolicy {
        allow_origins: list("cors-allow-origin", "*").into_iter().filter_map(origin).collect(),
        allow_methods: list("cors-allow-methods", CORS_METHODS),
        allow_headers: list("cors-allow-headers", CORS_HEADERS),
        expose_headers: list("cors-expose-headers", ""),
        allow_credentials: under.flag("cors-allow-credentials").or(Some(true)),
        max_age: Some(Duration::from_seconds(under.number("cors-max-age").unwrap_or(CORS_SECONDS))),
        ..CorsPolicy::default()
    }
}

fn retries(annotations: &Annotations) -> Option<Retries> {
    let under = annotations.either();
    const CAUSES: &str = "proxy-next-upstream";
    const TRIES: &str = "proxy-next-upstream-tries";
    const TIMEOUT: &str = "proxy-next-upstream-timeout";
    if ![CAUSES, TRIES, TIMEOUT].into_iter().any(|name| under.has(name)) {
        return None;
    }
    let attempts = under.number(TRIES).unwrap_or(3);
    let seconds = under.number(TIMEOUT).unwrap_or(0);
    let written = under.text(CAUSES).unwrap_or_else(|| "error".to_owned());
    let causes: Vec<_> =
        if written.contains(',') { entries(&written).collect() } else { written.split_whitespace().collect() };
    let has = |cause| causes.contains(&cause);
    let statuses: Vec<_> = causes.iter().filter_map(|cause| cause.strip_prefix("http_")).collect();
    let conditions = [
        (has("error") || has("timeout") || has("invalid_header")).then_some("5xx"),
        has("non_idempotent").then_some("non_idempotent"),
        (!statuses.is_empty()).then_some("retriable-status-codes"),
    ];
    Some(Retries {
        attempts: if has("off") { 0 } else { attempts },
        per_try_timeout: Some(Duration::from_seconds(seconds)),
        retry_on: Some(Text(join(conditions.into_iter().flatten().chain(statuses), ","))),
        ..Retries::default()
    })
}

fn mirror(annotations: &Annotations, services: &Services, namespace: &str) -> Option<Destination> {
    let under = annotations.either();
    if let Some(host) = under.text("mirror-target-fqdn") {
        return Some(Destination::new(host, under.number("mirror-target-fqdn-port").or(Some(80))));
    }
    let written = under.text("mirror-target-service")?;
    let (service, port) = written.split_once(':').unwrap_or((&written, ""));
    let service = services.named(service, namespace);
    Some(Destination::new(service.host(), port.parse().ok().filter(|port| *port > 0).or(service.first_port())))
}

pub fn header_changes(annotations: &Annotations) -> Option<Headers> {
    let under = annotations.own();
    let unquoted = |text: &str| {
        let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
        inside('"').or_else(|| inside('\'')).unwrap_or(text).to_owned()
    };
    let pairs = |name: String| {
        let mut pairs = BTreeMap::new();
        for line in under.text(&name).unwrap_or_default().lines().filter(|line| !line.is_empty()) {
            match line.split_once(char::is_whitespace) {
                Some((header, value)) => drop(pairs.insert(unquoted(header), Text(unquoted(value.trim())))),
                None => under.refuse(&name, "a name, a space and a value on every line"),
            }
        }
        pairs
    };
    let side = |side: &str| HeaderChanges {
        add: pairs(format!("{side}-header-control-add")),
        set: pairs(format!("{side}-header-control-update")),
        remove: entries(&under.text(&format!("{side}-header-control-remove")).unwrap_or_default())
            .map(str::to_owned)
            .collect(),
    };
    let headers = Headers { request: side("request"), response: side("response") };
    let is_empty = |side: &HeaderChanges| side.add.is_empty() && side.set.is_empty() && side.remove.is_empty();
    (!is_empty(&headers.request) || !is_empty(&headers.response)).then_some(headers)
}
