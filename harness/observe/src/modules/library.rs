//! Makes sure that a file is a Golang filter which can run here, before Envoy loads it (H30).

use std::collections::BTreeSet;
use std::env::consts::ARCH;

use itertools::join;
use memchr::memmem::find;
use object::read::elf::ElfFile64;
use object::{Architecture, Endianness, Object, ObjectKind, ObjectSymbol};

use crate::instrument::GOLANG_HOST;

/// Every function of the ABI has a name that starts with this.
const PREFIX: &str = "envoyGo";
const HOOKS: [&str; 8] = [
    "envoyGoFilterOnHttpHeader",
    "envoyGoFilterOnHttpData",
    "envoyGoFilterOnHttpLog",
    "envoyGoFilterOnHttpDestroy",
    "envoyGoFilterNewHttpPluginConfig",
    "envoyGoFilterMergeHttpPluginConfig",
    "envoyGoFilterDestroyHttpPluginConfig",
    "envoyGoRequestSemaDec",
];
/// The ABI has no version. This export came in the release in which the hooks began to take a `processState`.
const SINCE_1_31: &str = "envoyGoFilterCleanUp";
/// This import came in the release in which `ClearRouteCache` got its second argument.
const SINCE_1_33: &str = "envoyGoFilterHttpAddData";
/// Go's table of functions lists only those that something may call, even in a stripped library.
const CALLS_INJECT_DATA: &[u8] = b"._Cfunc_envoyGoFilterHttpInjectData";
const DIALS: &[u8] = b"net.(*Dialer).DialContext";
const SDK_IN_BUILD_INFO: &[u8] = b"\ndep\tgithub.com/envoyproxy/envoy\t";

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unfit {
    #[error("it is no shared library for 64-bit Linux. Build it there, with `go build -buildmode=c-shared`")]
    NoLibrary,
    #[error("it is built for {0}, and Envoy runs on {ARCH} here")]
    OtherProcessor(String),
    #[error("it does not export {0}. Its main package must import the SDK's package `http`")]
    NoHook(&'static str),
    #[error(
        "it is built with the Go SDK of Envoy 1.30 or earlier{}, which has another ABI. Build it with that of 1.31 or later",
        .0.as_ref().map(|sdk| format!(" ({sdk})")).unwrap_or_default()
    )]
    OldAbi(Option<String>),
    #[error("it needs {}, which no Envoy that chainproof knows has", join(.0, ", "))]
    UnknownAbi(Vec<String>),
}

/// What the harness knows of a library.
#[derive(Debug, Default)]
pub struct Library {
    /// Where Envoy finds it.
    pub path: String,
    pub can_inject: bool,
    pub can_refresh_route: bool,
    pub can_dial: bool,
    /// Its imports that the host lacks.
    pub unknown_calls: Vec<String>,
}

/// The functions of the ABI in a library's dynamic symbols.
#[derive(Default)]
struct Symbols<'a> {
    exports: BTreeSet<&'a str>,
    imports: BTreeSet<&'a str>,
}

impl<'a> Symbols<'a> {
    fn read(bytes: &'a [u8]) -> Result<Self, Unfit> {
        let file = ElfFile64::<Endianness>::parse(bytes).map_err(|_| Unfit::NoLibrary)?;
        if file.kind() != ObjectKind::Dynamic {
            return Err(Unfit::NoLibrary);
        }
        let processor = match file.architecture() {
            Architecture::X86_64 => "x86_64".to_owned(),
            other => format!("{other:?}").to_lowercase(),
        };
        if processor != ARCH {
            return Err(Unfit::OtherProcessor(processor));
        }
        let mut symbols = Self::default();
        for symbol in file.dynamic_symbols() {
            let side = if symbol.is_undefined() { &mut symbols.imports } else { &mut symbols.exports };
            side.extend(symbol.name().ok().filter(|name| name.starts_with(PREFIX)));
        }
        Ok(symbols)
    }
}

