//! The plugins that ship inside the binary. The build script compiles them from `plugins/`, and
//! `host/precompile` packs them.

pub struct Bundled {
    pub name: &'static str,
    /// The component, for a machine that cannot run `packed_code` and so compiles its own.
    pub packed: &'static [u8],
    /// Its machine code, so that a first start waits for no compiler.
    pub packed_code: &'static [u8],
    /// Of the component.
    pub sha256: &'static str,
    /// A `wasi:cli` component, for the shell.
    pub is_command: bool,
    /// A user's plugin may have its name, or that of one of its tools, and is then used instead.
    pub gives_way: bool,
}

pub static PLUGINS: &[Bundled] = &include!(concat!(env!("OUT_DIR"), "/plugins.rs"));
