//! The forms that names, hosts, durations and patterns must have.

use std::net::IpAddr;

use regex_syntax::ast::ErrorKind;

use crate::scalars::parse_address_block;

fn is_word(text: &str, is_edge: fn(&u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    let has_edges = bytes.first().is_some_and(is_edge) && bytes.last().is_some_and(is_edge);
    has_edges && bytes.iter().all(|byte| is_edge(byte) || inner.contains(byte))
}

fn is_lower_case_word(text: &str) -> bool {
    is_word(text, |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit(), b"-")
}

/// Kubernetes's DNS label.
pub fn is_lower_case_label(text: &str) -> bool {
    text.len() <= 63 && is_lower_case_word(text)
}

/// Kubernetes's DNS subdomain.
pub fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_lower_case_word)
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= 63 && is_word(text, u8::is_ascii_alphanumeric, b"-_."))
}

pub fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_subdomain) && !name.is_empty() && is_label_value(name)
}

/// Istio's DNS label, which may have capitals.
pub fn is_label(text: &str) -> bool {
    text.len() <= 63 && is_word(text, u8::is_ascii_alphanumeric, b"-")
}

pub fn is_domain(text: &str) -> bool {
    let is_numeric = text.rsplit('.').next().is_some_and(|last| last.parse::<u64>().is_ok());
    text.len() <= 255 && !is_numeric && text.strip_suffix('.').unwrap_or(text).split('.').all(is_label)
}

/// A domain whose first label may be `*`, or start with it.
pub fn is_wildcard_domain(text: &str) -> bool {
    let (first, rest) = text.split_once('.').map_or((text, None), |(first, rest)| (first, Some(rest)));
    let is_first_sound = first == "*" || is_label(&first.replacen('*', "a", usize::from(first.starts_with('*'))));
    text.len() <= 255 && is_first_sound && rest.is_none_or(|rest| rest.is_empty() || is_domain(rest))
}

pub fn is_address(text: &str) -> bool {
    text.parse::<IpAddr>().is_ok()
}

pub fn is_address_block(text: &str) -> bool {
    parse_address_block(text).is_some()
}

pub fn is_socket(text: &str) -> bool {
    text.strip_prefix("unix://")
        .is_some_and(|path| path.starts_with('@') || (path.starts_with('/') && !path.ends_with('/')))
}

pub fn is_protocol(text: &str) -> bool {
    let known = "http http2 http_proxy https grpc grpc-web tcp tls udp mongo mysql redis hbone doublehbone";
    known.split(' ').any(|name| text.eq_ignore_ascii_case(name))
}

pub fn is_header_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

/// Go's syntax, such as `1m30s`, in nanoseconds.
pub fn nanoseconds(text: &str) -> Option<i128> {
    chainproof_xds::proto::parse_duration(text)
}

/// False only for a pattern that RE2 surely refuses. Rust's syntax is stricter in a few places.
pub fn is_regex(text: &str) -> bool {
    let is_broken = |error: regex_syntax::ast::Error| match error.kind() {
        _ if text.contains(r"\Q") => false,
        ErrorKind::ClassUnclosed => !text[error.span().start.offset..].contains(']'),
        ErrorKind::RepetitionMissing => !text[error.span().start.offset..].starts_with('{'),
        ErrorKind::UnsupportedBackreference => {
            !text[error.span().end.offset..].starts_with(|c: char| c.is_ascii_digit())
        }
        ErrorKind::GroupUnclosed
        | ErrorKind::GroupUnopened
        | ErrorKind::ClassRangeInvalid
        | ErrorKind::EscapeUnexpectedEof
        | ErrorKind::UnsupportedLookAround => true,
        _ => false,
    };
    (1..=1024).contains(&text.len()) && !regex_syntax::ast::parse::Parser::new().parse(text).is_err_and(is_broken)
}

#[cfg(test)]
mod tests {
    use super::*;

    type Case = (fn(&str) -> bool, &'static [&'static str], &'static [&'static str]);

    #[test]
    fn each_form_takes_and_refuses_what_the_cluster_does() {
        let cases: [Case; 6] = [
            (is_subdomain, &["a", "a-1.b"], &["", "A", "a_b", "a..b", "-a"]),
            (is_label_key, &["app", "app.kubernetes.io/Name_1"], &["", "a/", "A/b", "a/b/c", "a b"]),
            (is_domain, &["Shop.example.com.", "a"], &["", "10.0.0.1", "*.a", "a_b.com", "a.com:80"]),
            (is_wildcard_domain, &["*", "*.a", "*-dev.a.com", "1"], &["a*.com", "a.*.com", "**.a", "http://a"]),
            (is_address_block, &["10.0.0.1", "10.0.0.1/8", "::/0"], &["10.0.0.0/33", "10.0.0/8", "10.0.0.0/08"]),
            (is_regex, &["^/a/[0-9]+$", r"\Qa(\E", "{a}", "[[]", r"\/"], &["", "*", "(a", "[a", "(?!a)", r"(a)\1"]),
        ];
        for (test, sound, broken) in cases {
            for text in sound {
                assert!(test(text), "{text}");
            }
            for text in broken {
                assert!(!test(text), "{text}");
            }
        }
    }
}
