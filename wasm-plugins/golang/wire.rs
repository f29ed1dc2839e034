//! As much of protobuf's wire format as the settings and `google.protobuf.Value` need.

pub enum Field<'a> {
    Varint(u64),
    Double(f64),
    Bytes(&'a [u8]),
}

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const DELIMITED: u64 = 2;

/// The fields of a message with their numbers, up to the first that is malformed.
pub fn fields(mut message: &[u8]) -> impl Iterator<Item = (u64, Field<'_>)> {
    std::iter::from_fn(move || {
        let tag = take_varint(&mut message)?;
        let field = match tag & 7 {
            VARINT => Field::Varint(take_varint(&mut message)?),
            FIXED_64 => Field::Double(f64::from_le_bytes(message.split_off(..8)?.try_into().ok()?)),
            DELIMITED => {
                let length = usize::try_from(take_varint(&mut message)?).ok()?;
                Field::Bytes(message.split_off(..length)?)
            }
            _ => return None,
        };
        Some((tag >> 3, field))
    })
}

fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Some(value);
        }
    }
    None
}

pub fn encode(number: u64, field: Field) -> Vec<u8> {
    let tag = |kind| varint(number << 3 | kind);
    match field {
        Field::Varint(value) => [tag(VARINT), varint(value)].concat(),
        Field::Double(value) => [&tag(FIXED_64), &value.to_le_bytes()[..]].concat(),
        Field::Bytes(bytes) => [&tag(DELIMITED), &varint(bytes.len() as u64), bytes].concat(),
    }
}

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}
