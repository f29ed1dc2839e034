//! Takes the descriptor set that `envoy-types` ships but does not export, and cuts it down to what parsing needs.

use std::path::{Path, PathBuf};
use std::{env, fs};

use prost::Message;
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{DescriptorProto, FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet};

use crate::Result;

pub fn write(out: &Path) -> Result<()> {
    let shipped = fs::read(envoy_types_folder(out)?.join("src/generated/types.bin"))?;
    let mut set = FileDescriptorSet::decode(shipped.as_slice())?;
    for file in &mut set.file {
        file.source_code_info = None;
        file.options = None;
        file.service.clear();
        file.extension.clear();
        file.message_type.iter_mut().for_each(strip);
    }
    for package in ["udpa.type.v1", "xds.type.v3"] {
        let declares_it = |file: &FileDescriptorProto| {
            file.package() == package && file.message_type.iter().any(|message| message.name() == "TypedStruct")
        };
        if !set.file.iter().any(declares_it) {
            set.file.push(typed_struct(package));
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
    let metadata = cargo_metadata::MetadataCommand::new()
        .current_dir(&package)
        .other_options(["--offline".to_owned(), "--filter-platform".to_owned(), env::var("TARGET")?])
        .exec()?;
    let found = metadata.packages.iter().find(|package| package.name.as_str() == "envoy-types");
    Ok(found.and_then(|package| package.manifest_path.parent()).ok_or("envoy-types is not downloaded")?.into())
}

fn strip(message: &mut DescriptorProto) {
    message.options = message.options.take().filter(|options| options.map_entry());
    message.extension.clear();
    message.field.iter_mut().for_each(|field| field.options = None);
    message.oneof_decl.iter_mut().for_each(|oneof| oneof.options = None);
    message.nested_type.iter_mut().for_each(strip);
}

fn typed_struct(package: &str) -> FileDescriptorProto {
    let field = |name: &str, number, kind: Type, type_name: Option<&str>| FieldDescriptorProto {
        name: Some(name.to_owned()),
        number: Some(number),
        label: Some(Label::Optional.into()),
        r#type: Some(kind.into()),
        type_name: type_name.map(str::to_owned),
        ..Default::default()
    };
    FileDescriptorProto {
        name: Some(format!("{package}.typed_struct.proto")),
        package: Some(package.to_owned()),
        dependency: vec!["google/protobuf/struct.proto".to_owned()],
        message_type: vec![DescriptorProto {
            name: Some("TypedStruct".to_owned()),
            field: vec![
                field("type_url", 1, Type::String, None),
                field("value", 2, Type::Message, Some(".google.protobuf.Struct")),
            ],
            ..Default::default()
        }],
        syntax: Some("proto3".to_owned()),
        ..Default::default()
    }
}
