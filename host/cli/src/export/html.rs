//! The only ways in which a session's text enters the page.

use mortise_tui::text::harmless;
use pulldown_cmark::html::push_html;
use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};
use url::Url;

const OPTIONS: Options =
    Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH).union(Options::ENABLE_TASKLISTS);

/// For an element or a quoted attribute. Control characters are spelt out, as at a terminal.
pub fn text(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;")];
    let escape = |text: String, (character, entity)| text.replace(character, entity);
    entities.into_iter().fold(harmless(text).into_owned(), escape)
}

/// HTML in it is shown as its source, an image as a link, and a link that is not to the web as text.
pub fn markdown(source: &str) -> String {
    let source = harmless(source);
    let mut endings = Vec::new();
    let events = Parser::new_ext(&source, OPTIONS).map(|event| match event {
        Event::Html(html) | Event::InlineHtml(html) => Event::Text(html),
        Event::Start(Tag::HtmlBlock) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
        Event::Start(
            Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. },
        ) => {
            let url = Url::parse(&dest_url).ok();
            let (start, end) = match url.filter(|url| matches!(url.scheme(), "http" | "https")) {
                Some(url) => (
                    format!(r#"<a rel="noreferrer" href="{}">"#, text(url.as_str())),
                    "</a>".into(),
                ),
                None if matches!(link_type, LinkType::Autolink | LinkType::Email) => {
                    Default::default()
                }
                None => (String::new(), format!(" ({})", text(&dest_url))),
            };
            endings.push(end);
            Event::InlineHtml(start.into())
        }
        Event::End(TagEnd::Link | TagEnd::Image) => {
            Event::InlineHtml(endings.pop().unwrap_or_default().into())
        }
        event => event,
    });
    let mut html = String::new();
    push_html(&mut html, events);
    html
}

/// A unified diff, with its lines coloured.
pub fn diff(diff: &str) -> String {
    let lines = diff.lines().enumerate().map(|(place, line)| {
        let class = match line.bytes().next() {
            Some(b'+' | b'-') if place < 2 => "place",
            Some(b'@') => "place",
            Some(b'+') => "added",
            Some(b'-') => "removed",
            _ => "same",
        };
        format!("<span class=\"{class}\">{}\n</span>", text(line))
    });
    format!("<pre class=\"diff\">{}</pre>", lines.collect::<String>())
}

/// A browser drops a line break at the very start, so there is one to spare.
pub fn verbatim(source: &str) -> String {
    format!("<pre>\n{}</pre>", text(source))
}

/// `data` is Base64.
pub fn image(mime_type: &str, data: &str) -> String {
    format!(r#"<img alt="An image" src="data:{};base64,{}">"#, text(mime_type), text(data))
}
