//! The settings that shape plugins' machine code.
//!
//! The bundled plugins are compiled when Mortise is built, by this crate's program. The sandbox can
//! run that code only because it starts from the same settings.

use wasmtime::Config;

pub fn config() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true);
    // wasmtime walks a guest's stack without the first, and bundled plugins have no lines to map to.
    config.native_unwind_info(false).generate_address_map(false);
    config
}
