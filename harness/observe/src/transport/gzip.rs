//! Compressed bodies.

use std::io::{self, Read, Write};

use bytes::Bytes;
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

use super::body::KEPT_BYTES;

/// Makes the parts one gzip stream, in which each can be read as soon as it has come.
pub fn compress<'a>(parts: impl IntoIterator<Item = &'a mut Bytes>) -> io::Result<()> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    let mut parts = parts.into_iter().peekable();
    while let Some(part) = parts.next() {
        encoder.write_all(part)?;
        if parts.peek().is_some() {
            encoder.flush()?
        } else {
            encoder.try_finish()?
        }
        *part = std::mem::take(encoder.get_mut()).into();
    }
    Ok(())
}

/// No more than is kept of any body.
pub(super) fn decompress(compressed: &[u8]) -> io::Result<Bytes> {
    let mut plain = Vec::new();
    MultiGzDecoder::new(compressed).take(KEPT_BYTES as u64).read_to_end(&mut plain)?;
    Ok(plain.into())
}

#[cfg(test)]
mod tests {
    use flate2::write::GzDecoder;

    use super::*;

    #[test]
    fn each_part_can_be_read_before_the_next() {
        let mut parts = [Bytes::from("one "), Bytes::from("two")];
        compress(&mut parts).unwrap();
        let mut decoder = GzDecoder::new(Vec::new());
        decoder.write_all(&parts[0]).unwrap();
        decoder.flush().unwrap();
        assert_eq!(decoder.get_ref(), b"one ");
        assert_eq!(decompress(&parts.concat()).unwrap(), "one two");
    }

    #[test]
    fn a_body_grows_no_further_than_what_is_kept() {
        let mut body = Bytes::from(vec![0; KEPT_BYTES + 1]);
        compress([&mut body]).unwrap();
        assert_eq!(decompress(&body).unwrap().len(), KEPT_BYTES);
    }
}
