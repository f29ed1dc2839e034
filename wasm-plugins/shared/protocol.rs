//! What the harness and its Rust tracers agree on. Uses `core` only, so that the native tracer can include it.
//!
//! A tracer's config is one `key=value` setting a line. Values are header names, header values and numbers, none of
//! which can hold a line break.

/// The request header that filters append their marks to, separated by spaces.
pub const REQUEST_TRACE: &str = "x-chainproof-request";
/// The same, on the response.
pub const RESPONSE_TRACE: &str = "x-chainproof-response";
/// The Wasm property that holds a connection's marks. Envoy stores it as filter state, with `wasm.` in front.
pub const NETWORK_TRACE: &str = "chainproof_network";
/// The property in which Wasm tracers mark a request, since Envoy picks the route again when Wasm writes a request
/// header. Each entry is `PLACE:MARK`, where the place is the number of marks that [`REQUEST_TRACE`] held by then.
pub const PLACED_MARKS: &str = "chainproof_marks";
/// For the same reason, each of these is a property, and the request header that the next filter copies it to.
pub const BODY_BYTES: (&str, &str) = ("chainproof_body_bytes", "x-chainproof-body-bytes");
pub const RESUMED: (&str, &str) = ("chainproof_resumed", "x-chainproof-resumed");
/// A body comes when the headers are gone, so it is marked in Envoy's log. A tracer that has the `setting` logs the
/// `line`, and then its mark.
pub const REQUEST_BODY: BodyMark = BodyMark { setting: "request-body", line: "chainproof-mark: request " };
pub const RESPONSE_BODY: BodyMark = BodyMark { setting: "response-body", line: "chainproof-mark: response " };
/// The cluster that a pausing tracer calls.
pub const SERVICES_CLUSTER: &str = "chainproof.services";

pub struct BodyMark {
    pub setting: &'static str,
    pub line: &'static str,
}

/// The values of every `key=` line.
pub fn values<'a>(config: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    config.lines().filter_map(move |line| line.strip_prefix(key)?.strip_prefix('='))
}

/// The value of the first `key=` line.
pub fn value<'a>(config: &'a str, key: &'a str) -> Option<&'a str> {
    values(config, key).next()
}

/// The request headers to set, from `set=name:value` lines.
pub fn headers_to_set(config: &str) -> impl Iterator<Item = (&str, &str)> {
    values(config, "set").filter_map(|header| header.split_once(':'))
}

/// The status to answer with, unless the request may pass.
pub fn early_status(config: &str, has_header: impl Fn(&str) -> bool) -> Option<u32> {
    let refused = value(config, "require").is_some_and(|header| !has_header(header));
    value(config, if refused { "else" } else { "answer" })?.parse().ok()
}

/// Whether some `within=<route>\t<host>\t<service>` line fits a request. Each part is empty for anything, or a text
/// behind `=` (the whole), `^` (the start) or `$` (the end). A service is `host` or `host:port`.
pub fn is_within_scope(config: &str, route: &str, authority: &str, cluster: &str) -> bool {
    let fits = |pattern: &str, text: &str| match pattern.split_at_checked(1) {
        Some(("^", start)) => text.starts_with(start),
        Some(("$", end)) => text.ends_with(end),
        Some((_, whole)) => text == whole,
        None => true,
    };
    let host = authority.rsplit_once(':').filter(|(_, port)| !port.contains(']')).map_or(authority, |(host, _)| host);
    let mut parts = cluster.split('|').skip(1).step_by(2);
    let (port, service) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let fits_service = |pattern: &str| {
        let without_port = pattern.strip_suffix(port).and_then(|rest| rest.strip_suffix(':'));
        fits(pattern, service) || without_port.is_some_and(|pattern| fits(pattern, service))
    };
    values(config, "within").any(|line| {
        let mut patterns = line.split('\t');
        let mut next = || patterns.next().unwrap_or_default();
        fits(next(), route) && fits(next(), host) && fits_service(next())
    })
}
