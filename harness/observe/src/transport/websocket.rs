//! As much of WebSocket (RFC 6455) as it takes to upgrade a connection and to have one message echoed.

use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::HeaderMap;
use hyper::header::{
    CONNECTION, HeaderName, HeaderValue, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE,
};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

/// The client's, in Base64. The upstream upgrades for no other, so a request that only has such headers gets a reply.
const KEY: &str = "Y2hhaW5wcm9vZiBwcm9iZQ==";
const KEY_SUFFIX: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
const WHOLE_TEXT: u8 = 0x81;
const IS_MASKED: u8 = 0x80;
const MASK: [u8; 4] = *b"mask";
/// In place of a length, they say that it follows in 16 or in 64 bits.
const LENGTH_16: u8 = 126;
const LENGTH_64: u8 = 127;

fn upgrading(own: impl IntoIterator<Item = (HeaderName, HeaderValue)>) -> HeaderMap {
    let common = [(CONNECTION, HeaderValue::from_static("upgrade")), (UPGRADE, HeaderValue::from_static("websocket"))];
    common.into_iter().chain(own).collect()
}

pub(crate) fn request_headers() -> HeaderMap {
    upgrading([(SEC_WEBSOCKET_KEY, HeaderValue::from_static(KEY)), (SEC_WEBSOCKET_VERSION, 13.into())])
}

pub(crate) fn response_headers() -> HeaderMap {
    upgrading(HeaderValue::try_from(acceptance(KEY)).ok().map(|value| (SEC_WEBSOCKET_ACCEPT, value)))
}

fn acceptance(key: &str) -> String {
    STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, format!("{key}{KEY_SUFFIX}").as_bytes()))
}

/// Whether they hold all that a server looks for, which a proxy on the way may have removed.
pub(crate) fn is_asked_for(headers: &HeaderMap) -> bool {
    has_all(headers, &request_headers())
}

pub(crate) fn is_accepted(headers: &HeaderMap) -> bool {
    has_all(headers, &response_headers())
}

fn has_all(headers: &HeaderMap, wanted: &HeaderMap) -> bool {
    let is_alike = |a: &HeaderValue, b: &HeaderValue| a.as_bytes().eq_ignore_ascii_case(b.as_bytes());
    wanted.iter().all(|(name, value)| headers.get_all(name).iter().any(|given| is_alike(given, value)))
}

/// The client's part. Gives the message that comes back.
pub(crate) async fn ask(upgrade: OnUpgrade, message: &[u8]) -> io::Result<Vec<u8>> {
    let mut stream = TokioIo::new(upgrade.await.map_err(io::Error::other)?);
    stream.write_all(&frame(message, Some(MASK))).await?;
    stream.flush().await?;
    read_message(&mut stream).await
}

/// The server's part. It ends when the client has gone.
pub(crate) async fn echo(upgrade: OnUpgrade) -> io::Result<()> {
    let mut stream = TokioIo::new(upgrade.await.map_err(io::Error::other)?);
    loop {
        let message = read_message(&mut stream).await?;
        stream.write_all(&frame(&message, None)).await?;
        stream.flush().await?;
    }
}

fn masked(bytes: &[u8], mask: [u8; 4]) -> impl Iterator<Item = u8> {
    bytes.iter().zip(mask.into_iter().cycle()).map(|(byte, mask)| byte ^ mask)
}

fn frame(message: &[u8], mask: Option<[u8; 4]>) -> Vec<u8> {
    let flag = if mask.is_some() { IS_MASKED } else { 0 };
    let mut frame = match u16::try_from(message.len()) {
        Ok(short) if short < LENGTH_16.into() => vec![WHOLE_TEXT, flag | short as u8],
        Ok(medium) => [&[WHOLE_TEXT, flag | LENGTH_16][..], &medium.to_be_bytes()].concat(),
        Err(_) => [&[WHOLE_TEXT, flag | LENGTH_64][..], &(message.len() as u64).to_be_bytes()].concat(),
    };
    frame.extend(mask.into_iter().flatten());
    frame.extend(masked(message, mask.unwrap_or_default()));
    frame
}

async fn read_message(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let [_, flagged_length] = stream.read_u16().await?.to_be_bytes();
    let length: u64 = match flagged_length & !IS_MASKED {
        LENGTH_16 => stream.read_u16().await?.into(),
        LENGTH_64 => stream.read_u64().await?,
        short => short.into(),
    };
    let mask = if flagged_length & IS_MASKED == 0 { 0 } else { stream.read_u32().await? };
    let mut payload = Vec::new();
    stream.take(length).read_to_end(&mut payload).await?;
    Ok(masked(&payload, mask.to_be_bytes()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_examples_of_the_rfc() {
        assert_eq!(acceptance("dGhlIHNhbXBsZSBub25jZQ=="), "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=");
        assert_eq!(frame(b"Hello", None), b"\x81\x05Hello");
        assert_eq!(frame(b"Hello", Some([0x37, 0xfa, 0x21, 0x3d])), b"\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58");
    }

    #[tokio::test]
    async fn a_message_of_any_length_is_read_back() {
        for length in [0, 125, 126, 65_535, 65_536] {
            let message = vec![b'x'; length];
            assert_eq!(read_message(&mut &frame(&message, Some(MASK))[..]).await.unwrap(), message, "{length}");
        }
    }
}
