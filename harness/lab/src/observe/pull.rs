//! Downloads a Wasm module as Istio's node agent does (W4). Only `--pull` leads here.

use std::io::Read;
use std::time::Duration;

use chainproof_source::limits::MODULE_BYTES;
use chainproof_text::{sha256, with_causes};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};

const DEADLINE: Duration = Duration::from_secs(120);

#[derive(Debug, thiserror::Error)]
pub(super) enum PullError {
    #[error("{0}")]
    Transfer(String),
    #[error("its SHA-256 is {found}, but `sha256` says {wanted}")]
    Checksum { found: String, wanted: String },
    #[error("it is past the limit of {} MB", MODULE_BYTES >> 20)]
    TooLarge,
    #[error("it holds no Wasm module")]
    NoModule,
}

fn transfer(error: impl std::error::Error + 'static) -> PullError {
    PullError::Transfer(with_causes(&error))
}

/// `wanted` is the hash of the download, or for an image that of its manifest. Empty means any.
pub(super) async fn pull(url: &str, wanted: &str) -> Result<Vec<u8>, PullError> {
    super::install_provider();
    let download = async {
        match url.strip_prefix("oci://") {
            Some(reference) => pull_image(reference).await,
            None => get(url).await,
        }
    };
    let (found, bytes) = tokio::time::timeout(DEADLINE, download).await.map_err(transfer)??;
    if !wanted.is_empty() && wanted != found {
        return Err(PullError::Checksum { found, wanted: wanted.to_owned() });
    }
    unpack(bytes)
}

async fn get(url: &str) -> Result<(String, Vec<u8>), PullError> {
    let mut response = reqwest::get(url).await.and_then(reqwest::Response::error_for_status).map_err(transfer)?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(transfer)? {
        bytes.extend(chunk);
        if bytes.len() > MODULE_BYTES {
            return Err(PullError::TooLarge);
        }
    }
    Ok((sha256(&bytes), bytes))
}

/// The module is the last layer, in both of Istio's image formats.
async fn pull_image(reference: &str) -> Result<(String, Vec<u8>), PullError> {
    let reference: Reference = reference.parse().map_err(transfer)?;
    let is_loopback = matches!(reference.registry().split(':').next(), Some("localhost" | "127.0.0.1"));
    let protocol = if is_loopback { ClientProtocol::Http } else { ClientProtocol::Https };
    let client = Client::try_from(ClientConfig { protocol, ..Default::default() }).map_err(transfer)?;
    let (manifest, digest) =
        client.pull_image_manifest(&reference, &RegistryAuth::Anonymous).await.map_err(transfer)?;
    let layer = manifest.layers.last().ok_or(PullError::NoModule)?;
    let size = usize::try_from(layer.size).ok().filter(|&size| size <= MODULE_BYTES).ok_or(PullError::TooLarge)?;
    // A buffer of the declared size, which a longer blob cannot outgrow.
    let mut bytes = vec![0; size];
    client.pull_blob(&reference, layer, std::io::Cursor::new(&mut bytes[..])).await.map_err(transfer)?;
    Ok((digest.trim_start_matches("sha256:").to_owned(), bytes))
}

/// A bare module, or one in a gzip file, a tar file or both.
fn unpack(mut bytes: Vec<u8>) -> Result<Vec<u8>, PullError> {
    let read = |input: &mut dyn Read| {
        let mut bytes = Vec::new();
        input.take(MODULE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(transfer)?;
        if bytes.len() > MODULE_BYTES { Err(PullError::TooLarge) } else { Ok(bytes) }
    };
    if bytes.starts_with(b"\x1f\x8b") {
        bytes = read(&mut flate2::read::GzDecoder::new(&bytes[..]))?;
    }
    if bytes.starts_with(b"\0asm") {
        return Ok(bytes);
    }
    let mut archive = tar::Archive::new(&bytes[..]);
    let mut entries = archive.entries().map_err(transfer)?.map_while(Result::ok);
    read(&mut entries.find(|entry| entry.path_bytes().ends_with(b".wasm")).ok_or(PullError::NoModule)?)
}
