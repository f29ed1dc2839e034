//! A user's own Wasm module: on disk, mapped by a flag, or pulled.

use std::io::Write;
use std::sync::mpsc::Receiver;

use rstest::rstest;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::background::Server;
use crate::fixtures::*;
use crate::support::{Folder, project};

/// Loaded as an ordinary plugin, it adds the response header `x-chainproof-module`.
fn module() -> Vec<u8> {
    std::fs::read(project("wasm-plugins/dist/tracer.wasm")).unwrap()
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn expecting(header: &str, spec: &str) -> Folder {
    let folder = check(&format!(
        "requests: [{{expect: {{order: [own], response_headers: {{x-chainproof-module: {header}}}}}}}]"
    ));
    folder.write("mesh.yaml", plugin("own", spec));
    folder
}

fn archive() -> Vec<u8> {
    let (module, mut header, mut tar) = (module(), tar::Header::new_gnu(), tar::Builder::new(Vec::new()));
    header.set_size(module.len() as u64);
    tar.append_data(&mut header, "plugin.wasm", &module[..]).unwrap();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&tar.into_inner().unwrap()).unwrap();
    gzip.finish().unwrap()
}

struct Host {
    _server: Server,
    requests: Receiver<(String, Vec<u8>)>,
    url: String,
    /// What a plugin's `sha256` must be: that of the unpacked module, or of the image's manifest.
    hash: String,
}

fn web_server(file: Vec<u8>) -> Host {
    let hash = sha256(&module());
    let (server, requests) =
        Server::http(move |path, _| if path == "/own" { (200, file.clone()) } else { (404, vec![]) });
    Host { url: format!("http://{}/own", server.address), _server: server, requests, hash }
}

/// The registry serves `served` where the manifest promises `layer`, after a layer of text. The tag `1` is that image,
/// and `index` lists it after one for another platform.
fn registry(media_type: &str, layer: &[u8], served: Vec<u8>, tag: &str) -> Host {
    const IMAGE: &str = "application/vnd.oci.image.manifest.v1+json";
    let describe = |media_type: &str, blob: &[u8]| json!({"mediaType": media_type, "digest": format!("sha256:{}", sha256(blob)), "size": blob.len()});
    let manifest = json!({
        "schemaVersion": 2, "mediaType": IMAGE, "config": describe("application/vnd.oci.image.config.v1+json", b"{}"),
        "layers": [describe("text/markdown", b"# Own"), describe(media_type, layer)],
    })
    .to_string();
    let images = [("arm64", "not served"), ("amd64", &manifest)].map(|(architecture, manifest)| {
        let mut entry = describe(IMAGE, manifest.as_bytes());
        entry["platform"] = json!({"os": "linux", "architecture": architecture});
        entry
    });
    let index =
        json!({"schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json", "manifests": images});
    let (hash, blob) = (sha256(manifest.as_bytes()), format!("/v2/own/blobs/sha256:{}", sha256(layer)));
    let by_digest = format!("/v2/own/manifests/sha256:{hash}");
    let (server, requests) = Server::http(move |path, _| match path {
        "/v2/" => (200, vec![]),
        "/v2/own/manifests/index" => (200, index.to_string().into()),
        _ if path == "/v2/own/manifests/1" || path == by_digest => (200, manifest.clone().into()),
        _ if path == blob => (200, served.clone()),
        _ => (404, vec![]),
    });
    Host { url: format!("oci://{}/own:{tag}", server.address), _server: server, requests, hash }
}

const ARCHIVE_LAYER: &str = "application/vnd.oci.image.layer.v1.tar+gzip";
const WASM_LAYER: &str = "application/vnd.module.wasm.content.layer.v1+wasm";

#[rstest]
#[case::file(web_server(module()))]
#[case::archive(web_server(archive()))]
#[case::wasm_image(registry(WASM_LAYER, &module(), module(), "1"))]
#[case::container_image(registry(ARCHIVE_LAYER, &archive(), archive(), "1"))]
#[case::image_for_several_platforms(registry(ARCHIVE_LAYER, &archive(), archive(), "index"))]
fn a_remote_module_runs_only_with_pull_and_the_right_hash(#[case] host: Host) {
    let spec = |hash: &str| format!("url: '{}', sha256: '{hash}'", host.url);
    expecting("null", &spec(&host.hash)).run("run checks").exits(0).says("own (wasm tracer)");
    assert_eq!(host.requests.try_iter().count(), 0);

    expecting("ran", &spec(&host.hash)).run("run checks --pull").exits(0).omits("own (wasm tracer)");
    let wrong = "a".repeat(64);
    expecting("ran", &spec(&wrong)).run("run checks --pull").exits(2).says("mesh.yaml:5").says(&host.hash);
}

#[rstest]
#[case::not_a_module(web_server(b"<html>Sign in</html>".to_vec()), "", "no Wasm module")]
#[case::not_found(web_server(module()), "-gone", "404")]
#[case::another_blob(registry(WASM_LAYER, b"\0asm one", b"\0asm two".to_vec(), "1"), "", "digest")]
fn a_bad_download_is_named(#[case] host: Host, #[case] suffix: &str, #[case] cause: &str) {
    let folder = expecting("ran", &format!("url: '{}{suffix}'", host.url));
    folder.run("run checks --pull").exits(2).says(&host.url).says(cause);
}

#[test]
fn a_file_module_runs_and_a_missing_one_gets_the_tracer() {
    let disk = Folder::new();
    let spec = format!("url: 'file://{}'", disk.path("own.wasm").display());
    expecting("null", &spec).run("run checks").exits(0).says("own (wasm tracer)");
    disk.write("own.wasm", module());
    expecting("ran", &spec).run("run checks").exits(0).omits("own (wasm tracer)");
}

#[test]
fn the_module_flag_runs_that_file_for_the_plugin() {
    let folder = mesh(&two_plugins());
    folder.write("own.wasm", module()).write("broken.wasm", "\0asm, but no more");
    let observe = |file: &str| folder.run(&format!("explain mesh.yaml --observe --module auth={file} --format json"));
    let observed = observe("own.wasm").exits(0).json()["observed"].take();
    assert_eq!(order_of(&observed["http"], &["auth", "quota"]), ["auth", "quota"]);
    assert_eq!(order_of(&observed["stand_ins"], &["auth", "quota"]), ["quota"]);
    assert_eq!(observe("broken.wasm").exits(0).json()["observed"]["outcome"], "rejected");
    observe("gone.wasm").exits(2).says("gone.wasm");
}
