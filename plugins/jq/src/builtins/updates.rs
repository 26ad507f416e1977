//! Assignments, and the other builtins that `rewrite` calls.

use jaq_core::box_iter::box_once;
use jaq_core::{Bind, Cv, Native, ValX};

use super::Builtin;
use crate::paths::{self, keys_of};
use crate::program::Data;
use crate::value::{Value, fail};

pub fn builtins() -> Vec<Builtin> {
    const FILTER: Bind = Bind::Fun(());
    vec![
        ("_assign", [FILTER, Bind::Var(())].into(), Native::new(|call| box_once(assign(call)))),
        ("_update", [FILTER, FILTER].into(), Native::new(|call| box_once(update(call)))),
        ("last", [FILTER].into(), Native::new(|call| box_once(last(call)))),
        native!("setpath", |mut root, [path, new]| {
            paths::set(&mut root, keys_of(&path)?, new).map(|()| root)
        }),
        native!("delpaths", |mut root, [all]| match all {
            Value::Array(all) => paths::delete(&mut root, &all).map(|()| root),
            _ => fail("Paths must be specified as an array"),
        }),
    ]
}

/// Takes the last argument that is left, and gives the paths that it names in the input.
fn targets<'a>((context, root): &mut Cv<'a, Data>) -> ValX<'a, Vec<Vec<Value>>, Value> {
    let (filter, context) = context.pop_fun();
    let found = filter.paths((context, (root.clone(), Default::default()))).map(|found| {
        let mut path: Vec<_> = found?.1.iter().cloned().collect();
        path.reverse();
        Ok(path)
    });
    found.collect()
}

fn assign(mut call: Cv<'_, Data>) -> ValX<'_, Value> {
    let new = call.0.pop_var();
    for path in targets(&mut call)? {
        paths::set(&mut call.1, &path, new.clone())?;
    }
    Ok(call.1)
}

/// A place for which the change gives nothing is deleted, after all the others are changed.
fn update(mut call: Cv<'_, Data>) -> ValX<'_, Value> {
    let (change, context) = call.0.pop_fun();
    let mut targets = targets(&mut call)?.into_iter();
    let mut root = call.1;
    let mut emptied = Vec::new();
    while let Some(path) = targets.next() {
        let old = paths::get(&root, &path)?;
        // With one holder, `.list += [1]` in a loop copies nothing. A later path might lead into it.
        if targets.len() == 0
            && matches!(old, Value::Array(_) | Value::Object(_))
            && !matches!(path.last(), Some(Value::Object(_)))
        {
            paths::set(&mut root, &path, Value::Null)?;
        }
        match change.run((context.clone(), old)).next().transpose()? {
            Some(new) => paths::set(&mut root, &path, new)?,
            None => emptied.push(path.into()),
        }
    }
    paths::delete(&mut root, &emptied)?;
    Ok(root)
}

fn last((mut context, input): Cv<'_, Data>) -> ValX<'_, Value> {
    let (filter, context) = context.pop_fun();
    filter.run((context, input)).try_fold(Value::Null, |_, output| output)
}
