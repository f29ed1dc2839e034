//! The builds of the native tracer, and which of them an Envoy can load.

use chainproof_envoy::Version;

/// The tracer as it is built for one module ABI.
pub struct NativeTracer {
    /// What a filter's config calls it.
    pub(super) module: &'static str,
    /// Empty on a platform where Envoy could not load it.
    pub library: &'static [u8],
    /// Before 1.38 the ABI is a hash that may change with any release, so a build fits only the one that it was made
    /// for.
    fits: fn(Version) -> bool,
}

pub static NATIVE_TRACERS: [NativeTracer; 3] = [
    NativeTracer {
        module: "chainproof_1_36",
        library: include_bytes!(concat!(env!("OUT_DIR"), "/native-1_36.so")),
        fits: |envoy| envoy == Version(1, 36, 4),
    },
    NativeTracer {
        module: "chainproof_1_37",
        library: include_bytes!(concat!(env!("OUT_DIR"), "/native-1_37.so")),
        fits: |envoy| envoy == Version(1, 37, 0),
    },
    NativeTracer {
        module: "chainproof",
        library: include_bytes!(concat!(env!("OUT_DIR"), "/native-stable.so")),
        fits: |envoy| envoy >= Version(1, 38, 0),
    },
];

impl NativeTracer {
    pub fn for_envoy(version: Version) -> Option<&'static Self> {
        NATIVE_TRACERS.iter().find(|tracer| (tracer.fits)(version) && !tracer.library.is_empty())
    }

    /// The name under which Envoy looks for it.
    pub fn file(&self) -> String {
        format!("lib{}.so", self.module)
    }
}

#[cfg(all(test, target_os = "linux", target_env = "gnu"))]
mod tests {
    use super::*;

    #[test]
    fn each_pinned_envoy_has_one_and_no_other_old_release_does() {
        for pin in chainproof_envoy::pinned() {
            assert!(NativeTracer::for_envoy(pin).is_some(), "{pin}");
        }
        for other in [Version(1, 35, 0), Version(1, 36, 5), Version(1, 37, 1)] {
            assert!(NativeTracer::for_envoy(other).is_none(), "{other}");
        }
    }
}
