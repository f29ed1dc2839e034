//! As much of Redis's protocol, RESP2, as it takes to send a command and to find the end of its reply.

use std::io;

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

pub fn command<W: AsRef<[u8]>>(words: &[W]) -> Vec<u8> {
    let mut bytes = format!("*{}\r\n", words.len()).into_bytes();
    for word in words.iter().map(AsRef::as_ref) {
        bytes.extend([format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].concat());
    }
    bytes
}

/// One whole reply, as it came.
pub async fn read_reply(stream: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut reply = Vec::new();
    let mut values_left = 1;
    while values_left > 0 {
        values_left -= 1;
        let start = reply.len();
        stream.read_until(b'\n', &mut reply).await?;
        let Some([kind, text @ ..]) = reply[start..].strip_suffix(b"\r\n") else {
            return Err(io::ErrorKind::UnexpectedEof.into());
        };
        // A null has the length -1.
        let length = str::from_utf8(text).ok().and_then(|text| text.parse::<u32>().ok()).map(u64::from);
        match (kind, length) {
            (b'*', Some(length)) => values_left += length,
            (b'$', Some(length)) => {
                if (&mut *stream).take(length + 2).read_to_end(&mut reply).await? as u64 != length + 2 {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
            }
            (b'+' | b'-' | b':' | b'$' | b'*', _) => {}
            _ => return Err(io::ErrorKind::InvalidData.into()),
        }
    }
    Ok(reply)
}

/// The string in a reply, if it is one and not null. An error gives its message.
pub fn string_in(reply: &[u8]) -> Result<Option<String>, String> {
    let text = String::from_utf8_lossy(reply.strip_suffix(b"\r\n").unwrap_or(reply));
    if let Some(message) = text.strip_prefix('-') {
        return Err(message.to_owned());
    }
    Ok(text.strip_prefix('$').and_then(|rest| rest.split_once("\r\n")).map(|(_, string)| string.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_reply_ends_where_its_last_value_does() {
        let nested = "*3\r\n:1\r\n*2\r\n$0\r\n\r\n$-1\r\n+OK\r\n";
        for reply in ["+OK\r\n", "-ERR no\r\n", ":-2\r\n", "$4\r\na\r\nb\r\n", "*0\r\n", "*-1\r\n", nested] {
            let stream = format!("{reply}+NEXT\r\n");
            assert_eq!(read_reply(&mut stream.as_bytes()).await.unwrap(), reply.as_bytes());
        }
        for broken in ["", "+OK", "$4\r\nab", "*2\r\n:1\r\n", "%1\r\n"] {
            assert!(read_reply(&mut broken.as_bytes()).await.is_err(), "{broken}");
        }
    }
}
