//! Downloads a Wasm module as Istio's agent does (W4), so that a module which the agent refuses is refused here.

use std::path::Path;
use std::time::Duration;

use chainproof_envoy::archive;
use chainproof_text::{sha256, with_causes};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{
    IMAGE_DOCKER_LAYER_GZIP_MEDIA_TYPE, IMAGE_LAYER_GZIP_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, ImageIndexEntry,
    OciDescriptor, OciImageManifest, OciManifest,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};

const DEADLINE: Duration = Duration::from_secs(120);
const ATTEMPTS: u32 = 5;
/// Each later pause is half as long again.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// For archives in archives, and indexes in indexes.
const MOST_NESTING: usize = 8;
const MODULE_LAYER: &str = "application/vnd.module.wasm.content.layer.v1+wasm";

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum PullError {
    #[error("{0}")]
    Transfer(String),
    /// The server is out of reach or in trouble, which may pass.
    #[error("{0}")]
    Unavailable(String),
    #[error("its SHA-256 is {found}, but `sha256` says {wanted}")]
    Checksum { found: String, wanted: String },
    #[error("its digest is that of an index, and Istio's agent wants that of the linux/amd64 image, {0}")]
    IndexDigest(String),
    #[error("it is past the limit of {} MB", .0 >> 20)]
    TooLarge(usize),
    #[error("it holds no Wasm module")]
    NoModule,
    #[error("it has no image for linux/amd64, the one that Istio's agent takes on every machine")]
    NoPlatform,
    #[error("its last layer has no plugin.wasm, and Istio's agent looks nowhere else")]
    NotInLastLayer,
    #[error(
        "Istio's agent takes an image whose last layer is a gzipped tar file, or one of two layers with one of type \
         {MODULE_LAYER}. The layers of this one are [{0}]"
    )]
    Layout(String),
}

fn transfer(error: impl std::error::Error + 'static) -> PullError {
    PullError::Transfer(with_causes(&error))
}

fn may_pass(status: u16) -> bool {
    status >= 500 && ![501, 505, 511].contains(&status)
}

fn from_server(error: reqwest::Error) -> PullError {
    let is_passing =
        error.is_connect() || error.is_request() || error.status().is_some_and(|code| may_pass(code.as_u16()));
    if is_passing { PullError::Unavailable(with_causes(&error)) } else { transfer(error) }
}

fn from_registry(error: OciDistributionError) -> PullError {
    match error {
        OciDistributionError::RequestError(error) => from_server(error),
        OciDistributionError::ServerError { code, .. } if may_pass(code) => PullError::Unavailable(with_causes(&error)),
        _ => transfer(error),
    }
}

/// `wanted` is the SHA-256 of the unpacked module, or for an image that of its manifest. Empty means any.
///
/// The process must have a default crypto provider for rustls.
pub async fn pull(url: &str, wanted: &str, limit: usize) -> Result<Vec<u8>, PullError> {
    let attempts = async move {
        let mut pause = FIRST_PAUSE;
        for _ in 1..ATTEMPTS {
            match download(url, wanted, limit).await {
                Err(PullError::Unavailable(_)) => tokio::time::sleep(pause).await,
                settled => return settled,
            }
            pause += pause / 2;
        }
        download(url, wanted, limit).await
    };
    tokio::time::timeout(DEADLINE, attempts).await.map_err(transfer)?
}

async fn download(url: &str, wanted: &str, limit: usize) -> Result<Vec<u8>, PullError> {
    match url.strip_prefix("oci://") {
        Some(reference) => pull_image(reference, wanted, limit).await,
        None => {
            let module = unwrap_file(get(url, limit).await?, limit)?;
            check(&sha256(&module), wanted).map(|()| module)
        }
    }
}

fn check(found: &str, wanted: &str) -> Result<(), PullError> {
    if wanted.is_empty() || wanted == found {
        return Ok(());
    }
    Err(PullError::Checksum { found: found.to_owned(), wanted: wanted.to_owned() })
}

fn is_module(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\0asm")
}

fn gunzip(bytes: &[u8], limit: usize) -> Result<Vec<u8>, PullError> {
    archive::gunzip(bytes, limit).map_err(transfer)?.ok_or(PullError::TooLarge(limit))
}

