//! Text as its words alone, which are the same however the text was quoted or escaped.

use std::ops::Range;

pub(crate) struct Words {
    /// Each word with a space behind it, or a line break where a line or a style ends before the next.
    pub joined: String,
    pub list: Vec<Word>,
}

pub(crate) struct Word {
    /// Where it starts in [`Words::joined`].
    pub in_joined: usize,
    pub in_text: Range<usize>,
}

impl Words {
    pub fn of(text: &str) -> Self {
        let mut words = Self { joined: String::with_capacity(text.len() + 1), list: Vec::new() };
        let mut at = 0;
        while let Some(first) = text[at..].chars().next() {
            let rest = &text[at..];
            if first.is_alphanumeric() {
                let length = rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len());
                words.list.push(Word { in_joined: words.joined.len(), in_text: at..at + length });
                words.joined.push_str(&rest[..length]);
                words.joined.push(' ');
                at += length;
                continue;
            }
            if matches!(first, '\n' | '\x1b') {
                words.joined.push('\n');
            }
            at += escape_length(rest.as_bytes()).unwrap_or(first.len_utf8());
        }
        words
    }

    /// At most `count` words from the index `first` on, as they stand in `joined`.
    pub fn joined_from(&self, first: usize, count: usize) -> &str {
        let end = self.list.get(first + count).map_or(self.joined.len(), |word| word.in_joined);
        &self.joined[self.list[first].in_joined..end]
    }
}

/// The length of the escape that `text` starts with, as JSON, C, Rust, a URL, HTML or a terminal has it.
fn escape_length(text: &[u8]) -> Option<usize> {
    let run = |from: usize, most: usize, admits: fn(&u8) -> bool| {
        text.iter().skip(from).take(most).take_while(|byte| admits(byte)).count()
    };
    match text[0] {
        b'\\' => {
            // Text that was escaped twice has more of them.
            let slashes = run(0, usize::MAX, |byte| *byte == b'\\');
            let code = match &text[slashes..] {
                [b'n' | b'r' | b't', ..] => 1,
                [b'x', ..] => 1 + run(slashes + 1, 2, u8::is_ascii_hexdigit),
                [b'u', b'{', ..] => 2 + run(slashes + 2, 6, u8::is_ascii_hexdigit),
                [b'u', ..] => 1 + run(slashes + 1, 4, u8::is_ascii_hexdigit),
                _ => run(slashes, 3, u8::is_ascii_digit),
            };
            Some(slashes + code)
        }
        b'%' => {
            let sign = if text.starts_with(b"%25") { 3 } else { 1 };
            Some(if run(sign, 2, u8::is_ascii_hexdigit) == 2 { sign + 2 } else { sign })
        }
        b'&' => {
            let name = run(1, 6, |byte| byte.is_ascii_alphanumeric() || *byte == b'#');
            let is_entity = matches!(&text[1..1 + name], b"amp" | b"lt" | b"gt" | b"quot" | b"apos" | [b'#', ..]);
            (is_entity && text.get(1 + name) == Some(&b';')).then_some(name + 2)
        }
        b'\x1b' if text.get(1) == Some(&b'[') => {
            let codes = run(2, 32, |byte| byte.is_ascii_digit() || *byte == b';');
            (text.get(2 + codes) == Some(&b'm')).then_some(codes + 3)
        }
        _ => None,
    }
}
