//! From a command's words to a tool's arguments, typed by the tool's schema.

use serde_json::{Map, Number, Value};

use super::help::{flag_for, placeholder};
use super::offers::Tool;
use super::schema::{Shape, kind_of};

pub type Arguments = Map<String, Value>;

pub enum Request {
    Help,
    Call(Arguments),
    /// These go over the JSON on standard input.
    CallWithInput(Arguments),
}

/// A parameter, and the words that its flags gave it.
struct Given<'a> {
    name: &'a str,
    shape: Shape<'a>,
    words: Vec<&'a str>,
}

pub fn read(tool: &Tool, words: &[&str]) -> Result<Request, String> {
    parse(tool, words).map_err(|mistake| format!("{mistake} See tool {} --help.", tool.offer.name))
}

fn parse<'a>(tool: &'a Tool, mut words: &[&'a str]) -> Result<Request, String> {
    let mut json = None;
    let mut given: Vec<Given<'a>> = Vec::new();
    while let Some(&word) = words.split_off_first() {
        if word == "-h" {
            return Ok(Request::Help);
        }
        let Some(flag) = word.strip_prefix("--") else {
            let is_json = word == "-" || word.trim_start().starts_with('{');
            if !is_json || json.replace(word).is_some() {
                return Err(format!(
                    "{:?} follows no flag. Write --NAME VALUE, with quotes around a value that has spaces, or one JSON object.",
                    start_of(word)
                ));
            }
            continue;
        };
        let (flag, attached) = flag.split_once('=').map_or((flag, None), |it| (it.0, Some(it.1)));
        let parameters = Shape::of(tool.schema());
        if flag == "help" && !parameters.names().contains(&flag) {
            return Ok(Request::Help);
        }
        let (name, shape, implied) = look_up(&parameters, flag, attached.is_none())?;
        let word = attached.or(implied).or_else(|| value_after(&shape, &mut words));
        let word = word.ok_or_else(|| format!("--{flag} needs a value."))?;
        match given.iter_mut().find(|earlier| earlier.name == name) {
            Some(earlier) => earlier.words.push(word),
            None => given.push(Given { name, shape, words: vec![word] }),
        }
    }
    let typed = given.iter().map(|Given { name, shape, words }| {
        let value = value_of(shape, words).map_err(|why| format!("{} {why}.", flag_for(name)))?;
        Ok(((*name).to_owned(), value))
    });
    let flags = typed.collect::<Result<_, String>>()?;
    Ok(match json {
        None => Request::Call(flags),
        Some("-") => Request::CallWithInput(flags),
        Some(json) => Request::Call(merge(json.as_bytes(), flags)?),
    })
}

/// The object in `json`, with `flags` over it.
pub fn merge(json: &[u8], flags: Arguments) -> Result<Arguments, String> {
    let mut arguments: Arguments = serde_json::from_slice(json).map_err(|error| {
        format!("the arguments are not one JSON object: {:.200}.", error.to_string())
    })?;
    arguments.extend(flags);
    Ok(arguments)
}

/// The parameter that `flag` stands for, and the value that `--no-NAME` implies.
fn look_up<'a>(
    parameters: &Shape<'a>,
    flag: &'a str,
    can_be_negated: bool,
) -> Result<(&'a str, Shape<'a>, Option<&'a str>), String> {
    let names = parameters.names();
    let find = |flag: &str| {
        let exact = names.iter().find(|&&name| name == flag);
        let name = exact.or_else(|| names.iter().find(|name| letters(name).eq(letters(flag))))?;
        Some((*name, parameters.property(name)))
    };
    if let Some((name, shape)) = find(flag) {
        return Ok((name, shape, None));
    }
    if let Some((name, shape)) = flag.strip_prefix("no-").and_then(find)
        && can_be_negated
        && shape.takes("boolean")
    {
        return Ok((name, shape, Some("false")));
    }
    if let Some(shape) = parameters.other_property().filter(|_| !flag.is_empty()) {
        return Ok((flag, shape, None));
    }
    let known: Vec<_> = names.iter().map(|name| flag_for(name)).collect();
    let known = if known.is_empty() { "none".into() } else { known.join(", ") };
    Err(format!("there is no flag --{}. This tool has {known}.", start_of(flag)))
}

/// What `ignoreCase`, `ignore_case` and `ignore-case` have in common.
fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|it| !matches!(it, '-' | '_')).map(|it| it.to_ascii_lowercase())
}

/// A switch needs no value. Any other flag takes the next word, whatever it looks like.
fn value_after<'a>(shape: &Shape<'_>, words: &mut &[&'a str]) -> Option<&'a str> {
    let is_left_out = |word: &&str| word.starts_with(['-', '{']);
    if shape.is_only("boolean") && words.first().is_none_or(is_left_out) {
        return Some("true");
    }
    words.split_off_first().copied()
}

/// An error completes a sentence that starts with the flag.
fn value_of(shape: &Shape<'_>, words: &[&str]) -> Result<Value, String> {
    let items = || {
        let items = words.iter().enumerate().map(|(at, word)| single(&shape.item(at), word));
        items.collect::<Result<Value, _>>()
    };
    match words {
        [word] if shape.takes("array") => single(shape, word).or_else(|_| items()),
        [word] => single(shape, word),
        _ if shape.takes("array") => items(),
        _ => Err(format!("is given {} times, and takes one value", words.len())),
    }
}

fn single(shape: &Shape<'_>, word: &str) -> Result<Value, String> {
    if shape.is_only("string") || shape.choices().any(|choice| choice == word) {
        return Ok(word.into());
    }
    let parsed = serde_json::from_str::<Value>(word);
    let fitting = parsed.as_ref().ok().filter(|value| fits(shape, value));
    if shape.takes("string") {
        // A word that would not read the same afterwards, such as 1.10, was not meant as a number.
        let is_meant = |value: &&Value| match value {
            Value::Null | Value::String(_) => false,
            Value::Number(number) => number.to_string() == word,
            _ => word.trim() == word,
        };
        return Ok(fitting.filter(is_meant).cloned().unwrap_or_else(|| word.into()));
    }
    let number = || number(word.trim()).map(Value::Number).filter(|value| fits(shape, value));
    fitting.cloned().or_else(number).ok_or_else(|| {
        let cause = parsed.as_ref().err().filter(|_| word.starts_with(['{', '[']));
        let cause = cause.map(|error| format!(" ({error})")).unwrap_or_default();
        format!("takes {}, and got {:?}{cause}", placeholder(shape), start_of(word))
    })
}

/// Also as programs print them, such as `007`, `+5`, `.5` and `2.0` for an integer.
fn number(word: &str) -> Option<Number> {
    let whole = word.strip_suffix(".0").unwrap_or(word).parse::<i64>();
    whole.ok().map(Number::from).or_else(|| Number::from_f64(word.parse().ok()?))
}

/// An array is looked into, to tell a list of items from one item that is written in brackets.
fn fits(shape: &Shape<'_>, value: &Value) -> bool {
    let mut items = value.as_array().into_iter().flatten().enumerate();
    shape.takes(kind_of(value)) && items.all(|(at, item)| shape.item(at).takes(kind_of(item)))
}

fn start_of(word: &str) -> &str {
    &word[..word.floor_char_boundary(100)]
}
