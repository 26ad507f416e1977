//! HTML as text, marked up like Markdown but never escaped, so that what a model copies from it,
//! such as `snake_case`, is what the page said.

use html2text::render::TextDecorator;

/// Wider than any paragraph, so that only the page's own line breaks appear.
const WIDTH: usize = 100_000;

pub fn to_text(html: &str) -> Result<String, html2text::Error> {
    let config = html2text::config::with_decorator(Marks::default())
        .allow_width_overflow()
        .no_table_borders();
    let text = config.string_from_read(html.as_bytes(), WIDTH)?;
    Ok(text.trim().lines().map(str::trim_end).collect::<Vec<_>>().join("\n"))
}

#[derive(Default)]
struct Marks {
    open_links: Vec<String>,
}

macro_rules! around {
    ($($start:ident, $end:ident: $mark:literal;)*) => {$(
        fn $start(&self) -> (String, ()) {
            ($mark.into(), ())
        }

        fn $end(&self) -> String {
            $mark.into()
        }
    )*};
}

impl TextDecorator for Marks {
    type Annotation = ();

    around! {
        decorate_em_start, decorate_em_end: "";
        decorate_strong_start, decorate_strong_end: "";
        decorate_strikeout_start, decorate_strikeout_end: "~~";
        decorate_code_start, decorate_code_end: "`";
    }

    fn decorate_link_start(&mut self, url: &str) -> (String, ()) {
        self.open_links.push(url.to_owned());
        ("[".into(), ())
    }

    fn decorate_link_end(&mut self) -> String {
        self.open_links.pop().map_or_else(|| "]".into(), |url| format!("]({url})"))
    }

    fn decorate_image(&mut self, _: &str, description: &str) -> (String, ()) {
        (format!("[image: {description}]"), ())
    }

    fn decorate_preformat_first(&self) {}

    fn decorate_preformat_cont(&self) {}

    fn header_prefix(&self, level: usize) -> String {
        "#".repeat(level) + " "
    }

    fn quote_prefix(&self) -> String {
        "> ".into()
    }

    fn unordered_item_prefix(&self) -> String {
        "- ".into()
    }

    fn ordered_item_prefix(&self, number: i64) -> String {
        format!("{number}. ")
    }

    fn make_subblock_decorator(&self) -> Self {
        Self::default()
    }
}
