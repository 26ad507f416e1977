//! The host's side of one instance.

use std::sync::{Arc, Weak};
use std::time::SystemTime;

use mortise_core::Progress;
use tokio_util::sync::CancellationToken;
use wasmtime::component::ResourceTable;
use wasmtime::{Engine, Store};
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::bindings::progress;
use crate::clock::GuestClock;
use crate::files::Files;
use crate::gate::Gate;
use crate::limits::{MAX_HANDLES, MAX_RANDOM_BYTES, MAX_TRANSFER_BYTES, MemoryBudget};
use crate::registry::Registry;
use crate::user::Attention;
use crate::{crew, model, net, sql, state};

const MAX_PROGRESS_BYTES: usize = 64 << 10;

pub(crate) struct Guest {
    pub(crate) gate: Arc<Gate>,
    pub(crate) table: ResourceTable,
    pub(crate) files: Files,
    pub(crate) connections: sql::Connections,
    pub(crate) state: Option<state::Store>,
    pub(crate) attention: Attention,
    pub(crate) model_uses: model::Uses,
    /// The commands that it serves to its native programs.
    pub(crate) service: Weak<mortise_jail::Service>,
    /// When it started its first jailed program, by the clock that dates files.
    pub(crate) first_program: Option<SystemTime>,
    /// Present during a tool's call only.
    pub(crate) crew: Option<crew::Member>,
    /// Present during `init` only.
    pub(crate) registry: Option<Registry>,
    /// Fires when this instance must stop, which may be before the call does.
    pub(crate) stop: CancellationToken,
    wasi: WasiCtx,
    http: WasiHttpCtx,
    http_hooks: net::Hooks,
    progress: Progress,
    memory: MemoryBudget,
}

impl Guest {
    /// What every guest gets of WASI, before its streams, arguments and variables.
    pub(crate) fn wasi() -> WasiCtxBuilder {
        let mut wasi = WasiCtx::builder();
        wasi.allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(MAX_RANDOM_BYTES);
        wasi
    }

    pub(crate) fn store(
        engine: &Engine,
        gate: &Arc<Gate>,
        mut wasi: WasiCtxBuilder,
        stop: CancellationToken,
        progress: Progress,
    ) -> Store<Self> {
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        let guest = Self {
            gate: Arc::clone(gate),
            table,
            files: Files::new(Arc::clone(gate)),
            connections: sql::Connections::default(),
            state: None,
            attention: Attention::default(),
            model_uses: model::Uses::default(),
            service: Weak::new(),
            first_program: None,
            crew: None,
            registry: None,
            stop,
            wasi: wasi.monotonic_clock(GuestClock(Arc::clone(&gate.clock))).build(),
            http: WasiHttpCtx::new(),
            http_hooks: net::Hooks(Arc::clone(gate)),
            progress,
            memory: MemoryBudget::new(Arc::clone(&gate.usage)),
        };
        let mut store = Store::new(engine, guest);
        store.limiter(|guest| &mut guest.memory);
        store.set_hostcall_fuel(MAX_TRANSFER_BYTES);
        store
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, hooks: &mut self.http_hooks, table: &mut self.table }
    }
}

impl progress::Host for Guest {
    fn report(&mut self, text: String) {
        (self.progress)(&text[..text.floor_char_boundary(MAX_PROGRESS_BYTES)]);
    }
}
