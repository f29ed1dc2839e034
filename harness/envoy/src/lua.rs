//! Has Envoy run a script of the harness's own. Its LuaJIT can call the C library, and every Envoy has it.

use chainproof_xds::names::{HCM_TYPE, LUA_TYPE, ROUTER_TYPE};
use chainproof_xds::proto::any;
use itertools::join;
use serde_json::{Value, json};

use crate::sockets::pipe_address;

/// A listener that is there for its script alone, which Envoy runs as it loads the listener.
pub(super) fn listener_that_runs(name: &str, script: &str) -> Value {
    let filters = json!([
        {"name": name, "typed_config": any(LUA_TYPE, json!({"default_source_code": {"inline_string": script}}))},
        {"name": "router", "typed_config": any(ROUTER_TYPE, json!({}))},
    ]);
    let manager = any(HCM_TYPE, json!({"stat_prefix": name, "route_config": {}, "http_filters": filters}));
    json!({
        "name": name,
        "address": pipe_address(&format!("{name}.sock")),
        "enable_reuse_port": false,
        "filter_chains": [{"filters": [{"name": name, "typed_config": manager}]}],
    })
}

pub(super) fn string(bytes: impl AsRef<[u8]>) -> String {
    let escape = |&byte: &u8| match byte {
        b' '..=b'~' if !b"'\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03}"),
    };
    format!("'{}'", join(bytes.as_ref().iter().map(escape), ""))
}

pub(super) fn list(items: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    format!("{{{}}}", join(items.into_iter().map(string), ", "))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_argument_stays_text_in_a_script() {
        assert_eq!(super::string("/tmp/it's \\ é\n1"), r"'/tmp/it\039s \092 \195\169\0101'");
    }
}
