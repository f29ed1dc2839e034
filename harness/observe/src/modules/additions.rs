//! What the adapter adds to a module. Each addition goes at the end of its section.

use std::collections::HashMap;

use wasm_encoder::{
    Encode, EntityType, ExportKind, Function, InstructionSink, MemArg, MemArgTarget, RefType, SectionId, TableType,
};

/// Unaligned, in the module's memory.
pub(super) const ANYWHERE: MemArg = MemArg { offset: 0, align: 0, target: MemArgTarget::Memory(0), ordering: None };

const FUNCTION_TYPE: u8 = 0x60;

/// A function of stock Envoy's that added code calls. Its parameters and its status are all `i32`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct HostCall {
    pub name: &'static str,
    pub parameters: usize,
}

pub(super) const LOG: HostCall = HostCall { name: "proxy_log", parameters: 3 };

#[derive(Clone, Copy)]
pub(super) enum LogLevel {
    Warning = 3,
    Error = 4,
}

/// The entries that go at the end of one section.
#[derive(Default)]
pub(super) struct Entries {
    pub count: u32,
    pub bytes: Vec<u8>,
}

/// The size of each index space, which is also the index of its next entry.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub types: u32,
    pub functions: u32,
    pub tables: u32,
}

pub(super) struct Additions {
    pub counts: Counts,
    /// The index of each function that the adapted module imports.
    pub imports: HashMap<String, u32>,
    sections: HashMap<u8, Entries>,
}

impl Additions {
    pub fn new(counts: Counts) -> Self {
        Self { counts, imports: HashMap::new(), sections: HashMap::new() }
    }

    pub fn to(&self, section: u8) -> Option<&Entries> {
        self.sections.get(&section)
    }

    fn entry(&mut self, section: SectionId) -> &mut Vec<u8> {
        let entries = self.sections.entry(section as u8).or_default();
        entries.count += 1;
        &mut entries.bytes
    }

    /// The type of a function that takes and gives `i32` alone.
    pub fn signature(&mut self, parameters: usize, results: usize) -> u32 {
        let entry = self.entry(SectionId::Type);
        entry.push(FUNCTION_TYPE);
        for count in [parameters, results] {
            vec![wasm_encoder::ValType::I32; count].as_slice().encode(entry);
        }
        next(&mut self.counts.types)
    }

    /// Imports come first among the functions, so call this before any is counted but those.
    pub fn import(&mut self, call: HostCall) {
        if !self.imports.contains_key(call.name) {
            let signature = self.signature(call.parameters, 1);
            let entry = self.entry(SectionId::Import);
            "env".encode(entry);
            call.name.encode(entry);
            EntityType::Function(signature).encode(entry);
            self.imports.insert(call.name.to_owned(), next(&mut self.counts.functions));
        }
    }

    /// The index of a call that has been imported.
    pub fn index_of(&self, call: HostCall) -> u32 {
        self.imports[call.name]
    }

    pub fn function(&mut self, signature: u32, body: &Function) -> u32 {
        signature.encode(self.entry(SectionId::Function));
        body.encode(self.entry(SectionId::Code));
        next(&mut self.counts.functions)
    }

    /// An empty table of functions, which can grow.
    pub fn table(&mut self) -> u32 {
        TableType { element_type: RefType::FUNCREF, table64: false, minimum: 0, maximum: None, shared: false }
            .encode(self.entry(SectionId::Table));
        next(&mut self.counts.tables)
    }

    pub fn export(&mut self, name: &str, function: u32) {
        let entry = self.entry(SectionId::Export);
        name.encode(entry);
        ExportKind::Func.encode(entry);
        function.encode(entry);
    }

    /// Writes code that logs the message.
    pub fn log(&self, code: &mut InstructionSink, level: LogLevel, message: &str) {
        with_borrowed_memory(code, message.len(), |code| {
            for (word, address) in words(message.as_bytes()) {
                code.i32_const(address).i64_const(word).i64_store(ANYWHERE);
            }
            code.i32_const(level as i32).i32_const(0).i32_const(message.len() as i32).call(self.index_of(LOG)).drop();
        });
    }
}

pub(super) fn next(count: &mut u32) -> u32 {
    std::mem::replace(count, count.saturating_add(1))
}

/// The bytes in eights, each with its offset. The last is filled with zeros.
pub(super) fn words(bytes: &[u8]) -> impl Iterator<Item = (i64, i32)> {
    let word = |chunk: &[u8]| {
        let mut word = [0; 8];
        word[..chunk.len()].copy_from_slice(chunk);
        i64::from_le_bytes(word)
    };
    bytes.chunks(8).map(word).zip((0..).step_by(8))
}

/// No memory is known to be free, so `borrower` gets the first bytes. Their content waits on the operand stack.
pub(super) fn with_borrowed_memory(
    code: &mut InstructionSink,
    length: usize,
    borrower: impl FnOnce(&mut InstructionSink),
) {
    let addresses = (0..length as i32).step_by(8);
    for address in addresses.clone() {
        code.i32_const(address).i32_const(address).i64_load(ANYWHERE);
    }
    borrower(code);
    for _ in addresses {
        code.i64_store(ANYWHERE);
    }
}
