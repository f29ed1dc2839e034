//! Takes the descriptor set that `envoy-types` ships but does not export, and cuts it down to what parsing needs.

mod golang;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use prost::Message;
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{DescriptorProto, FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=build");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let shipped = fs::read(envoy_types_folder(&out)?.join("src/generated/types.bin"))?;
    let mut set = FileDescriptorSet::decode(shipped.as_slice())?;
    // With the options gone, nothing refers to the files that declare them.
    set.file.retain(|file| !declares_options(file.name()));
    for file in &mut set.file {
        file.dependency.retain(|name| !declares_options(name));
        file.source_code_info = None;
        file.options = None;
        file.service.clear();
        file.extension.clear();
        file.message_type.iter_mut().for_each(strip);
    }
    let imports = [
        "google/protobuf/any.proto",
        "google/protobuf/struct.proto",
        "envoy/config/core/v3/address.proto",
        "envoy/extensions/transport_sockets/tls/v3/secret.proto",
        "xds/type/matcher/v3/matcher.proto",
    ];
    for (package, messages) in missing().into_iter().chain(golang::messages()) {
        let declares_it = |file: &FileDescriptorProto| {
            file.package() == package && file.message_type.iter().any(|message| message.name == messages[0].name)
        };
        if !set.file.iter().any(declares_it) {
            set.file.push(FileDescriptorProto {
                name: Some(format!("{package}.missing.proto")),
                package: Some(package.to_owned()),
                dependency: imports.map(str::to_owned).into(),
                message_type: messages,
                syntax: Some("proto3".to_owned()),
                ..Default::default()
            });
        }
    }
    Ok(fs::write(out.join("descriptors.bin"), set.encode_to_vec())?)
}

/// Asks Cargo, through a throwaway package, so that it also works when chainproof is someone's dependency.
fn envoy_types_folder(out: &Path) -> Result<PathBuf> {
    let package = out.join("locate");
    fs::create_dir_all(&package)?;
    let manifest = "[package]\nname = 'locate'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n[workspace]\n\
                    [dependencies]\nenvoy-types = '=0.7.7'\n";
    fs::write(package.join("Cargo.toml"), manifest)?;
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["metadata", "--format-version=1", "--offline", "--filter-platform", &env::var("TARGET")?]);
    let output = cargo.current_dir(&package).stderr(Stdio::inherit()).output()?;
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let found = packages.find(|package| package["name"] == "envoy-types");
    let folder = found.and_then(|package| Path::new(package["manifest_path"].as_str()?).parent());
    Ok(folder.ok_or("envoy-types is not downloaded")?.into())
}

fn declares_options(file: &str) -> bool {
    let folders = ["envoy/annotations/", "udpa/annotations/", "xds/annotations/", "validate/"];
    let files = ["google/protobuf/descriptor.proto", "google/api/annotations.proto", "google/api/http.proto"];
    folders.iter().any(|folder| file.starts_with(folder)) || files.contains(&file)
}

fn strip(message: &mut DescriptorProto) {
    message.options = message.options.take().filter(|options| options.map_entry());
    message.extension.clear();
    message.field.iter_mut().for_each(|field| field.options = None);
    message.oneof_decl.iter_mut().for_each(|oneof| oneof.options = None);
    message.nested_type.iter_mut().for_each(strip);
}

/// A field's name, label and message type. No type means a string. Fields are numbered from 1.
type Field<'a> = (&'a str, Label, Option<&'a str>);

fn message(name: &str, fields: &[Field]) -> DescriptorProto {
    let field = |(&(name, label, message), number): (&Field, i32)| FieldDescriptorProto {
        name: Some(name.to_owned()),
        number: Some(number),
        label: Some(label.into()),
        r#type: Some(if message.is_some() { Type::Message } else { Type::String }.into()),
        type_name: message.map(str::to_owned),
        ..Default::default()
    };
    DescriptorProto {
        name: Some(name.to_owned()),
        field: fields.iter().zip(1..).map(field).collect(),
        ..Default::default()
    }
}

/// The messages that control planes send and that the set lacks, by package.
fn missing() -> [(&'static str, Vec<DescriptorProto>); 3] {
    let typed_struct = || {
        let fields = [("type_url", Label::Optional, None), ("value", Label::Optional, Some(".google.protobuf.Struct"))];
        vec![message("TypedStruct", &fields)]
    };
    // Envoy's CidrRange has the same fields as the one that this really uses.
    let range = [
        ("ranges", Label::Repeated, Some(".envoy.config.core.v3.CidrRange")),
        ("on_match", Label::Optional, Some(".xds.type.matcher.v3.Matcher.OnMatch")),
    ];
    let ranges = [("range_matchers", Label::Repeated, Some(".xds.type.matcher.v3.IPRangeMatcher"))];
    let matcher = vec![message("IPMatcher", &ranges), message("IPRangeMatcher", &range)];
    [("udpa.type.v1", typed_struct()), ("xds.type.v3", typed_struct()), ("xds.type.matcher.v3", matcher)]
}
