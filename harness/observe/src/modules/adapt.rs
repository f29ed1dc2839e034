//! Rewrites a module that was built for Higress's Envoy, so that stock Envoy loads it.
//!
//! An import that stock Envoy lacks becomes one of the module's first own functions. Those come right after the imports
//! in the index space, so only imports change their index, and every reference is mended where it stands.

use std::collections::BTreeSet;
use std::ops::Range;

use wasm_encoder::{Encode, RawSection, SectionId};
use wasmparser::{
    BinaryReader, BinaryReaderError, ElementItems, ExternalKind, FromReader, Imports, Operator, OperatorsReader,
    Parser, Payload, SectionLimited, TypeRef,
};

use super::stubs::Stub;
use crate::instrument::Change;

const HIGRESS_MARKER: &str = "proxy_abi_version_0_2_100";
const STOCK_MARKER: &str = "proxy_abi_version_0_2_1";
/// Below this, an index has one significant byte. The ABI has far fewer functions.
const MOST_IMPORTS: usize = 128;

type Parsed<T> = Result<T, BinaryReaderError>;

struct Import<'a> {
    name: &'a str,
    bytes: Range<usize>,
    /// The index of its type, if it is a function.
    function_type: Option<u32>,
    stub: Option<Stub>,
}

/// What a module asks of its host.
#[derive(Default)]
pub(super) struct Outline<'a> {
    module: &'a [u8],
    imports: Vec<Import<'a>>,
    /// Where the name of Higress's ABI marker stands.
    marker: Option<Range<usize>>,
    sections: Vec<Section>,
}

#[derive(Clone)]
struct Section {
    id: u8,
    content: Range<usize>,
}

