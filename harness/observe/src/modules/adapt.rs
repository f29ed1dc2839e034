//! Rewrites a module that was built for Higress's Envoy, so that stock Envoy loads it.
//!
//! An import that stock Envoy lacks becomes a function behind the module's own. That moves other functions in the index
//! space, so every reference is written anew. All else is copied as it stands.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use regex::bytes::Regex;
use wasm_encoder::{Encode, ExportKind, NameMap, NameSection, RawSection, SectionId};
use wasmparser::{
    BinaryReader, BinaryReaderError, ElementItems, Export, ExternalKind, FromReader, Imports, KnownCustom, Name,
    NameSectionReader, Operator, OperatorsReader, Parser, Payload, SectionLimited, TypeRef,
};

use super::additions::{Additions, Counts, Entries, next};
use super::redis_calls::{GET_BUFFER, Hooks, ON_HTTP_RESPONSE, ON_REDIS_RESPONSE, RedisCalls, RedisImport};
use super::stubs::Stub;
use crate::instrument::Change;
use crate::instrument::fork_module::LIMIT_PROPERTIES;

const HIGRESS_MARKER: &str = "proxy_abi_version_0_2_100";
const STOCK_MARKER: &str = "proxy_abi_version_0_2_1";
const FOREIGN_CALL: &str = "proxy_call_foreign_function";
/// How the names of Higress's own foreign functions start. Stock Envoy says that it has none of them.
const FOREIGN_INJECTION: &str = "inject_encoded_data_to_filter_chain";
/// Envoy takes the first of these that a module has.
const ALLOCATORS: [&str; 2] = ["malloc", "proxy_on_memory_allocate"];

type Parsed<T> = Result<T, BinaryReaderError>;

struct Import<'a> {
    name: &'a str,
    bytes: Range<usize>,
    /// The index of its type, if it is a function.
    function_type: Option<u32>,
    stub: Option<Stub>,
}

/// What a module asks of its host, and where its parts are.
#[derive(Default)]
pub(super) struct Outline<'a> {
    module: &'a [u8],
    imports: Vec<Import<'a>>,
    exports: Vec<Export<'a>>,
    /// Imported functions are not counted.
    counts: Counts,
    sections: Vec<Section<'a>>,
    bodies: Vec<Range<usize>>,
}

struct Section<'a> {
    id: u8,
    content: Range<usize>,
    /// For the section that names the functions.
    names: Option<NameSectionReader<'a>>,
}

/// Where each function of the original module is in the adapted one.
struct Renumbering {
    imports: Vec<u32>,
    first_own: u32,
}

