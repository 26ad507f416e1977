//! What a gateway such as OpenRouter says that a reply cost, beside its token counts.

use mortise_core::Cost;
use serde_json::Value;

/// `None` unless `usage` accounts for the whole price.
pub(crate) fn billed(usage: &Value) -> Option<Cost> {
    let dollars = |value: &Value| value.as_f64().filter(|dollars| *dollars >= 0.0);
    let mut total = dollars(&usage["cost"])?;
    // With the user's own key at the provider behind it, `cost` is only the gateway's fee.
    if usage["is_byok"] == true {
        total += dollars(&usage["cost_details"]["upstream_inference_cost"])?;
    }
    total.is_finite().then_some(Cost { total })
}