fn span(range: Range<u64>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// Each entry of a section, with the bytes that it takes.
fn entries<'a, T: FromReader<'a>>(section: SectionLimited<'a, T>) -> Parsed<Vec<(T, Range<usize>)>> {
    let end = section.range().end;
    let found = section.into_iter_with_offsets().collect::<Parsed<Vec<_>>>()?;
    let ends: Vec<_> = found.iter().skip(1).map(|(start, _)| *start).chain([end]).collect();
    Ok(found.into_iter().zip(ends).map(|((start, entry), end)| (entry, span(start..end))).collect())
}

impl<'a> Outline<'a> {
    /// `None` for what is no plain Wasm module. Envoy is the one to refuse that.
    pub fn read(module: &'a [u8]) -> Option<Self> {
        let mut outline = Self { module, ..Self::default() };
        for payload in Parser::new(0).parse_all(module) {
            let payload = payload.ok()?;
            outline.sections.extend(payload.as_section().map(|(id, content)| Section { id, content: span(content) }));
            match payload {
                Payload::ImportSection(section) => {
                    for (group, bytes) in entries(section).ok()? {
                        let Imports::Single(_, import) = group else { return None };
                        let function_type = if let TypeRef::Func(index) = import.ty { Some(index) } else { None };
                        let stub = function_type.and(Stub::of(import.module, import.name));
                        outline.imports.push(Import { name: import.name, bytes, function_type, stub });
                    }
                }
                Payload::ExportSection(section) => {
                    let mut exports = entries(section).ok()?.into_iter();
                    if let Some((_, bytes)) = exports.find(|(export, _)| export.name == HIGRESS_MARKER) {
                        outline.marker = Some(bytes.start..outline.end_of_name(bytes.start).ok()?);
                    }
                }
                _ => {}
            }
        }
        let is_whole = outline.sections.iter().all(|section| section.content.end <= module.len());
        (is_whole && outline.imports.len() <= MOST_IMPORTS).then_some(outline)
    }

    pub fn has_higress_marker(&self) -> bool {
        self.marker.is_some()
    }

    pub fn import_names(&self) -> impl Iterator<Item = &'a str> {
        self.imports.iter().map(|import| import.name)
    }

    /// What [`Self::adapted`] changes.
    pub fn changes(&self) -> Vec<Change> {
        let marker = self.marker.as_ref().map(|_| Change::Marker);
        let stubs = self.imports.iter().filter_map(|import| Some(import.stub?.change(import.name)));
        let changes: BTreeSet<_> = marker.into_iter().chain(stubs).collect();
        changes.into_iter().collect()
    }

    pub fn adapted(&self) -> Parsed<Vec<u8>> {
        let functions: Vec<_> = self.imports.iter().filter(|import| import.function_type.is_some()).collect();
        let mut in_new_order: Vec<_> = functions.iter().enumerate().collect();
        in_new_order.sort_by_key(|(_, import)| import.stub.is_some());
        let mut new_index = vec![0; functions.len()];
        for ((old, _), new) in in_new_order.iter().zip(0..=u8::MAX) {
            new_index[*old] = new;
        }

        let log = in_new_order.iter().position(|(_, import)| import.name == "proxy_log");
        let mut stub_count = 0;
        let mut stub_types = Vec::new();
        let mut stub_code = Vec::new();
        for (stub, type_index) in functions.iter().filter_map(|import| import.stub.zip(import.function_type)) {
            stub_count += 1;
            type_index.encode(&mut stub_types);
            stub.body(log.map(|index| index as u32)).encode(&mut stub_code);
        }

        let mut bytes = self.module.to_vec();
        if stub_count > 0 {
            for (position, old) in self.references_below(functions.len() as u32)? {
                // The top bit stays, since a linker may pad a number with empty bytes.
                bytes[position] = bytes[position] & 0x80 | new_index[old as usize];
            }
        }
        let mut adapted = wasm_encoder::Module::new();
        for Section { id, content } in self.sections.iter().cloned() {
            let is = |section: SectionId| id == section as u8;
            let data = match &self.marker {
                _ if is(SectionId::Import) => self.kept_imports(),
                _ if is(SectionId::Function) => with_first(&bytes[content], stub_count, &stub_types)?,
                _ if is(SectionId::Code) => with_first(&bytes[content], stub_count, &stub_code)?,
                Some(marker) if is(SectionId::Export) => {
                    let mut data = bytes[content.start..marker.start].to_vec();
                    STOCK_MARKER.encode(&mut data);
                    [&data, &bytes[marker.end..content.end]].concat()
                }
                _ => bytes[content].to_vec(),
            };
            adapted.section(&RawSection { id, data: &data });
        }
        Ok(adapted.finish())
    }

    fn kept_imports(&self) -> Vec<u8> {
        let kept: Vec<_> = self.imports.iter().filter(|import| import.stub.is_none()).collect();
        let mut data = Vec::new();
        kept.len().encode(&mut data);
        for import in kept {
            data.extend(&self.module[import.bytes.clone()]);
        }
        data
    }

    fn end_of_name(&self, start: usize) -> Parsed<usize> {
        let mut reader = BinaryReader::new(&self.module[start..], start as u64);
        reader.read_string()?;
        Ok(reader.original_position() as usize)
    }

    /// The position and the value of every function index below `limit`.
    fn references_below(&self, limit: u32) -> Parsed<Vec<(usize, u32)>> {
        let mut found = Vec::new();
        let in_code = |mut code: OperatorsReader, found: &mut Vec<_>| -> Parsed<()> {
            while !code.eof() {
                if let (
                    Operator::Call { function_index }
                    | Operator::ReturnCall { function_index }
                    | Operator::RefFunc { function_index },
                    opcode,
                ) = code.read_with_offset()?
                {
                    found.push((opcode as usize + 1, function_index));
                }
            }
            Ok(())
        };
        for payload in Parser::new(0).parse_all(self.module) {
            match payload? {
                Payload::CodeSectionEntry(body) => in_code(body.get_operators_reader()?, &mut found)?,
                Payload::StartSection { func, range } => found.push((range.start as usize, func)),
                Payload::GlobalSection(globals) => {
                    for global in globals {
                        in_code(global?.init_expr.get_operators_reader(), &mut found)?;
                    }
                }
                Payload::ExportSection(exports) => {
                    for (export, bytes) in entries(exports)? {
                        if export.kind == ExternalKind::Func {
                            found.push((self.end_of_name(bytes.start)? + 1, export.index));
                        }
                    }
                }
                Payload::ElementSection(elements) => {
                    for element in elements {
                        match element?.items {
                            ElementItems::Functions(indexes) => {
                                found.extend(entries(indexes)?.into_iter().map(|(index, bytes)| (bytes.start, index)));
                            }
                            ElementItems::Expressions(_, expressions) => {
                                for expression in expressions {
                                    in_code(expression?.get_operators_reader(), &mut found)?;
                                }
                            }
                        }
                    }
                }
                _ => {}
            }
        }
        found.retain(|(_, index)| *index < limit);
        Ok(found)
    }
}