async fn get(url: &str, limit: usize) -> Result<Vec<u8>, PullError> {
    let mut response = reqwest::get(url).await.and_then(reqwest::Response::error_for_status).map_err(from_server)?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(transfer)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > limit {
            return Err(PullError::TooLarge(limit));
        }
    }
    Ok(bytes)
}

/// A bare module, or one that is gzipped or the first entry of a tar file, in any nesting.
fn unwrap_file(mut bytes: Vec<u8>, limit: usize) -> Result<Vec<u8>, PullError> {
    for _ in 0..MOST_NESTING {
        bytes = match &bytes[..] {
            module if is_module(module) => return Ok(bytes),
            gzip if archive::is_gzip(gzip) => gunzip(gzip, limit)?,
            tar if archive::is_tar(tar) => archive::untar(tar, |_| true).map_err(transfer)?.unwrap_or_default(),
            _ => break,
        };
    }
    Err(PullError::NoModule)
}

async fn pull_image(reference: &str, wanted: &str, limit: usize) -> Result<Vec<u8>, PullError> {
    let reference: Reference = reference.parse().map_err(transfer)?;
    let is_loopback = matches!(reference.registry().split(':').next(), Some("localhost" | "127.0.0.1"));
    let protocol = if is_loopback { ClientProtocol::Http } else { ClientProtocol::Https };
    let client = Client::try_from(ClientConfig { protocol, ..Default::default() }).map_err(transfer)?;
    let (manifest, digest) = resolve(&client, reference.clone()).await?;
    check(digest.trim_start_matches("sha256:"), wanted)?;
    if wanted.is_empty() && reference.digest().is_some_and(|named| named.starts_with("sha256:") && named != digest) {
        return Err(PullError::IndexDigest(digest));
    }
    let layer = module_layer(&manifest)?;
    let size = usize::try_from(layer.size).ok().filter(|&size| size <= limit).ok_or(PullError::TooLarge(limit))?;
    // A buffer of the declared size, which a longer blob cannot outgrow.
    let mut blob = vec![0; size];
    client.pull_blob(&reference, layer, std::io::Cursor::new(&mut blob[..])).await.map_err(from_registry)?;
    let module = if layer.media_type == MODULE_LAYER { blob } else { plugin_in(&blob, limit)? };
    if is_module(&module) { Ok(module) } else { Err(PullError::NoModule) }
}

/// The image that a reference leads to, through any indexes, and its digest.
async fn resolve(client: &Client, mut reference: Reference) -> Result<(OciImageManifest, String), PullError> {
    for _ in 0..MOST_NESTING {
        match client.pull_manifest(&reference, &RegistryAuth::Anonymous).await.map_err(from_registry)? {
            (OciManifest::Image(manifest), digest) => return Ok((manifest, digest)),
            (OciManifest::ImageIndex(index), _) => {
                let entry = index.manifests.into_iter().find(is_for_the_agent).ok_or(PullError::NoPlatform)?;
                reference = reference.clone_with_digest(entry.digest);
            }
        }
    }
    Err(PullError::NoPlatform)
}

/// The agent names no platform, so its library takes linux/amd64, which is also what an entry with none counts as.
fn is_for_the_agent(entry: &ImageIndexEntry) -> bool {
    entry.platform.as_ref().is_none_or(|platform| format!("{}/{}", platform.os, platform.architecture) == "linux/amd64")
}

fn module_layer(manifest: &OciImageManifest) -> Result<&OciDescriptor, PullError> {
    let is_dockers = manifest.media_type.as_deref() == Some(IMAGE_MANIFEST_MEDIA_TYPE);
    let archive_type = if is_dockers { IMAGE_DOCKER_LAYER_GZIP_MEDIA_TYPE } else { IMAGE_LAYER_GZIP_MEDIA_TYPE };
    let layers = &manifest.layers;
    let archive = layers.last().filter(|layer| layer.media_type == archive_type);
    let is_artifact = !is_dockers && layers.len() == 2;
    let bare = layers.iter().find(|layer| is_artifact && layer.media_type == MODULE_LAYER);
    let types = || itertools::join(layers.iter().map(|layer| &layer.media_type), ", ");
    bare.or(archive).ok_or_else(|| PullError::Layout(types()))
}

