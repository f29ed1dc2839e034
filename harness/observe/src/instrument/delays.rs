//! Delays that a route injects on a path. One of an hour would hold up every other answer about the mesh.

use std::time::Duration;

use chainproof_xds::proto::{parse_duration, text};
use serde_json::Value;

pub const LONGEST: Duration = Duration::from_secs(10);

/// `fault` is a route's config for the fault filter.
pub fn is_too_long(fault: &Value) -> bool {
    parse_duration(text(&fault["delay"]["fixed_delay"])).is_some_and(|nanos| nanos > LONGEST.as_nanos() as i128)
}

pub(super) fn shorten(fault: &mut Value) {
    if is_too_long(fault) {
        fault["delay"]["fixed_delay"] = format!("{}s", LONGEST.as_secs()).into();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_long_delay_is_shortened() {
        for (planned, served) in [("7s", "7s"), ("10s", "10s"), ("10.500s", "10s"), ("3600s", "10s")] {
            let mut fault = json!({"delay": {"fixed_delay": planned}});
            shorten(&mut fault);
            assert_eq!(fault, json!({"delay": {"fixed_delay": served}}));
        }
    }
}