/// A section's content, with `count` encoded entries in front of its own.
fn with_first(content: &[u8], count: u32, first: &[u8]) -> Parsed<Vec<u8>> {
    let mut reader = BinaryReader::new(content, 0);
    let mut data = Vec::new();
    reader.read_var_u32()?.saturating_add(count).encode(&mut data);
    Ok([&data, first, &content[reader.current_position()..]].concat())
}

#[cfg(test)]
mod tests {
    use wasm_encoder as encoder;

    use super::*;

    /// Imports Redis and the log, in that order. Its one function calls both, and its table holds both.
    fn sample() -> Vec<u8> {
        let mut types = encoder::TypeSection::new();
        types.ty().function([], [encoder::ValType::I32]);
        let mut imports = encoder::ImportSection::new();
        imports.import("env", "proxy_redis_call", encoder::EntityType::Function(0));
        imports.import("env", "proxy_log", encoder::EntityType::Function(0));
        let mut functions = encoder::FunctionSection::new();
        functions.function(0);
        let mut exports = encoder::ExportSection::new();
        exports.export(HIGRESS_MARKER, encoder::ExportKind::Func, 2).export("log", encoder::ExportKind::Func, 1);
        let mut elements = encoder::ElementSection::new();
        elements.declared(encoder::Elements::Functions([0, 1, 2][..].into()));
        let mut body = encoder::Function::new([]);
        let padded_call_of_redis = [0x10, 0x80, 0x80, 0x80, 0x80, 0x00];
        body.raw(padded_call_of_redis).instructions().drop().call(1).end();
        let mut code = encoder::CodeSection::new();
        code.function(&body);
        let mut module = encoder::Module::new();
        module.section(&types).section(&imports).section(&functions).section(&exports).section(&elements);
        module.section(&code);
        module.finish()
    }

    #[test]
    fn a_missing_import_becomes_a_function_and_every_reference_follows() {
        let sample = sample();
        let outline = Outline::read(&sample).unwrap();
        assert_eq!(outline.changes(), [Change::Marker, Change::FailingImport("proxy_redis_call".into())]);

        let adapted = outline.adapted().unwrap();
        let after = Outline::read(&adapted).unwrap();
        assert_eq!(after.import_names().collect::<Vec<_>>(), ["proxy_log"]);
        assert_eq!(after.changes(), []);
        let references: Vec<_> = after.references_below(3).unwrap().into_iter().map(|(_, index)| index).collect();
        let exports = [2, 0];
        let table = [1, 0, 2];
        let in_stub = [0];
        let in_own_code = [1, 0];
        assert_eq!(references, [&exports[..], &table, &in_stub, &in_own_code].concat());
    }

    #[test]
    fn a_module_that_is_cut_short_causes_no_panic() {
        let sample = sample();
        assert!(Outline::read(&sample[..sample.len() - 1]).is_none());
        for length in 0..sample.len() {
            Outline::read(&sample[..length]).map(|outline| outline.adapted());
        }
    }
}
