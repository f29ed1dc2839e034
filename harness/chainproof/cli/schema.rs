//! `chainproof schema`.

use chainproof_observe::error::Result;
use clap::Args;
use serde_json::{Value, json};

use super::output::{emit, emit_json};

/// Prints the JSON Schema of scenario files
#[derive(Args)]
pub struct Schema {
    /// Print the JSON Patch that adds wasmPhase and wasmPriority to the EnvoyFilter CRD
    #[arg(long)]
    crd: bool,
    /// Print the JSON Schema of chainproof.yaml
    #[arg(long, conflicts_with = "crd")]
    settings: bool,
}

impl Schema {
    pub fn execute(self) -> Result<u8> {
        if self.crd {
            emit_json(&crd_patch())?;
        } else if self.settings {
            emit_json(&chainproof_repository::schema())?;
        } else {
            emit(&format!("{:#}\n", chainproof_scenario::schema()))?;
        }
        Ok(0)
    }
}

fn crd_patch() -> Value {
    let phase = json!({
        "type": "string",
        "enum": ["UNSPECIFIED_PHASE", "AUTHN", "AUTHZ", "STATS"],
        "description": "The plugin slot that this resource's HTTP filters join.",
    });
    let priority = json!({
        "type": "integer",
        "format": "int32",
        "description": "Their place in that slot. Higher runs first.",
    });
    let fields = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";
    json!([
        {"op": "add", "path": format!("{fields}/wasmPhase"), "value": phase},
        {"op": "add", "path": format!("{fields}/wasmPriority"), "value": priority},
    ])
}
