//! Where Envoy is told to fetch a resource from.

use serde_json::{Value, json};

pub fn ads() -> Value {
    json!({"ads": {}, "initial_fetch_timeout": "0s", "resource_api_version": "V3"})
}
