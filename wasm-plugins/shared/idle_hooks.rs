//! The hooks that a dynamic module has no use for. Each returns the module's own `CONTINUE`.

/// Envoy refuses a module that lacks a hook. These ignore their arguments, which the C ABI allows.
macro_rules! idle_hooks {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> u32 {
            CONTINUE
        }
    )*};
}
