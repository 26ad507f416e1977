//! The scale of the values, and how they are written.

use crate::Kind;
use crate::data::Data;

const INTERVALS: f64 = 5.0;

pub struct Axis {
    pub ticks: Vec<f64>,
    step: f64,
    low: f64,
    high: f64,
}

impl Axis {
    pub fn of(data: &Data) -> Self {
        let (mut low, mut high) = bounds(data.values());
        // A bar's length must stand for its value. A line leaves zero out only if that would flatten it.
        if data.kind == Kind::Bar || low == high || high - low > low.abs().min(high.abs()) / 2.0 {
            low = low.min(0.0);
            high = high.max(0.0);
        }
        let is_whole = data.values().all(|value| value.fract() == 0.0);
        let least = if is_whole { 1.0 } else { (high.abs() * 1e-12).max(1e-100) };
        let rough = ((high - low) / INTERVALS).max(least);
        let power = 10_f64.powf(rough.log10().floor());
        let mut steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power);
        let step = steps.find(|&step| step >= rough * 0.8).unwrap_or(10.0 * power);

        let first = (low / step).floor();
        let count = ((high / step).ceil() - first).clamp(1.0, 20.0);
        let ticks = (0..=count as u32).map(|at| (first + f64::from(at)) * step).collect();
        Self { ticks, step, low: first * step, high: (first + count) * step }
    }

    /// From 0 to 1.
    pub fn place(&self, value: f64) -> f64 {
        ((value - self.low) / (self.high - self.low).max(f64::MIN_POSITIVE)).clamp(0.0, 1.0)
    }

    pub fn label(&self, tick: f64) -> String {
        with_decimals(tick, (-self.step.log10().floor()).max(0.0) as usize)
    }
}

pub fn bounds(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
}

/// With two decimals, or three digits of a small value.
pub fn spell(value: f64) -> String {
    let decimals = match value.abs() {
        _ if value.fract() == 0.0 => 0,
        ..0.1 => (2.0 - value.abs().log10().floor()) as usize,
        _ => 2,
    };
    with_decimals(value, decimals)
}

fn with_decimals(value: f64, decimals: usize) -> String {
    if value.abs() >= 1e15 || decimals > 12 {
        return format!("{value:.2e}");
    }
    let mut text = format!("{:.decimals$}", value.abs());
    let whole = text.find('.').unwrap_or(text.len());
    for at in (1..whole).rev().filter(|at| (whole - at).is_multiple_of(3)) {
        text.insert(at, ',');
    }
    if value < 0.0 { format!("-{text}") } else { text }
}
