//! The words of a date, split as GNU's `date` splits them.

pub enum Word {
    Number {
        value: i64,
        digits: usize,
    },
    /// With `+` or `-`, which the last two parts of `2024-01-31` have too.
    Signed {
        value: i64,
        digits: usize,
    },
    /// The nanoseconds after a decimal point.
    Fraction(i64),
    /// In lower case.
    Name(String),
    Mark(u8),
}

/// Last first.
#[derive(Default)]
pub struct Words(Vec<Word>);

fn take<'a>(rest: &mut &'a str, is_wanted: fn(&u8) -> bool) -> &'a str {
    let (taken, after) = rest.split_at(rest.bytes().take_while(is_wanted).count());
    *rest = after;
    taken
}

impl Words {
    pub fn split(text: &str) -> Option<Self> {
        let mut words = Vec::new();
        let mut rest = text.trim_ascii();
        while let Some(&first) = rest.as_bytes().first() {
            if !first.is_ascii_alphanumeric() {
                rest = rest.get(1..)?;
            }
            let word = match first {
                b'0'..=b'9' => {
                    let digits = take(&mut rest, u8::is_ascii_digit);
                    let number = Word::Number { value: digits.parse().ok()?, digits: digits.len() };
                    if let [b'.' | b',', b'0'..=b'9', ..] = rest.as_bytes() {
                        words.push(number);
                        rest = &rest[1..];
                        let digits = take(&mut rest, u8::is_ascii_digit);
                        Word::Fraction(format!("{digits:0<9.9}").parse().ok()?)
                    } else {
                        number
                    }
                }
                b'+' | b'-' => {
                    rest = rest.trim_ascii_start();
                    let digits = take(&mut rest, u8::is_ascii_digit);
                    let value: i64 = digits.parse().ok()?;
                    let value = if first == b'-' { -value } else { value };
                    Word::Signed { value, digits: digits.len() }
                }
                b':' | b'/' | b',' => Word::Mark(first),
                _ if first.is_ascii_alphabetic() => {
                    Word::Name(take(&mut rest, u8::is_ascii_alphabetic).to_ascii_lowercase())
                }
                _ => return None,
            };
            words.push(word);
            rest = rest.trim_ascii_start();
        }
        words.reverse();
        Some(Self(words))
    }

    pub fn next(&mut self) -> Option<Word> {
        self.0.pop()
    }

    /// Takes the next word if `read` makes something of it.
    fn accept<T>(&mut self, read: impl FnOnce(&Word) -> Option<T>) -> Option<T> {
        read(self.0.last()?).inspect(|_| drop(self.0.pop()))
    }

    pub fn name<T>(&mut self, read: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        self.accept(|word| if let Word::Name(name) = word { read(name) } else { None })
    }

    pub fn mark(&mut self, wanted: u8) -> bool {
        self.accept(|word| matches!(word, Word::Mark(mark) if *mark == wanted).then_some(()))
            .is_some()
    }

    pub fn number(&mut self) -> Option<i64> {
        self.accept(|word| if let Word::Number { value, .. } = word { Some(*value) } else { None })
    }

    /// Only one with four digits.
    pub fn year(&mut self) -> Option<i64> {
        self.accept(|word| match word {
            Word::Number { value, digits: 4 } => Some(*value),
            _ => None,
        })
    }

    /// With how many digits it has.
    pub fn signed(&mut self) -> Option<(i64, usize)> {
        self.accept(|word| match word {
            Word::Signed { value, digits } => Some((*value, *digits)),
            _ => None,
        })
    }

    /// 0 if no fraction follows.
    pub fn nanoseconds(&mut self) -> i64 {
        self.accept(|word| if let Word::Fraction(it) = word { Some(*it) } else { None })
            .unwrap_or(0)
    }

    pub fn has_number(&self) -> bool {
        matches!(self.0.last(), Some(Word::Number { .. }))
    }

    /// Whether the number just taken was an hour.
    pub fn has_clock(&self) -> bool {
        match self.0.last() {
            Some(Word::Name(name)) => name == "am" || name == "pm",
            next => matches!(next, Some(Word::Mark(b':'))),
        }
    }
}
