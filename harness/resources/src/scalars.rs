//! Values that are written as text, read as the control plane's Go libraries read them.

use std::net::IpAddr;

/// `10.0.0.0/8`, or one address, as an address and the length of its prefix.
pub fn parse_address_block(text: &str) -> Option<(IpAddr, u8)> {
    let (address, length) = text.split_once('/').map_or((text, None), |(address, length)| (address, Some(length)));
    let address: IpAddr = address.parse().ok()?;
    let whole = if address.is_ipv4() { 32 } else { 128 };
    let parse =
        |digits: &str| digits.parse().ok().filter(|length: &u8| length.to_string() == digits && *length <= whole);
    Some((address, length.map_or(Some(whole), parse)?))
}

/// A boolean as Go's `strconv.ParseBool` reads it.
pub fn parse_boolean(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

/// Escapes what Go's `QuoteMeta` does, which is less than the regex crate would.
pub fn quote_regex(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len());
    for character in text.chars() {
        if r"\.+*?()|[]{}^$".contains(character) {
            quoted.push('\\');
        }
        quoted.push(character);
    }
    quoted
}