/// The module and version of the SDK, or of what replaces it.
fn sdk(bytes: &[u8]) -> Option<String> {
    let start = find(bytes, SDK_IN_BUILD_INFO)?;
    let text = String::from_utf8_lossy(&bytes[start + 1..bytes.len().min(start + 400)]);
    let line = text.lines().nth(1).filter(|line| line.starts_with("=>")).or(text.lines().next())?;
    Some(chainproof_text::printable(&join(line.split('\t').skip(1).take(2), " ")))
}

impl Library {
    /// All but its path.
    pub(super) fn read(bytes: &[u8]) -> Result<Self, Unfit> {
        Self::of(&Symbols::read(bytes)?, bytes)
    }

    fn of(symbols: &Symbols, bytes: &[u8]) -> Result<Self, Unfit> {
        if symbols.exports.contains(HOOKS[0]) && !symbols.exports.contains(SINCE_1_31) {
            return Err(Unfit::OldAbi(sdk(bytes)));
        }
        if let Some(hook) = HOOKS.into_iter().find(|hook| !symbols.exports.contains(hook)) {
            return Err(Unfit::NoHook(hook));
        }
        let served = Symbols::read(GOLANG_HOST).unwrap_or_default().exports;
        Ok(Self {
            path: String::new(),
            can_inject: find(bytes, CALLS_INJECT_DATA).is_some(),
            can_refresh_route: symbols.imports.contains(SINCE_1_33),
            can_dial: find(bytes, DIALS).is_some(),
            unknown_calls: symbols.imports.difference(&served).map(|&name| name.to_owned()).collect(),
        })
    }

    /// A library with a call that the host lacks may differ from it in other ways too.
    pub(super) fn check_for_host(&self) -> Result<(), Unfit> {
        if self.unknown_calls.is_empty() { Ok(()) } else { Err(Unfit::UnknownAbi(self.unknown_calls.clone())) }
    }
}

#[cfg(all(test, target_os = "linux", target_env = "gnu"))]
mod tests {
    use super::*;

    const BUILD_INFO: &[u8] =
        b"mod\tx\ndep\tgithub.com/envoyproxy/envoy\tv1.33.1\n=>\texample.com/fork\tv0.0.1\th1:x\n\nbuild\t-race";

    #[test]
    fn h30_a_library_is_told_by_its_symbols() {
        let current = [&HOOKS[..], &[SINCE_1_31]].concat();
        let cases: [(&[&str], &[&str], _); 6] = [
            (&current, &["envoyGoFilterHttpContinue"], Ok(false)),
            (&current, &[SINCE_1_33, "envoyGoFilterUpstreamConnect"], Ok(true)),
            (&current, &["envoyGoFilterHttpFly"], Err(Unfit::UnknownAbi(vec!["envoyGoFilterHttpFly".into()]))),
            (&HOOKS, &[], Err(Unfit::OldAbi(Some("example.com/fork v0.0.1".into())))),
            (&[HOOKS[0], SINCE_1_31], &[], Err(Unfit::NoHook(HOOKS[1]))),
            (&[], &[], Err(Unfit::NoHook(HOOKS[0]))),
        ];
        for (exports, imports, expected) in cases {
            let symbols =
                Symbols { exports: exports.iter().copied().collect(), imports: imports.iter().copied().collect() };
            let can_refresh = |library: Library| library.check_for_host().map(|()| library.can_refresh_route);
            assert_eq!(Library::of(&symbols, BUILD_INFO).and_then(can_refresh), expected, "{exports:?} {imports:?}");
        }
    }

    #[test]
    fn h30_a_file_of_another_kind_is_refused() {
        const MACHINE_OFFSET: usize = 18;
        const MACHINE_S390: u8 = 22;
        let mut foreign = GOLANG_HOST.to_vec();
        foreign[MACHINE_OFFSET] = MACHINE_S390;
        for (bytes, expected) in [
            (&b"\0asm\x01\0\0\0"[..], Unfit::NoLibrary),
            (&GOLANG_HOST[..2000], Unfit::NoLibrary),
            (&foreign, Unfit::OtherProcessor("s390x".into())),
            (GOLANG_HOST, Unfit::NoHook(HOOKS[0])),
        ] {
            assert_eq!(Library::read(bytes).unwrap_err(), expected);
        }
    }
}