fn plugin_in(layer: &[u8], limit: usize) -> Result<Vec<u8>, PullError> {
    let is_plugin = |path: &Path| path.file_name().is_some_and(|name| name == "plugin.wasm");
    archive::untar(&gunzip(layer, limit)?, is_plugin).map_err(transfer)?.ok_or(PullError::NotInLastLayer)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use chainproof_envoy::archive::Content;
    use serde_json::json;

    use super::*;

    const MODULE: &str = "\0asm\x01\0\0\0";
    const LIMIT: usize = 1 << 20;

    fn tar(files: &[(&str, &'static str)]) -> Vec<u8> {
        archive::pack(files.iter().map(|&(name, text)| (name.into(), Content::Text(text))).collect()).unwrap()
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn only_a_server_error_that_may_pass_is_worth_another_attempt() {
        for (code, is_retried) in [(404, false), (500, true), (501, false), (503, true), (511, false)] {
            let error = OciDistributionError::ServerError { code, url: String::new(), message: String::new() };
            assert_eq!(matches!(from_registry(error), PullError::Unavailable(_)), is_retried, "{code}");
        }
    }

    #[test]
    fn a_download_is_unwrapped_down_to_the_first_file() {
        let alone = tar(&[("any-name", MODULE)]);
        for file in [MODULE.into(), gzip(MODULE.as_bytes()), gzip(&gzip(&alone)), alone] {
            assert_eq!(unwrap_file(file, LIMIT), Ok(MODULE.into()));
        }
        let second = tar(&[("README", "text"), ("plugin.wasm", MODULE)]);
        assert_eq!(unwrap_file(second, LIMIT), Err(PullError::NoModule));
        assert_eq!(unwrap_file(gzip(&[0; 101]), 100), Err(PullError::TooLarge(100)));
    }

    #[test]
    fn a_layer_gives_the_file_named_plugin_wasm() {
        let layer = gzip(&tar(&[("a-plugin.wasm", "\0asm other"), ("lib/plugin.wasm", MODULE)]));
        assert_eq!(plugin_in(&layer, LIMIT), Ok(MODULE.into()));
        assert_eq!(plugin_in(&gzip(&tar(&[("main.wasm", MODULE)])), LIMIT), Err(PullError::NotInLastLayer));
    }

    #[test]
    fn the_layer_is_the_one_that_the_agent_reads() {
        let docker = IMAGE_DOCKER_LAYER_GZIP_MEDIA_TYPE;
        let oci = IMAGE_LAYER_GZIP_MEDIA_TYPE;
        let config = "application/vnd.module.wasm.config.v1+json";
        let cases: [(Option<&str>, &[&str], Option<i64>); 8] = [
            (Some(IMAGE_MANIFEST_MEDIA_TYPE), &[docker, docker, docker], Some(2)),
            (Some(IMAGE_MANIFEST_MEDIA_TYPE), &[oci], None),
            (None, &["text/markdown", oci], Some(1)),
            (None, &[oci, "text/markdown"], None),
            (None, &[MODULE_LAYER, config], Some(0)),
            (None, &[config, MODULE_LAYER], Some(1)),
            (None, &[MODULE_LAYER], None),
            (None, &[], None),
        ];
        for (media_type, types, wanted) in cases {
            // Each layer's size is its index.
            let layer = |(media_type, size): (&&str, i64)| OciDescriptor {
                media_type: (*media_type).to_owned(),
                size,
                ..Default::default()
            };
            let layers = types.iter().zip(0..).map(layer).collect();
            let manifest = OciImageManifest { media_type: media_type.map(str::to_owned), layers, ..Default::default() };
            assert_eq!(module_layer(&manifest).ok().map(|layer| layer.size), wanted, "{types:?}");
        }
    }

    #[test]
    fn the_platform_is_linux_amd64_on_every_machine() {
        let cases = [
            (json!({"os": "linux", "architecture": "amd64"}), true),
            (json!(null), true),
            (json!({"os": "linux", "architecture": "arm64"}), false),
            (json!({"os": "wasip1", "architecture": "wasm"}), false),
            (json!({"os": "unknown", "architecture": "unknown"}), false),
        ];
        for (platform, wanted) in cases {
            let entry = json!({"mediaType": "", "digest": "", "size": 0, "platform": platform});
            assert_eq!(is_for_the_agent(&serde_json::from_value(entry).unwrap()), wanted, "{platform}");
        }
    }
}
