//! Whether a file that cannot be read, or an object that is encrypted, may be of any concern to the mesh.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::Kind;

static KIND: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)(?:^[\s-]*|[{,]\s*)["']?kind["']?\s*[:：]\s*["']?(\w*)"#).expect("it is a regular expression")
});
static MESH_API: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"apiVersion\W+[a-z.]*(istio\.io|higress\.io|networking\.(x-)?k8s\.io)/|meshConfig")
        .expect("it is a regular expression")
});

/// Whether the text may hold a mesh resource, a workload or the mesh's settings. It need not be YAML.
pub fn may_bear_on_mesh(text: &str) -> bool {
    // UTF-16 that was read as UTF-8 has these between its letters.
    let text = text.replace('\0', "");
    let is_of_concern = |name: &str| match name {
        // A template or a slip hides which kind it is.
        "" | "List" => true,
        "Secret" => false,
        "ConfigMap" => text.contains("istio") || text.contains("higress"),
        _ => Kind::ALL.iter().any(|kind| kind.name() == name),
    };
    MESH_API.is_match(&text) || KIND.captures_iter(&text).any(|found| is_of_concern(&found[1]))
}

/// Whether SOPS has encrypted more of an object than the `data` of a Secret or a ConfigMap.
pub fn is_encrypted(object: &Value) -> bool {
    let is_hidden = |field: &&str| object.get(field).is_some_and(|value| value.to_string().contains("ENC["));
    object["sops"].get("mac").is_some() && ["kind", "metadata", "spec"].iter().any(is_hidden)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_may_be_a_mesh_resource_or_a_workload_is_of_concern() {
        for (text, is_of_concern) in [
            ("steps:\n  - run: {{ matrix.os }} [", false),
            ("apiVersion: v1\nkind: Secret\ndata: {{ .data }}", false),
            ("apiVersion: v1\nkind: ConfigMap\ndata: {{ .data }}", false),
            ("kind: ConfigMap\nmetadata: {name: istio}\ndata: {{ .data }}", true),
            ("kind: Deployment\nspec: [", true),
            ("{\"kind\": \"Service\", ", true),
            ("kind: {{ .Values.kind }}", true),
            ("apiVersion: networking.istio.io/v1\nspec: [", true),
        ] {
            assert_eq!(super::may_bear_on_mesh(text), is_of_concern, "{text}");
        }
    }
}