impl Renumbering {
    fn of(&self, old: u32) -> u32 {
        let own = || (old - self.imports.len() as u32).saturating_add(self.first_own);
        self.imports.get(old as usize).copied().unwrap_or_else(own)
    }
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
            if let Some((id, content)) = payload.as_section() {
                outline.sections.push(Section { id, content: span(content), names: names_in(&payload) });
            }
            match payload {
                Payload::TypeSection(groups) => {
                    for group in groups {
                        outline.counts.types += group.ok()?.types().len() as u32;
                    }
                }
                Payload::ImportSection(section) => {
                    for (group, bytes) in entries(section).ok()? {
                        let Imports::Single(_, import) = group else { return None };
                        let function_type = if let TypeRef::Func(index) = import.ty { Some(index) } else { None };
                        let stub = function_type.and(Stub::of(import.module, import.name));
                        outline.counts.tables += u32::from(matches!(import.ty, TypeRef::Table(_)));
                        outline.imports.push(Import { name: import.name, bytes, function_type, stub });
                    }
                }
                Payload::TableSection(tables) => outline.counts.tables += entries(tables).ok()?.len() as u32,
                Payload::ExportSection(exports) => outline.exports = exports.into_iter().collect::<Parsed<_>>().ok()?,
                Payload::CodeSectionEntry(body) => outline.bodies.push(span(body.range())),
                _ => {}
            }
        }
        if outline.uses_redis() {
            for import in outline.imports.iter_mut().filter(|import| import.name == GET_BUFFER.name) {
                import.stub = import.function_type.and(Some(Stub::Redis(RedisImport::GetBuffer)));
            }
        }
        outline.sections.iter().all(|section| section.content.end <= module.len()).then_some(outline)
    }

    /// A module that sets a property, or calls a foreign function, has that name among its texts.
    fn holds(&self, name: &str) -> bool {
        Regex::new(name).is_ok_and(|name| name.is_match(self.module))
    }

    pub fn has_higress_marker(&self) -> bool {
        self.exports.iter().any(|export| export.name == HIGRESS_MARKER)
    }

    pub fn import_names(&self) -> impl Iterator<Item = &'a str> {
        self.imports.iter().map(|import| import.name)
    }

    fn stubs(&self) -> impl Iterator<Item = Stub> {
        self.imports.iter().filter_map(|import| import.stub)
    }

    fn uses_redis(&self) -> bool {
        self.stubs().any(|stub| matches!(stub, Stub::Redis(_)))
    }

    /// What [`Self::adapted`] changes.
    pub fn changes(&self) -> Vec<Change> {
        let marker = self.has_higress_marker().then_some(Change::Marker);
        let limit = LIMIT_PROPERTIES.iter().any(|name| self.holds(name)).then_some(Change::BufferLimit);
        let injects = self.import_names().any(|name| name == FOREIGN_CALL) && self.holds(FOREIGN_INJECTION);
        let injection = injects.then(|| Change::FailingImport(FOREIGN_INJECTION.to_owned()));
        let stubs = self.imports.iter().filter_map(|import| Some(import.stub?.change(import.name)));
        let changes: BTreeSet<_> = marker.into_iter().chain(limit).chain(injection).chain(stubs).collect();
        changes.into_iter().collect()
    }

    pub fn adapted(&self) -> Parsed<Vec<u8>> {
        let (additions, renumbering) = self.additions();
        let references = if self.stubs().next().is_some() { self.references()? } else { Vec::new() };
        let copy = |bytes: &Range<usize>| self.renumbered(bytes.clone(), &references, &renumbering);

        let mut adapted = wasm_encoder::Module::new();
        let mut new_tables = additions.to(SectionId::Table as u8).filter(|_| !self.has_section(SectionId::Table));
        for Section { id, content, names } in &self.sections {
            let is = |section: SectionId| *id == section as u8;
            if let Some(names) = names {
                adapted.section(&function_names(names.clone(), &renumbering));
                continue;
            }
            let mut data = Vec::new();
            if is(SectionId::Import) {
                let kept: Vec<_> = self.imports.iter().filter(|import| import.stub.is_none()).collect();
                kept.len().encode(&mut data);
                data.extend(kept.iter().flat_map(|import| &self.module[import.bytes.clone()]));
            } else if is(SectionId::Export) {
                self.write_exports(&renumbering, &mut data);
            } else if is(SectionId::Code) {
                self.bodies.len().encode(&mut data);
                for body in &self.bodies {
                    copy(body)?.as_slice().encode(&mut data);
                }
            } else {
                data = copy(content)?;
            }
            if let Some(more) = additions.to(*id) {
                data = extended(&data, more)?;
            }
            adapted.section(&RawSection { id: *id, data: &data });
            if is(SectionId::Function)
                && let Some(tables) = new_tables.take()
            {
                adapted.section(&RawSection { id: SectionId::Table as u8, data: &extended(&[0], tables)? });
            }
        }
        Ok(adapted.finish())
    }

    fn has_section(&self, id: SectionId) -> bool {
        self.sections.iter().any(|section| section.id == id as u8)
    }

    /// The order is: the imports that stay, new imports, the module's own functions, and the new ones.
    fn additions(&self) -> (Additions, Renumbering) {
        let mut additions = Additions::new(self.counts);
        let functions = || self.imports.iter().filter_map(|import| Some((import, import.function_type?)));
        let mut imports = vec![0; functions().count()];
        for (old, (import, _)) in functions().enumerate().filter(|(_, (import, _))| import.stub.is_none()) {
            imports[old] = next(&mut additions.counts.functions);
            additions.imports.insert(import.name.to_owned(), imports[old]);
        }
        for &call in self.stubs().flat_map(Stub::host_calls) {
            additions.import(call);
        }
        let mut renumbering = Renumbering { imports, first_own: additions.counts.functions };
        additions.counts.functions += self.bodies.len() as u32;

        let hook = |name: &str| Some(renumbering.of(self.exports.iter().find(|export| export.name == name)?.index));
        let hooks = Hooks {
            allocate: ALLOCATORS.into_iter().find_map(hook),
            on_http_response: hook(ON_HTTP_RESPONSE),
            on_redis_response: hook(ON_REDIS_RESPONSE),
        };
        let redis = self.uses_redis().then(|| RedisCalls::add(&mut additions, &hooks));
        for (old, (import, signature)) in functions().enumerate() {
            if let Some(stub) = import.stub {
                let body = stub.body(&additions, redis.as_ref());
                renumbering.imports[old] = additions.function(signature, &body);
            }
        }
        (additions, renumbering)
    }

    fn write_exports(&self, renumbering: &Renumbering, data: &mut Vec<u8>) {
        let is_taken_over = |export: &&Export| export.name == ON_HTTP_RESPONSE && self.uses_redis();
        let kept: Vec<_> = self.exports.iter().filter(|export| !is_taken_over(export)).collect();
        kept.len().encode(data);
        for &Export { name, kind, index } in kept {
            if name == HIGRESS_MARKER { STOCK_MARKER } else { name }.encode(data);
            let (kind, index) = match kind {
                ExternalKind::Func | ExternalKind::FuncExact => (ExportKind::Func, renumbering.of(index)),
                ExternalKind::Table => (ExportKind::Table, index),
                ExternalKind::Memory => (ExportKind::Memory, index),
                ExternalKind::Global => (ExportKind::Global, index),
                ExternalKind::Tag => (ExportKind::Tag, index),
            };
            kind.encode(data);
            index.encode(data);
        }
    }

    /// A copy of some of the module's bytes. `references` are the positions of all its function indexes, in order.
    fn renumbered(&self, bytes: Range<usize>, references: &[usize], renumbering: &Renumbering) -> Parsed<Vec<u8>> {
        let later = &references[references.partition_point(|&position| position < bytes.start)..];
        let mut copy = Vec::with_capacity(bytes.len());
        let mut copied_to = bytes.start;
        for &position in later.iter().take_while(|&&position| position < bytes.end) {
            copy.extend_from_slice(&self.module[copied_to..position]);
            let mut reader = BinaryReader::new(&self.module[position..bytes.end], 0);
            renumbering.of(reader.read_var_u32()?).encode(&mut copy);
            copied_to = position + reader.current_position();
        }
        copy.extend_from_slice(&self.module[copied_to..bytes.end]);
        Ok(copy)
    }

    /// The position of every function index, but for those of the exports and the names.
    fn references(&self) -> Parsed<Vec<usize>> {
        let mut found = Vec::new();
        let in_code = |mut code: OperatorsReader, found: &mut Vec<_>| -> Parsed<()> {
            while !code.eof() {
                if let (Operator::Call { .. } | Operator::ReturnCall { .. } | Operator::RefFunc { .. }, opcode) =
                    code.read_with_offset()?
                {
                    found.push(opcode as usize + 1);
                }
            }
            Ok(())
        };
        for payload in Parser::new(0).parse_all(self.module) {
            match payload? {
                Payload::CodeSectionEntry(body) => in_code(body.get_operators_reader()?, &mut found)?,
                Payload::StartSection { range, .. } => found.push(range.start as usize),
                Payload::GlobalSection(globals) => {
                    for global in globals {
                        in_code(global?.init_expr.get_operators_reader(), &mut found)?;
                    }
                }
                Payload::ElementSection(elements) => {
                    for element in elements {
                        match element?.items {
                            ElementItems::Functions(indexes) => {
                                found.extend(entries(indexes)?.into_iter().map(|(_, bytes)| bytes.start));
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
        Ok(found)
    }
}

fn names_in<'a>(payload: &Payload<'a>) -> Option<NameSectionReader<'a>> {
    let Payload::CustomSection(section) = payload else { return None };
    if let KnownCustom::Name(names) = section.as_known() { Some(names) } else { None }
}

/// Envoy prints these in the backtrace of a trap, and reads no other names.
fn function_names(names: NameSectionReader, renumbering: &Renumbering) -> NameSection {
    let mut named = BTreeMap::new();
    for subsection in names.map_while(Result::ok) {
        if let Name::Function(functions) = subsection {
            let functions = functions.into_iter().map_while(Result::ok);
            named.extend(functions.map(|function| (renumbering.of(function.index), function.name)));
        }
    }
    let mut map = NameMap::new();
    for (index, name) in named {
        map.append(index, name);
    }
    let mut section = NameSection::new();
    section.functions(&map);
    section
}

/// A section's content, with more entries behind its own.
fn extended(content: &[u8], more: &Entries) -> Parsed<Vec<u8>> {
    let mut reader = BinaryReader::new(content, 0);
    let mut data = Vec::new();
    reader.read_var_u32()?.saturating_add(more.count).encode(&mut data);
    Ok([&data, &content[reader.current_position()..], &more.bytes].concat())
}

#[cfg(test)]
mod tests {
    use wasm_encoder as encoder;

    use super::*;

    /// Imports a call that stock Envoy lacks and the log, in that order. Its one function calls both, and its table holds both.
    fn sample() -> Vec<u8> {
        let mut types = encoder::TypeSection::new();
        types.ty().function([], [encoder::ValType::I32]);
        let mut imports = encoder::ImportSection::new();
        imports.import("env", "proxy_get_upstream_hosts", encoder::EntityType::Function(0));
        imports.import("env", "proxy_log", encoder::EntityType::Function(0));
        let mut functions = encoder::FunctionSection::new();
        functions.function(0);
        let mut exports = encoder::ExportSection::new();
        exports.export(HIGRESS_MARKER, encoder::ExportKind::Func, 2).export("log", encoder::ExportKind::Func, 1);
        let mut elements = encoder::ElementSection::new();
        elements.declared(encoder::Elements::Functions([0, 1, 2][..].into()));
        let mut body = encoder::Function::new([]);
        let padded_call_of_the_first = [0x10, 0x80, 0x80, 0x80, 0x80, 0x00];
        body.raw(padded_call_of_the_first).instructions().drop().call(1).end();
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
        assert_eq!(outline.changes(), [Change::Marker, Change::FailingImport("proxy_get_upstream_hosts".into())]);

        let adapted = outline.adapted().unwrap();
        let after = Outline::read(&adapted).unwrap();
        assert_eq!(after.import_names().collect::<Vec<_>>(), ["proxy_log"]);
        assert_eq!(after.changes(), []);
        let [log, own, stub] = [0, 1, 2];
        assert_eq!(Vec::from_iter(after.exports.iter().map(|export| export.index as u8)), [own, log]);
        let references: Vec<_> = after.references().unwrap().into_iter().map(|position| adapted[position]).collect();
        let table = [stub, log, own];
        let in_own_code = [stub, log];
        let in_stub = [log];
        assert_eq!(references, [&table[..], &in_own_code, &in_stub].concat());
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
