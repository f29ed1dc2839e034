//! Names and shapes that give a secret away, even in a place where text is otherwise shown.

use std::ops::Range;
use std::sync::LazyLock;

use heck::ToSnakeCase;
use regex::Regex;

use crate::harmless;

/// The last word of a field or a header whose value is secret.
const SECRET_WORDS: &str = "password passwords passwd pwd pass passphrase pin secret secrets token tokens credential \
    credentials apikey apikeys auth authorization cookie dsn signature";
/// Before `key`, these say that it is an ordinary one, to look something up by.
const PLAIN_KEYS: &str =
    "descriptor generic metadata object state hash cache public payload context table runtime factory";

/// Well-known kinds of key. Where a pattern has a group, only the group is secret.
static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = concat!(
        r"(?s:-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$))",
        r"|eyJ[0-9A-Za-z_-]{8,}\.[0-9A-Za-z_.-]+|(?-u:\b)(?:sk|pk|rk|gh[pousr]|glpat|xox[abps])[-_][0-9A-Za-z_-]{12,}",
        r"|AKIA[0-9A-Z]{16}",
        r"|(?:Bearer|Basic) +([0-9A-Za-z._~+/=-]{6,})",
    );
    Regex::new(shapes).expect("the pattern is valid")
});

pub(crate) fn is_credential_name(name: &str) -> bool {
    let is_among = |list: &str, word: &str| list.split_whitespace().any(|listed| listed == word);
    let snake = name.to_snake_case();
    let words: Vec<_> = snake.split('_').collect();
    match words[..] {
        // Policies are named by their users, and a bare `key` is the name of a header or of metadata.
        _ if name.contains(['[', '/']) => false,
        ["envoy", "filters", ..] | ["key" | "keys"] => false,
        [.., qualifier, "key" | "keys"] => !is_among(PLAIN_KEYS, qualifier),
        [.., last] => is_among(SECRET_WORDS, last),
        [] => false,
    }
}

/// The same for a header or a query's parameter, where a bare `key` does name a credential.
pub(crate) fn is_credential_parameter(name: &str) -> bool {
    is_credential_name(name) || ["key", "sig"].contains(&name)
}

/// Whether a request's header or parameter carries a credential. One that picks a route by a word does not, even if a
/// plugin's config has that word too.
pub fn is_credential(name: &str, value: &str) -> bool {
    is_credential_parameter(name) || looks_secret(value)
}

pub(crate) fn looks_secret(text: &str) -> bool {
    harmless::has_random_word(text) || has_shape(text)
}

fn has_shape(text: &str) -> bool {
    text.len() >= 12 && SHAPES.is_match(text)
}

/// Well-known kinds of key, and the credentials of a URL, in the order of their starts.
pub(crate) fn shaped_parts(text: &str, field: &str) -> Vec<Range<usize>> {
    let mut parts = of_url(text, field);
    if has_shape(text) {
        parts.extend(SHAPES.captures_iter(text).filter_map(|found| Some(found.get(1).or(found.get(0))?.range())));
        parts.sort_by_key(|part| part.start);
    }
    parts
}

/// What a URL has before its host, and the values in its query.
fn of_url(text: &str, field: &str) -> Vec<Range<usize>> {
    let is_path = text.starts_with('/');
    let start = match text.find("://") {
        Some(scheme_end) => scheme_end + "://".len(),
        None if field == "url" || is_path => 0,
        None => return Vec::new(),
    };
    let query = text[start..].find('?').map_or(text.len(), |mark| start + mark);
    let mut parts = Vec::new();
    if !is_path && let Some(login) = secret_login(&text[start..query]) {
        parts.push(start + login.start..start + login.end);
    }
    let mut at = query + 1;
    for pair in text.get(at..).unwrap_or_default().split('&') {
        let (name, value) = pair.split_once('=').unwrap_or(("", pair));
        // A bare path is a request's, and its query gives access to nothing.
        let is_harmless = is_path || harmless::is_trivial(value) || harmless::is_label(value);
        if is_credential(name, value) || !is_harmless {
            parts.push(at + pair.len() - value.len()..at + pair.len());
        }
        at += pair.len() + 1;
    }
    parts
}

/// The password in `USER:PASSWORD@HOST`, with the user if that looks secret or stands alone.
fn secret_login(address: &str) -> Option<Range<usize>> {
    // An image's digest also follows an `@`.
    let before_digest = address.split("@sha256:").next()?;
    let (login, _) = before_digest.rsplit_once('@')?;
    match login.split_once(':') {
        Some((user, _)) if !looks_secret(user) => Some(user.len() + 1..login.len()),
        _ => Some(0..login.len()),
    }
}
