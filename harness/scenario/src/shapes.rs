//! Keys whose value may have one of several shapes, such as a text or a list.

/// Has an enum read by the shape of the value, each of `text`, `count`, `list` and `map` as one variant. An untagged
/// enum would lose the key at fault, and with it the line.
macro_rules! by_shape {
    ($name:ident, $expecting:literal, {$($shape:ident => $variant:ident),+}) => {
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                struct Shapes;

                impl<'de> serde::de::Visitor<'de> for Shapes {
                    type Value = $name;

                    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                        f.write_str($expecting)
                    }

                    $(by_shape!(@$shape $name::$variant);)+
                }

                input.deserialize_any(Shapes)
            }
        }
    };
    (@text $variant:path) => {
        by_shape!(@scalars $variant, visit_str(&str), visit_bool(bool), visit_u64(u64), visit_i64(i64), visit_f64(f64));
    };
    (@count $variant:path) => {
        by_shape!(@scalars $variant, visit_u64(u64));
    };
    (@scalars $variant:path, $($visit:ident($scalar:ty)),+) => {$(
        fn $visit<E: serde::de::Error>(self, scalar: $scalar) -> Result<Self::Value, E> {
            serde::Deserialize::deserialize(serde::de::IntoDeserializer::into_deserializer(scalar)).map($variant)
        }
    )+};
    (@list $variant:path) => {
        fn visit_seq<A: serde::de::SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
            serde::Deserialize::deserialize(serde::de::value::SeqAccessDeserializer::new(list)).map($variant)
        }
    };
    (@map $variant:path) => {
        fn visit_map<A: serde::de::MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
            serde::Deserialize::deserialize(serde::de::value::MapAccessDeserializer::new(map)).map($variant)
        }
    };
}

pub(crate) use by_shape;
