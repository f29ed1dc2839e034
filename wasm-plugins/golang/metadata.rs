//! Dynamic metadata. Go speaks `google.protobuf.Value`, and a module only of scalars and of lists of them.

use crate::envoy::{self, Buffer, DYNAMIC, Filter, fetch, fetch_bytes};
use crate::wire::{self, Field};

// The fields of a `Value`.
const NUMBER: u64 = 2;
const STRING: u64 = 3;
const BOOL: u64 = 4;
const LIST: u64 = 6;

/// Gives whether Envoy has taken the value.
pub fn set(filter: Filter, namespace: &[u8], key: &[u8], value: &[u8]) -> bool {
    let is_new = || !filter.metadata_keys(namespace).iter().any(|known| known == key);
    let [namespace, key] = [namespace, key].map(Buffer::of);
    let add = |(_, item)| {
        let Field::Bytes(item) = item else { return false };
        match wire::fields(item).next() {
            Some((NUMBER, Field::Double(number))) => {
                envoy::http_add_dynamic_metadata_list_number(filter, namespace, key, number)
            }
            Some((STRING, Field::Bytes(text))) => {
                envoy::http_add_dynamic_metadata_list_string(filter, namespace, key, Buffer::of(text))
            }
            Some((BOOL, Field::Varint(flag))) => {
                envoy::http_add_dynamic_metadata_list_bool(filter, namespace, key, flag != 0)
            }
            _ => false,
        }
    };
    match wire::fields(value).next() {
        Some((NUMBER, Field::Double(number))) => {
            envoy::http_set_dynamic_metadata_number(filter, namespace, key, number)
        }
        Some((STRING, Field::Bytes(text))) => {
            envoy::http_set_dynamic_metadata_string(filter, namespace, key, Buffer::of(text));
        }
        Some((BOOL, Field::Varint(flag))) => envoy::http_set_dynamic_metadata_bool(filter, namespace, key, flag != 0),
        // A module can only add to a list.
        Some((LIST, Field::Bytes(items))) if !items.is_empty() && is_new() => return wire::fields(items).all(add),
        _ => return false,
    }
    true
}

/// A namespace as a `google.protobuf.Struct`, or the first key whose value a module cannot read.
pub fn get(filter: Filter, namespace: &[u8]) -> Result<Vec<u8>, Vec<u8>> {
    let mut entries = Vec::new();
    for key in filter.metadata_keys(namespace) {
        let Some(value) = value(filter, Buffer::of(namespace), Buffer::of(&key)) else { return Err(key) };
        let entry = [wire::encode(1, Field::Bytes(&key)), wire::encode(2, Field::Bytes(&value))].concat();
        entries.extend(wire::encode(1, Field::Bytes(&entry)));
    }
    Ok(entries)
}

fn value(filter: Filter, namespace: Buffer, key: Buffer) -> Option<Vec<u8>> {
    let Some(count) = fetch(|count| envoy::http_get_metadata_list_size(filter, DYNAMIC, namespace, key, count)) else {
        return scalar(
            fetch(|number| envoy::http_get_metadata_number(filter, DYNAMIC, namespace, key, number)),
            fetch_bytes(|text| envoy::http_get_metadata_string(filter, DYNAMIC, namespace, key, text)),
            fetch(|flag| envoy::http_get_metadata_bool(filter, DYNAMIC, namespace, key, flag)),
        );
    };
    let mut items = Vec::new();
    for index in 0..count {
        let item = scalar(
            fetch(|number| envoy::http_get_metadata_list_number(filter, DYNAMIC, namespace, key, index, number)),
            fetch_bytes(|text| envoy::http_get_metadata_list_string(filter, DYNAMIC, namespace, key, index, text)),
            fetch(|flag| envoy::http_get_metadata_list_bool(filter, DYNAMIC, namespace, key, index, flag)),
        )?;
        items.extend(wire::encode(1, Field::Bytes(&item)));
    }
    Some(wire::encode(LIST, Field::Bytes(&items)))
}

/// The `Value` of whichever is there.
fn scalar(number: Option<f64>, text: Option<Vec<u8>>, flag: Option<bool>) -> Option<Vec<u8>> {
    let number = number.map(|number| wire::encode(NUMBER, Field::Double(number)));
    let text = text.map(|text| wire::encode(STRING, Field::Bytes(&text)));
    number.or(text).or(flag.map(|flag| wire::encode(BOOL, Field::Varint(flag.into()))))
}
