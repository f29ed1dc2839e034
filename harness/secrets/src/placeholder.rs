//! What stands in the place of a secret.

pub const REDACTED: &str = "[redacted]";

/// Tells one secret from another. It is also valid as base64, as a header's value and as a name in Lua.
pub(crate) fn numbered(number: usize) -> String {
    format!("redacted{number:04}")
}

pub(crate) fn is_placeholder(text: &str) -> bool {
    text == REDACTED || text.strip_prefix("redacted").is_some_and(|number| number.parse::<u32>().is_ok())
}
