//! MERGE on objects other than filters (P28, P30, P32).

use chainproof_xds::proto::{self, Lost};
use serde_json::Value;

use super::Outcomes;
use crate::select::Numbered;

/// A MERGE of different types, which ends the patching of its batch of listeners (P31).
pub struct Abort<'a>(pub &'a Numbered);

/// Merges as protobuf does, so that lists append (P28), unless the operation replaces them (P32).
pub fn merge_into(object: &mut Value, patch: &Numbered, outcomes: &mut Outcomes) {
    if patch.replaces_lists() {
        clear_lists(object, &patch.value);
    }
    outcomes.lose(patch, proto::merge(patch.apply_to.message(), object, &patch.value));
}

/// Removes each list that `value` has too. A packed message is never looked into.
fn clear_lists(object: &mut Value, value: &Value) {
    let Some(fields) = value.as_object() else { return };
    if fields.contains_key("@type") {
        return;
    }
    for (field, inner) in fields {
        let Some(held) = object.get_mut(field) else { continue };
        if inner.is_array() {
            proto::take(object, field);
        } else {
            clear_lists(held, inner);
        }
    }
}

/// Merges two packed configs. If their types differ, that is noted as the patch's outcome.
pub fn merge_packed<'p>(
    held: &mut Value,
    config: &Value,
    patch: &'p Numbered,
    outcomes: &mut Outcomes,
) -> Result<Vec<Lost>, Abort<'p>> {
    proto::merge_any(held, config).map_err(|mismatch| {
        outcomes.of(patch).aborts = Some(mismatch);
        Abort(patch)
    })
}

/// Merges the two socket configs, and nothing else of the value (P30).
pub fn merge_socket<'p>(socket: &mut Value, patch: &'p Numbered, outcomes: &mut Outcomes) -> Result<(), Abort<'p>> {
    let mut lost = ignored_beside_socket(patch);
    if let Some(held) = socket.get_mut("typed_config")
        && let Some(config) = patch.value["transport_socket"].get("typed_config")
    {
        lost.extend(merge_packed(held, config, patch, outcomes)?);
    }
    outcomes.lose(patch, lost);
    Ok(())
}

pub fn ignored_beside_socket(patch: &Numbered) -> Vec<Lost> {
    let fields = patch.value.as_object().into_iter().flatten().filter(|(field, _)| *field != "transport_socket");
    fields.map(|(field, _)| Lost { field: field.clone(), kept: Value::Null }).collect()
}
