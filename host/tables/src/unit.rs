//! What stands beside a number to say what it counts: a currency, or `%`.

use std::fmt;

const SIGNS: &str = "$¢£¤¥֏؋৳฿៛﷼＄￡￥￦円元圓원";
/// The ISO codes, but for those that are also words for goods, and local abbreviations.
const NAMES: &str = "AED ARS AUD BDT BGN BHD BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP HKD HUF IDR \
    ILS INR ISK JPY KES KRW KWD KZT MAD MXN MYR NGN NOK NZD PHP PKR PLN QAR RMB RON RSD RUB SAR SEK \
    SGD THB TRY TWD UAH USD VND ZAR Fr Ft Kč R RM Rp Rs TL kr Kr lei zł đ Ł грн лв руб บาท";
/// Each is given as the first of its group. `Ł` is what a wrong guess at an encoding makes of `£`.
const SYNONYMS: &[&[&str]] = &[
    &["€", "EUR"],
    &["£", "GBP", "￡", "Ł"],
    &["₹", "INR", "Rs"],
    &["¥", "￥"],
    &["円", "JPY"],
    &["₩", "KRW", "￦", "원"],
    &["₫", "VND", "đ"],
    &["Rp", "IDR"],
    &["USD", "US$"],
    &["zł", "PLN"],
    &["kr", "Kr"],
];
const WITHOUT_CENTS: [&str; 5] = ["円", "₩", "₫", "Rp", "CLP"];

/// Its text, filled up with zeros.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Unit([u8; 12]);

impl Unit {
    pub(crate) fn of(text: &str) -> Option<Self> {
        let text = text.strip_suffix('.').unwrap_or(text);
        // Capitals say whose dollar it is.
        let sign = text.trim_matches(|c: char| c.is_ascii_uppercase());
        let is_sign = sign.chars().count() == 1
            && text.len() - sign.len() <= 3
            && sign.starts_with(|c| matches!(c, '₠'..='⃀') || SIGNS.contains(c));
        if !(is_sign || text == "%" || NAMES.split(' ').any(|name| name == text)) {
            return None;
        }
        let text = SYNONYMS.iter().find(|group| group.contains(&text)).map_or(text, |it| it[0]);
        let mut bytes = [0; 12];
        bytes.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
        Some(Self(bytes))
    }

    /// The currency that a cell's format shows, as `[$€-407]#,##0.00` and `0 "kr"` do.
    pub(crate) fn of_format(code: &str) -> Option<Self> {
        let mut shown = String::new();
        let mut rest = code.chars().take_while(|&c| c != ';');
        while let Some(next) = rest.next() {
            match next {
                // These two make room, and show nothing.
                '_' | '*' => _ = rest.next(),
                '[' => {
                    let inside: String = rest.by_ref().take_while(|&c| c != ']').collect();
                    shown.extend(inside.strip_prefix('$').and_then(|it| it.split('-').next()));
                }
                _ if "#0?,.()-+%\"\\ ".contains(next) => {}
                _ => shown.push(next),
            }
        }
        Self::of(&shown)
    }

    pub(crate) fn is_percent(self) -> bool {
        self.0[0] == b'%'
    }

    pub(crate) fn has_cents(self) -> bool {
        !WITHOUT_CENTS.contains(&self.text())
    }

    pub(crate) fn text(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default().trim_end_matches('\0')
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}
