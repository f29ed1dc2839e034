//! JSON text to documents: one value, or several in a row as `jq` prints them.

use std::sync::Arc;

use serde_json::Value;

use crate::document::Document;
use crate::limits;
use crate::lines::Lines;
use crate::location::SourceFile;

/// `None` if the text is anything but JSON within the limits. The YAML parser then has its say, as in kubectl.
pub(crate) fn parse(file: &Arc<SourceFile>) -> Option<Vec<Document>> {
    if !file.text.trim_start().starts_with(['{', '[']) {
        return None;
    }
    limits::check_count(file, b",[{", limits::NODES).ok()?;
    let mut scanner = Scanner { rest: file.text.as_bytes(), line: 1 };
    let read = |value: serde_json::Result<Value>| {
        let value = value.ok()?;
        let lines = scanner.lines_of(&value, 0)?;
        Some(Document::new(value, lines, file))
    };
    serde_json::Deserializer::from_str(&file.text).into_iter().map(read).collect()
}

/// Follows text that is known to be JSON, to find the lines of its values.
struct Scanner<'a> {
    rest: &'a [u8],
    line: u32,
}

impl Scanner<'_> {
    /// Moves to the next token that is no separator.
    fn peek(&mut self) -> Option<u8> {
        while let [byte @ (b' ' | b'\t' | b'\r' | b'\n' | b',' | b':'), rest @ ..] = self.rest {
            if *byte == b'\n' {
                self.line += 1;
            }
            self.rest = rest;
        }
        self.rest.first().copied()
    }

    fn skip_token(&mut self) -> Option<()> {
        let length = match self.peek()? {
            b'{' | b'}' | b'[' | b']' => 1,
            b'"' => {
                let mut end = 1;
                while *self.rest.get(end)? != b'"' {
                    end += if self.rest[end] == b'\\' { 2 } else { 1 };
                }
                end + 1
            }
            _ => self.rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count(),
        };
        self.rest = &self.rest[length..];
        Some(())
    }

    /// `None` if it is nested too deeply, or if the text has more entries than the value, as with a repeated key.
    fn lines_of(&mut self, value: &Value, depth: usize) -> Option<Lines> {
        if depth > limits::NESTING {
            return None;
        }
        let opening = self.peek()?;
        let line = self.line;
        self.skip_token()?;
        let mut children = Vec::new();
        let closing = match (value, opening) {
            (Value::Array(items), b'[') => {
                children.reserve_exact(items.len());
                for item in items {
                    children.push(self.lines_of(item, depth + 1)?);
                }
                b']'
            }
            (Value::Object(map), b'{') => {
                children.reserve_exact(map.len());
                for entry in map.values() {
                    self.peek()?;
                    let key_line = self.line;
                    self.skip_token()?;
                    children.push(Lines { line: key_line, ..self.lines_of(entry, depth + 1)? });
                }
                b'}'
            }
            (Value::Array(_) | Value::Object(_), _) | (_, b'[' | b'{' | b']' | b'}') => return None,
            _ => return Some(Lines::new(line, children)),
        };
        if self.peek()? != closing {
            return None;
        }
        self.skip_token()?;
        Some(Lines::new(line, children))
    }
}
