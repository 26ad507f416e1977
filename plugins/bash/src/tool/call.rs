//! Calling a tool while the shell's other stages go on.

use std::cell::Cell;
use std::rc::Rc;

use mortise_sdk::tools::{Call, Reply};

use super::flags::Arguments;
use crate::runtime;

/// Half of what the host lets one call hold, because a cancelled call counts until it has stopped.
/// More wait here for their turn.
const MAX_CALLS: usize = 16;

thread_local! {
    static UNDER_WAY: Cell<usize> = const { Cell::new(0) };
}

struct Turn;

impl Turn {
    async fn take() -> Self {
        while UNDER_WAY.get() == MAX_CALLS {
            runtime::others().await;
        }
        UNDER_WAY.set(UNDER_WAY.get() + 1);
        Self
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if UNDER_WAY.replace(UNDER_WAY.get() - 1) == MAX_CALLS {
            runtime::poll_again();
        }
    }
}

/// An error says why the call was not made. Dropping the future cancels the call.
pub async fn make(name: &str, arguments: &Arguments) -> Result<Reply, String> {
    let _turn = Turn::take().await;
    let call = Call::start(name, arguments).map_err(|refusal| refusal.to_string())?;
    runtime::end_of(&Rc::new(call.ended().map_err(|error| error.to_string())?)).await;
    Ok(call.finish())
}
