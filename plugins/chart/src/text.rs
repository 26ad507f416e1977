//! A chart in block characters, up to 76 cells wide.

use crate::Kind;
use crate::axis::{bounds, spell};
use crate::data::{Data, Series, shortened, width};

const BAR_CELLS: f64 = 36.0;
const MAX_LABEL_CELLS: usize = 24;
const PLOT_COLUMNS: usize = 56;
/// By eighths.
const PART_BARS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
const PART_COLUMNS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub fn draw(data: &Data) -> String {
    let mut lines = vec![data.title.clone()];
    lines.extend(match data.kind {
        Kind::Bar => bars(data),
        Kind::Line => plots(data),
    });
    lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
}

/// Each is shortened, and padded to the widest.
fn column<'a>(texts: impl Iterator<Item = &'a String>, cells: usize) -> Vec<String> {
    let texts: Vec<_> = texts.map(|text| shortened(text, cells)).collect();
    let widest = texts.iter().map(|text| width(text)).max().unwrap_or(0);
    texts.iter().map(|text| format!("{text}{} ", " ".repeat(widest - width(text)))).collect()
}

fn bars(data: &Data) -> Vec<String> {
    let has_names = data.series.len() > 1;
    let cells = if has_names { MAX_LABEL_CELLS / 2 } else { MAX_LABEL_CELLS };
    let labels = column(data.labels.iter(), cells);
    let names = column(data.series.iter().map(|series| &series.name), cells);
    let (low, high) = bounds(data.values().chain([0.0]));
    let length = |value: f64| value.abs() * BAR_CELLS / (high - low).max(f64::MIN_POSITIVE);
    let zero = length(low).round() as usize;

    let mut lines = Vec::new();
    for (at, label) in labels.iter().enumerate() {
        for (which, series) in data.series.iter().enumerate() {
            let label = if which == 0 { label.clone() } else { " ".repeat(width(label)) };
            let name = if has_names { &names[which] } else { "" };
            let value = series.values[at];
            let (left, right) = match value.unwrap_or(0.0) {
                value @ ..0.0 => ("█".repeat(length(value).round() as usize), String::new()),
                value => {
                    let eighths = (length(value) * 8.0).round() as usize;
                    (String::new(), "█".repeat(eighths / 8) + PART_BARS[eighths % 8])
                }
            };
            let figure = value.map_or("NULL".into(), spell);
            lines.push(format!("{label}{name}{left:>zero$}│{right} {figure}"));
        }
    }
    lines
}

/// One plot for each series, on a scale of its own.
fn plots(data: &Data) -> Vec<String> {
    let rows = match data.series.len() {
        1 => 8,
        2..=4 => 4,
        _ => 2,
    };
    let margin = data.values().map(|value| spell(value).len()).max().unwrap_or(0);
    let mut lines = Vec::new();
    for series in &data.series {
        let known =
            || series.values.iter().zip(&data.labels).filter_map(|(it, at)| Some(((*it)?, at)));
        let by_value = |one: &(f64, _), other: &(f64, _)| one.0.total_cmp(&other.0);
        let Some(((low, low_at), (high, high_at))) =
            known().min_by(by_value).zip(known().max_by(by_value))
        else {
            lines.push(format!("{}: all NULL", series.name));
            continue;
        };
        lines.push(format!(
            "{}: highest {} ({high_at}), lowest {} ({low_at})",
            series.name,
            spell(high),
            spell(low)
        ));
        // In eighths of a row. The lowest value still shows.
        let height = |value: f64| {
            let share = if high > low { (value - low) / (high - low) } else { 0.5 };
            1 + (share * (rows * 8 - 1) as f64).round() as usize
        };
        let heights: Vec<_> =
            resampled(series, &data.places).map(|it| it.map_or(0, height)).collect();
        for row in (0..rows).rev() {
            let figure = match row {
                0 => spell(low),
                _ if row == rows - 1 => spell(high),
                _ => String::new(),
            };
            let cell = |height: &usize| PART_COLUMNS[height.saturating_sub(row * 8).min(8)];
            lines.push(format!(
                "{figure:>margin$} │{}",
                heights.iter().map(cell).collect::<String>()
            ));
        }
    }
    let [first, last] =
        [0, data.labels.len() - 1].map(|at| shortened(&data.labels[at], MAX_LABEL_CELLS));
    let gap = " ".repeat(PLOT_COLUMNS.saturating_sub(width(&first) + width(&last)));
    lines.push(format!("{:margin$}  {first}{gap}{last}", ""));
    lines
}

/// For each column, the highest of the points in it, or else the line between its neighbours.
fn resampled(series: &Series, places: &[f64]) -> impl Iterator<Item = Option<f64>> {
    let column_of = |place: f64| place * (PLOT_COLUMNS - 1) as f64;
    (0..PLOT_COLUMNS).map(move |column| {
        let column = column as f64;
        let first = places.partition_point(|&place| column_of(place).round() < column);
        let end = places.partition_point(|&place| column_of(place).round() <= column);
        if first < end {
            return series.values[first..end].iter().flatten().copied().reduce(f64::max);
        }
        let before = first.checked_sub(1)?;
        let from = series.values[before]?;
        let to = (*series.values.get(first)?)?;
        let start = column_of(places[before]);
        Some(from + (to - from) * (column - start) / (column_of(places[first]) - start))
    })
}
