//! The plugins that ship inside the binary. The build script compiles them from `plugins/`.

pub struct Bundled {
    pub name: &'static str,
    /// The component, which is unpacked only to be compiled.
    pub deflated: &'static [u8],
    /// Of the component.
    pub sha256: &'static str,
    /// A `wasi:cli` component, for the shell.
    pub is_command: bool,
    /// It has one tool, of its own name, which is of no use without a bound database.
    pub needs_database: bool,
    /// A user's plugin may have its name, or that of one of its tools, and is then used instead.
    pub gives_way: bool,
}

pub static PLUGINS: &[Bundled] = &include!(concat!(env!("OUT_DIR"), "/plugins.rs"));
