//! A resource's `priority`, as an edit to its file would see it.

use chainproof_resources::Meta;

/// 0 if there is none.
pub(crate) fn written_priority(resource: &Meta) -> i64 {
    resource.manifest.spec()["priority"].as_i64().unwrap_or(0)
}
