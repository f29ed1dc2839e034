//! Hashing config without writing it out.

use std::hash::{DefaultHasher, Hash};

use chainproof_planner::config::Filter;
use serde_json::Value;

/// Hashes a field in a way of its own, and says whether it has.
pub(super) type Special<'a> = dyn Fn(&str, &Value, &mut DefaultHasher) -> bool + 'a;

pub(super) fn feed_except(value: &Value, special: &Special, hasher: &mut DefaultHasher) {
    match value {
        Value::Object(fields) => {
            (b'{', fields.len()).hash(hasher);
            for (key, field) in fields {
                key.hash(hasher);
                if !special(key, field, hasher) {
                    feed_except(field, special, hasher);
                }
            }
        }
        Value::Array(items) => {
            (b'[', items.len()).hash(hasher);
            for item in items {
                feed_except(item, special, hasher);
            }
        }
        scalar => scalar.hash(hasher),
    }
}

pub(super) fn feed(value: &Value, hasher: &mut DefaultHasher) {
    feed_except(value, &|_, _, _| false, hasher);
}

pub(super) fn feed_filters(filters: &[Filter], hasher: &mut DefaultHasher) {
    for filter in filters {
        feed(&filter.body, hasher);
        feed_filters(&filter.http, hasher);
    }
}
