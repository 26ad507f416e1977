//! Lists, pipelines, simple commands and redirections.

use std::cell::OnceCell;
use std::rc::Rc;

use bstr::ByteSlice;

use super::cursor::{Document, Parsed, Parser, ends_word, lacks};
use super::words::{Context, with_homes};
use super::{
    Assigned, Assignment, Chain, Command, Element, Kind, List, Part, Pipeline, Redirect, Simple,
    Target, Word, check_variable, literal, name_length,
};
use crate::Bytes;

const CLOSERS: &[&str] = &["then", "elif", "else", "fi", "do", "done", "esac", "}"];
const DECLARERS: &[&str] = &["declare", "export", "local", "readonly", "typeset"];

fn is_among(word: &[u8], all: &[&str]) -> bool {
    all.iter().any(|one| one.as_bytes() == word)
}

impl Parser<'_> {
    pub fn script(&mut self) -> Parsed<Vec<List>> {
        let (mut lines, mut line) = (Vec::new(), List::new());
        self.line_breaks()?;
        while !self.rest.is_empty() {
            line.push(self.chain()?);
            let separated = self.semicolon()?;
            if self.line_breaks()? {
                lines.push(std::mem::take(&mut line));
            } else if !separated && !self.rest.is_empty() {
                return self.unexpected();
            }
        }
        // An empty line is no command, and must leave the status as it is.
        lines.extend((!line.is_empty()).then_some(line));
        if self.documents.is_empty() {
            Ok(lines)
        } else {
            lacks("a here-document that is never closed")
        }
    }

    /// Commands up to a closing word or bracket. There may be none.
    pub fn list(&mut self) -> Parsed<List> {
        let mut list = List::new();
        self.line_breaks()?;
        while !matches!(self.peek(), None | Some(b')' | b';'))
            && !is_among(self.next_token(), CLOSERS)
        {
            list.push(self.chain()?);
            if !(self.semicolon()? | self.line_breaks()?) {
                break;
            }
        }
        Ok(list)
    }

    pub fn semicolon(&mut self) -> Parsed<bool> {
        self.blanks();
        match self.rest {
            [b'&', ..] => lacks("`&`"),
            [b';', b';' | b'&', ..] => Ok(false),
            _ => Ok(self.eat(";")),
        }
    }

    fn chain(&mut self) -> Parsed<Chain> {
        let mut chain = vec![self.pipeline(None)?];
        loop {
            let after_success = self.eat("&&");
            if !after_success && !self.eat("||") {
                return Ok(chain);
            }
            self.line_breaks()?;
            chain.push(self.pipeline(Some(after_success))?);
        }
    }

    fn pipeline(&mut self, after_success: Option<bool>) -> Parsed<Pipeline> {
        let negated = self.keyword("!");
        let mut stages = Vec::new();
        loop {
            let mut stage = self.nested(Self::command)?;
            let goes_on = !self.rest.starts_with(b"||") && self.eat("|");
            if goes_on && self.eat("&") {
                stage.redirects.push(Redirect { descriptor: 2, target: Target::Copy(1) });
            }
            stages.push(stage);
            if !goes_on {
                return Ok(Pipeline { after_success, negated, stages });
            }
            self.line_breaks()?;
        }
    }

    pub fn command(&mut self) -> Parsed<Command> {
        if is_among(self.next_token(), CLOSERS) {
            return self.unexpected();
        }
        let (line, mut redirects) = (self.line(), Vec::new());
        let kind = match self.compound()? {
            Some(kind) => kind,
            None => Kind::Simple(self.simple(&mut redirects)?),
        };
        while self.redirect(&mut redirects)? {}
        Ok(Command { kind, redirects, line })
    }

    fn simple(&mut self, redirects: &mut Vec<Redirect>) -> Parsed<Simple> {
        let (mut assignments, mut words, mut declared) = (Vec::new(), Vec::new(), Vec::new());
        let mut declares = false;
        loop {
            if self.redirect(redirects)? {
                continue;
            }
            if self.peek().is_none_or(ends_word) {
                break;
            }
            if (words.is_empty() || declares)
                && let Some(assignment) = self.assignment()?
            {
                if declares { &mut declared } else { &mut assignments }.push(assignment);
                continue;
            }
            declares |= words.is_empty() && is_among(self.next_token(), DECLARERS);
            self.words(&mut words)?;
        }
        if words.is_empty() && assignments.is_empty() && redirects.is_empty() {
            return self.unexpected();
        }
        let makes_arrays =
            |word: Bytes| word.starts_with(b"-") && word.find_byteset("aA").is_some();
        if declared.iter().any(|it: &Assignment| matches!(it.value, Assigned::One(_)))
            && words.iter().filter_map(literal).any(makes_arrays)
        {
            return lacks("declaring an array from a string");
        }
        // Each of these has rules of its own for whether such a variable outlasts it.
        let is_at = |at: usize, any: &[&str]| {
            words.get(at).and_then(literal).is_some_and(|word| is_among(&word, any))
        };
        if !assignments.is_empty()
            && (declares
                || is_at(0, &["let", "unset"])
                || (is_at(0, &["printf"]) && is_at(1, &["-v"])))
        {
            return lacks("a variable given for one builtin that sets variables");
        }
        // The shell's own handling of text follows one locale. A command can be given another.
        let lasting = if words.is_empty() { &assignments } else { &declared };
        let is_locale = |it: &&Assignment| it.name == "LANG" || it.name.starts_with("LC_");
        if let Some(locale) = lasting.iter().find(is_locale) {
            return lacks(&format!("a change of {}", locale.name));
        }
        if let Some(locale) = assignments.iter().find(is_locale) {
            let is_c = matches!(&locale.value, Assigned::One(it) if literal(&it.value).is_some_and(|name| name == b"C"));
            if is_at(0, &["printf"]) && !is_c {
                return lacks("`printf` in another locale");
            }
            self.survey.localized.extend(words.first().and_then(literal));
        }
        let words: Rc<[Word]> = words.into();
        self.survey.commands.push(Rc::clone(&words));
        Ok(Simple { assignments, words, declared })
    }

    /// `[key]`, if an assignment follows it.
    fn key(&mut self) -> Parsed<Option<Word>> {
        let start = self.rest;
        let stop = |at: &usize| {
            matches!(start[*at..], [b'\n', ..] | [b']', b'=', ..] | [b']', b'+', b'=', ..])
        };
        let end = (0..start.len()).find(stop).unwrap_or(start.len());
        self.budget.spend(end)?;
        if start.get(end) == Some(&b']') && self.eat("[") {
            let key = self.parts(Context::Subscript)?;
            if self.eat("]") && matches!(self.rest, [b'=', ..] | [b'+', b'=', ..]) {
                return Ok(Some(key));
            }
        }
        self.rest = start;
        Ok(None)
    }

    fn assignment(&mut self) -> Parsed<Option<Assignment>> {
        let start = self.rest;
        let name = self.take_text(name_length(start));
        let key = if !name.is_empty() && self.peek() == Some(b'[') { self.key()? } else { None };
        let appends = self.eat("+");
        if name.is_empty() || !self.eat("=") {
            self.rest = start;
            return Ok(None);
        }
        check_variable(&name)?;
        let value = if key.is_none() && self.eat("(") {
            Assigned::Array(self.elements()?)
        } else {
            let value = with_homes(self.parts(Context::Plain)?, true)?;
            self.note_path(&value);
            Assigned::One(Element { key, value })
        };
        Ok(Some(Assignment { name, appends, value }))
    }

    fn elements(&mut self) -> Parsed<Vec<Element<Word>>> {
        let mut elements = Vec::new();
        loop {
            self.line_breaks()?;
            if self.eat(")") {
                return if self.peek().is_none_or(ends_word) {
                    Ok(elements)
                } else {
                    self.unexpected()
                };
            }
            if self.peek() == Some(b'[')
                && let key @ Some(_) = self.key()?
            {
                self.expect("=")?;
                elements.push(Element { key, value: self.parts(Context::Plain)? });
            } else {
                let mut words = Vec::new();
                self.words(&mut words)?;
                words.iter().for_each(|word| self.note_path(word));
                elements.extend(words.into_iter().map(|value| Element { key: None, value }));
            }
        }
    }

    pub fn note_path(&mut self, word: &Word) {
        let is_relative = matches!(&word[..], [Part::Bare(text), ..] if !text.starts_with(b"/"));
        if !is_relative {
            self.survey.paths.push(word.clone());
        }
    }

    /// Takes one redirection, if there is one.
    fn redirect(&mut self, redirects: &mut Vec<Redirect>) -> Parsed<bool> {
        let token = self.next_token();
        let number = match (token, &self.rest[token.len()..]) {
            ([], [b'<' | b'>', b'(', ..]) => return lacks("process substitution"),
            ([], [b'<' | b'>', ..] | [b'&', b'>', ..]) => None,
            ([digit @ b'0'..=b'9'], [b'<' | b'>', ..]) => Some(usize::from(digit - b'0')),
            ([b'{', .., b'}'], [b'<' | b'>', ..]) => return lacks("a named descriptor"),
            (_, [b'<' | b'>', ..]) if token.iter().all(u8::is_ascii_digit) => {
                return lacks("a descriptor above 9");
            }
            _ => return Ok(false),
        };
        self.take(token.len());
        let operators = ["<<<", "<<-", "<<", "<&", "<>", "<", "&>>", "&>", ">>", ">&", ">|", ">"];
        let operator =
            operators.into_iter().find(|operator| self.eat(operator)).unwrap_or_default();
        let descriptor = number.unwrap_or(usize::from(!operator.starts_with('<')));
        self.survey.has_more_descriptors |= descriptor > 2;
        self.blanks();
        let target = match operator {
            "<>" => return lacks("`<>`"),
            "<<" | "<<-" => self.start_document(operator == "<<-")?,
            "<<<" => {
                let mut word = self.word()?;
                word.push(Part::Quoted(b"\n".into()));
                Target::Document(Rc::new(OnceCell::from(word)))
            }
            "<&" | ">&" => match literal(&self.word()?).as_deref() {
                Some([digit @ b'0'..=b'9']) => Target::Copy(usize::from(digit - b'0')),
                Some(b"-") if descriptor > 2 => Target::Close,
                _ => return lacks(&format!("this use of `{operator}`")),
            },
            "<" if self.eat("<(") => Target::Output(self.substitution()?),
            _ => {
                let mut words = Vec::new();
                self.words(&mut words)?;
                let Ok([path]) = <[Word; 1]>::try_from(words) else { return self.unexpected() };
                self.note_path(&path);
                self.survey.outputs.extend((operator != "<").then(|| path.clone()));
                match operator {
                    "<" => Target::Read(path),
                    ">>" | "&>>" => Target::Append(path),
                    _ => Target::Write(path),
                }
            }
        };
        redirects.push(Redirect { descriptor, target });
        if operator.starts_with('&') {
            redirects.push(Redirect { descriptor: 2, target: Target::Copy(1) });
        }
        Ok(true)
    }

    fn start_document(&mut self, strips_tabs: bool) -> Parsed<Target> {
        let word = self.word()?;
        let Some(delimiter) = literal(&word) else { return self.unexpected() };
        let is_quoted = word.iter().any(|part| matches!(part, Part::Quoted(_)));
        let body = Rc::default();
        self.documents.push(Document { delimiter, is_quoted, strips_tabs, body: Rc::clone(&body) });
        Ok(Target::Document(body))
    }
}
