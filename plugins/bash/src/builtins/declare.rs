//! `declare`, `local`, `export`, `readonly` and `unset`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::rc::Rc;

use bstr::ByteSlice;

use super::Call;
use crate::Bytes;
use crate::shell::variables::Value;
use crate::shell::{Flow, Shell, Stop};
use crate::syntax::{Assigned, Assignment, Element, Lacks, as_name};

pub(super) fn identifier(text: &[u8]) -> Flow<&str> {
    if text.ends_with(b"]") {
        return Err(Lacks(format!("`{}` as a variable's name", text.as_bstr())).into());
    }
    as_name(text)
        .ok_or_else(|| Stop::Abandon(format!("`{}': not a valid identifier", text.as_bstr())))
}

/// `name[key]`, or a plain name.
pub(super) fn split_subscript(text: &[u8]) -> (Cow<'_, str>, Option<&[u8]>) {
    match text.strip_suffix(b"]").and_then(|it| it.split_once_str("[")) {
        Some((name, key)) => (name.to_str_lossy(), Some(key)),
        None => (text.to_str_lossy(), None),
    }
}

pub(super) fn declare(
    shell: &mut Shell,
    command: &[u8],
    call: &Call,
    declared: Vec<Assignment<Bytes>>,
) -> Flow {
    if call.operands.is_empty() && declared.is_empty() {
        return Err(Lacks(format!("listing variables with `{}`", command.as_bstr())).into());
    }
    if command == b"local" && shell.variables.scopes.is_empty() {
        return Err(Stop::Abandon("can only be used in a function".into()));
    }
    let mut ended = Ok(0);
    // One bad name does not keep the others from being declared.
    let mut note = |result: Flow<()>| match result {
        Err(stop @ Stop::Abandon(_)) => {
            ended = Err(stop);
            Ok(())
        }
        result => result,
    };
    for operand in call.operands {
        let (name, value) = operand
            .split_once_str("=")
            .map_or((&operand[..], None), |(name, value)| (name, Some(value)));
        let (name, appends) = name.strip_suffix(b"+").map_or((name, false), |name| (name, true));
        note(identifier(name).and_then(|name| {
            let value =
                value.map(|value| Assigned::One(Element { key: None, value: value.into() }));
            declare_one(
                shell,
                command,
                call,
                name,
                value.map(|value| Assignment { name: name.into(), appends, value }),
            )
        }))?;
    }
    for assignment in declared {
        note(declare_one(shell, command, call, &assignment.name.clone(), Some(assignment)))?;
    }
    ended
}

fn declare_one(
    shell: &mut Shell,
    command: &[u8],
    call: &Call,
    name: &str,
    assignment: Option<Assignment<Bytes>>,
) -> Flow<()> {
    if call.has(b'g') {
        shell.variables.swap_with_global(name);
        let declared = give_attributes(shell, command, call, name, assignment);
        shell.variables.swap_with_global(name);
        return declared;
    }
    if matches!(command, b"export" | b"readonly") {
        shell.variables.keep(name);
    } else if !shell.variables.scopes.is_empty() {
        shell.writable(name)?;
        shell.variables.make_local(name);
    }
    give_attributes(shell, command, call, name, assignment)
}

fn give_attributes(
    shell: &mut Shell,
    command: &[u8],
    call: &Call,
    name: &str,
    assignment: Option<Assignment<Bytes>>,
) -> Flow<()> {
    let variable = shell.variables.entry(name);
    variable.is_integer |= call.has(b'i');
    match variable.value {
        Value::Unset if call.has(b'A') => variable.value = Value::Associative(BTreeMap::new(), 0),
        Value::Scalar(_) | Value::Indexed(_) if call.has(b'A') => {
            return Err(Lacks(format!("making {name} associative")).into());
        }
        _ if call.has(b'a') => variable.make_array(),
        _ => {}
    }
    assignment.map(|assignment| shell.assign(assignment)).transpose()?;
    let variable = shell.variables.entry(name);
    variable.is_exported =
        (variable.is_exported || command == b"export" || call.has(b'x')) && !call.has(b'n');
    variable.is_readonly |= command == b"readonly" || call.has(b'r');
    Ok(())
}

pub(super) fn unset(shell: &mut Shell, call: &Call) -> Flow {
    for operand in call.operands {
        let (name, key) = split_subscript(operand);
        if call.has(b'f') || shell.variables.get(&name).is_none() {
            if !call.has(b'v') {
                Rc::make_mut(&mut shell.functions).remove(operand);
            }
            if !call.has(b'f') && key.is_none() {
                shell.variables.unset(&name);
            }
            continue;
        }
        shell.writable(&name)?;
        let text = match key {
            Some(key) if key.find_byteset("$@*\"'`").is_some() => {
                let variable = as_name(key.trim_with(|c| "\"${}".contains(c)))
                    .filter(|_| key.contains(&b'$'))
                    .ok_or_else(|| Lacks(format!("`unset {}`", operand.as_bstr())))?;
                shell.lookup(variable, None).unwrap_or_default()
            }
            Some(key) => key.into(),
            None => {
                shell.variables.unset(&name);
                continue;
            }
        };
        let key = shell.key(&name, text)?;
        shell.variables.entry(&name).remove(&key);
    }
    Ok(0)
}
