//! `current_time`.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use mortise_sdk::{Result, anyhow, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// Such as Asia/Tokyo; the user's own by default
    timezone: Option<String>,
}

#[derive(Serialize)]
struct Now {
    time: String,
    weekday: String,
    timezone: String,
}

/// The date and time now in a zone, with the weekday.
#[tool(needs = "env:TZ")]
fn current_time(args: Args) -> Result<Now> {
    let zone = match args.timezone.as_deref().map(str::trim).filter(|name| !name.is_empty()) {
        Some(name) => TimeZone::get(name).map_err(|_| {
            anyhow!(
                "`{name:.100}` is not a time zone. Use an IANA name such as Asia/Tokyo, or UTC."
            )
        })?,
        None => own_zone().unwrap_or(TimeZone::UTC),
    };
    let now = Timestamp::now().to_zoned_datetime(zone);
    Ok(Now {
        time: now.strftime("%FT%T%:z").to_string(),
        weekday: now.strftime("%A").to_string(),
        timezone: now.strftime("%:Q").to_string(),
    })
}

fn own_zone() -> Option<TimeZone> {
    calendar::zone(&std::env::var("TZ").ok()?)
}
