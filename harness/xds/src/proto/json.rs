//! Reading and building messages as JSON.

use serde_json::Value;

/// As `message[key]`. Most messages have so few fields that comparing their names is quicker than hashing one.
pub fn field<'a>(message: &'a Value, key: &str) -> &'a Value {
    match message {
        Value::Object(fields) if fields.len() <= 8 => {
            fields.iter().find(|(name, _)| *name == key).map_or(&Value::Null, |(_, value)| value)
        }
        other => &other[key],
    }
}

/// As `json!`, which would copy the values.
pub fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    fields.into_iter().collect()
}

/// Leaves out the fields that are null, empty or false, as the normal form does.
pub fn compact(mut message: Value) -> Value {
    if let Value::Object(fields) = &mut message {
        fields.retain(|_, value| {
            !(value.is_null() || *value == "" || *value == false || value.as_array().is_some_and(Vec::is_empty))
        });
    }
    message
}

pub fn port(value: &Value) -> Option<u16> {
    value.as_u64()?.try_into().ok()
}

/// Calls `visit` on every map in a message, outermost first.
pub fn walk_mut(value: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    if value.is_object() {
        visit(value);
    }
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|field| walk_mut(field, visit)),
        Value::Array(items) => items.iter_mut().for_each(|item| walk_mut(item, visit)),
        _ => {}
    }
}

/// The first answer that `test` gives for a map in a message.
pub fn find_within<'a, T>(value: &'a Value, test: &impl Fn(&'a Value) -> Option<T>) -> Option<T> {
    match value {
        Value::Object(fields) => test(value).or_else(|| fields.values().find_map(|field| find_within(field, test))),
        Value::Array(items) => items.iter().find_map(|item| find_within(item, test)),
        _ => None,
    }
}

/// Visits every string in a message.
pub fn texts_within<'a>(value: &'a Value, visit: &mut impl FnMut(&'a str)) {
    match value {
        Value::Object(fields) => fields.values().for_each(|field| texts_within(field, visit)),
        Value::Array(items) => items.iter().for_each(|item| texts_within(item, visit)),
        Value::String(text) => visit(text),
        _ => {}
    }
}

/// The items of a list field, which may be absent.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The items of the list field `key`, without creating it.
pub fn items_mut<'a>(message: &'a mut Value, key: &str) -> &'a mut [Value] {
    message.get_mut(key).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Removes a field, keeping the order of the others.
pub fn take(message: &mut Value, key: &str) -> Option<Value> {
    message.as_object_mut()?.shift_remove(key)
}

pub fn take_list(message: &mut Value, key: &str) -> Vec<Value> {
    match take(message, key) {
        Some(Value::Array(items)) => items,
        _ => Vec::new(),
    }
}

/// An empty list is left out, as in the normal form.
pub(crate) fn set_list<T>(
    message: &mut Value,
    key: &str,
    list: impl IntoIterator<Item = T>,
    to_json: impl Fn(T) -> Value,
) {
    let list: Vec<_> = list.into_iter().map(to_json).collect();
    if !list.is_empty() {
        message[key] = list.into();
    }
}

/// Whether it holds what Envoy's dump has in place of a sensitive string, or of such bytes.
pub fn is_redacted(value: &Value) -> bool {
    match value {
        Value::String(text) => ["[redacted]", "W3JlZGFjdGVkXQ=="].contains(&text.as_str()),
        Value::Array(items) => items.iter().any(is_redacted),
        Value::Object(fields) => fields.values().any(is_redacted),
        _ => false,
    }
}
