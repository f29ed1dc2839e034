//! Values as words with spaces between, which fit in a header. A module is built without crates, and so without serde.

use std::fmt::Write;
use std::str::Split;

pub trait Words: Sized {
    /// Adds each word with a space in front.
    fn write(&self, text: &mut String);
    fn read(words: &mut Split<char>) -> Option<Self>;

    fn to_text(&self) -> String {
        let mut text = String::new();
        self.write(&mut text);
        text.trim_start().to_owned()
    }

    fn from_text(text: &str) -> Option<Self> {
        Self::read(&mut text.split(' '))
    }
}

impl Words for u32 {
    fn write(&self, text: &mut String) {
        let _ = write!(text, " {self}");
    }

    fn read(words: &mut Split<char>) -> Option<Self> {
        words.next()?.parse().ok()
    }
}

impl Words for bool {
    fn write(&self, text: &mut String) {
        u32::from(*self).write(text);
    }

    fn read(words: &mut Split<char>) -> Option<Self> {
        Some(u32::read(words)? != 0)
    }
}

/// In hexadecimal, behind an `x` so that no word is empty.
impl Words for String {
    fn write(&self, text: &mut String) {
        text.push_str(" x");
        for byte in self.bytes() {
            let _ = write!(text, "{byte:02x}");
        }
    }

    fn read(words: &mut Split<char>) -> Option<Self> {
        let digits = words.next()?.strip_prefix('x')?;
        let byte = |start| u8::from_str_radix(digits.get(start..start + 2)?, 16).ok();
        Self::from_utf8((0..digits.len()).step_by(2).map(byte).collect::<Option<_>>()?).ok()
    }
}

impl<T: Words> Words for Option<T> {
    fn write(&self, text: &mut String) {
        self.is_some().write(text);
        if let Some(value) = self {
            value.write(text);
        }
    }

    fn read(words: &mut Split<char>) -> Option<Self> {
        if bool::read(words)? { T::read(words).map(Some) } else { Some(None) }
    }
}

impl<T: Words> Words for Vec<T> {
    fn write(&self, text: &mut String) {
        (self.len() as u32).write(text);
        self.iter().for_each(|item| item.write(text));
    }

    fn read(words: &mut Split<char>) -> Option<Self> {
        (0..u32::read(words)?).map(|_| T::read(words)).collect()
    }
}

/// Declares structs whose words are those of their fields, and enums without fields whose word is a number.
macro_rules! in_words {
    () => {};
    ($(#[$note:meta])* struct $name:ident { $($(#[$field_note:meta])* $field:ident: $type:ty,)* } $($rest:tt)*) => {
        $(#[$note])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name { $($(#[$field_note])* pub $field: $type,)* }

        impl Words for $name {
            fn write(&self, text: &mut String) {
                $(self.$field.write(text);)*
            }

            fn read(words: &mut std::str::Split<char>) -> Option<Self> {
                Some(Self { $($field: Words::read(words)?,)* })
            }
        }

        in_words!($($rest)*);
    };
    ($(#[$note:meta])* enum $name:ident { $($(#[$variant_note:meta])* $variant:ident,)* } $($rest:tt)*) => {
        $(#[$note])*
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        pub enum $name { $($(#[$variant_note])* $variant,)* }

        impl Words for $name {
            fn write(&self, text: &mut String) {
                (*self as u32).write(text);
            }

            fn read(words: &mut std::str::Split<char>) -> Option<Self> {
                [$(Self::$variant,)*].get(u32::read(words)? as usize).copied()
            }
        }

        in_words!($($rest)*);
    };
}
pub(super) use in_words;
