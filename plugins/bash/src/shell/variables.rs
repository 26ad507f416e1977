//! Variables, and the scopes of functions.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::sizes::ITEM_BYTES;
use crate::Bytes;

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Unset,
    Scalar(Bytes),
    Indexed(BTreeMap<i64, Bytes>),
    /// Each value comes with its place in the order of insertion, and the table with the next place.
    Associative(BTreeMap<Bytes, (usize, Bytes)>, usize),
}

/// What a subscript comes to.
#[derive(Clone)]
pub enum Key {
    Index(i64),
    Name(Bytes),
}

#[derive(Clone, Default)]
pub struct Variable {
    pub value: Value,
    pub is_exported: bool,
    pub is_readonly: bool,
    pub is_integer: bool,
    /// Given for one command, as in `name=value command`.
    pub is_temporary: bool,
}

impl Variable {
    /// Without a key, an array stands for its element 0.
    pub fn get(&self, key: Option<&Key>) -> Option<&Bytes> {
        match (&self.value, key) {
            (Value::Scalar(value), None | Some(Key::Index(0))) => Some(value),
            (Value::Indexed(items), None) => items.get(&0),
            (Value::Indexed(items), Some(Key::Index(index))) => items.get(index),
            (Value::Associative(table, _), None) => table.get(&b"0"[..]).map(|(_, value)| value),
            (Value::Associative(table, _), Some(Key::Name(name))) => {
                table.get(name).map(|(_, value)| value)
            }
            _ => None,
        }
    }

    /// Makes the element if it is missing, and an array of a scalar if there is a key.
    pub fn slot(&mut self, key: Option<Key>) -> &mut Bytes {
        match (&self.value, &key) {
            (Value::Unset, None) => self.value = Value::Scalar(Bytes::new()),
            (_, Some(_)) => self.make_array(),
            _ => {}
        }
        match (&mut self.value, key) {
            (Value::Indexed(items), Some(Key::Index(index))) => items.entry(index).or_default(),
            (Value::Indexed(items), _) => items.entry(0).or_default(),
            (Value::Associative(table, next), key) => {
                let name = if let Some(Key::Name(name)) = key { name } else { b"0".into() };
                *next += 1;
                &mut table.entry(name).or_insert((*next, Bytes::new())).1
            }
            (Value::Scalar(value), _) => value,
            (Value::Unset, _) => unreachable!("it was given a value above"),
        }
    }

    pub fn set(&mut self, value: Bytes) {
        *self.slot(None) = value;
    }

    pub fn make_array(&mut self) {
        self.value = match std::mem::take(&mut self.value) {
            Value::Unset => Value::Indexed(BTreeMap::new()),
            Value::Scalar(value) => Value::Indexed([(0, value)].into()),
            array => array,
        };
    }

    pub fn remove(&mut self, key: &Key) {
        match (&mut self.value, key) {
            (Value::Indexed(items), Key::Index(index)) => drop(items.remove(index)),
            (Value::Associative(table, _), Key::Name(name)) => drop(table.remove(name)),
            (Value::Scalar(_), Key::Index(0)) => self.value = Value::Unset,
            _ => {}
        }
    }

    pub fn is_associative(&self) -> bool {
        matches!(self.value, Value::Associative(..))
    }

    pub fn count(&self) -> usize {
        match &self.value {
            Value::Unset => 0,
            Value::Scalar(_) => 1,
            Value::Indexed(items) => items.len(),
            Value::Associative(table, _) => table.len(),
        }
    }

    /// About the memory that it takes.
    fn size(&self) -> usize {
        match &self.value {
            Value::Unset => 0,
            Value::Scalar(value) => value.len(),
            Value::Indexed(items) => items.values().map(|value| value.len() + ITEM_BYTES).sum(),
            Value::Associative(table, _) => {
                table.iter().map(|(name, (_, value))| name.len() + value.len() + ITEM_BYTES).sum()
            }
        }
    }

    /// One past the highest index.
    pub fn end(&self) -> i64 {
        match &self.value {
            Value::Indexed(items) => {
                items.last_key_value().map_or(0, |(index, _)| index.saturating_add(1))
            }
            _ => self.count() as i64,
        }
    }

    pub fn items(&self) -> Vec<(Key, &Bytes)> {
        match &self.value {
            Value::Unset => Vec::new(),
            Value::Scalar(value) => vec![(Key::Index(0), value)],
            Value::Indexed(items) => {
                items.iter().map(|(&index, value)| (Key::Index(index), value)).collect()
            }
            Value::Associative(table, _) => {
                let mut entries: Vec<_> = table.iter().collect();
                entries.sort_by_cached_key(|(name, (place, _))| (bucket(name), Reverse(*place)));
                entries
                    .into_iter()
                    .map(|(name, (_, value))| (Key::Name(name.clone()), value))
                    .collect()
            }
        }
    }
}

/// Bash lists a table in the order of its 1,024 FNV-1 buckets.
fn bucket(name: &[u8]) -> u32 {
    name.iter()
        .fold(2_166_136_261_u32, |hash, &byte| hash.wrapping_mul(16_777_619) ^ byte as i8 as u32)
        % 1024
}

/// The variables that a scope hides, to be put back when it ends.
pub type Hidden = Vec<(String, Option<Rc<Variable>>)>;

/// Copied on write, so that a subshell is cheap.
#[derive(Clone, Default)]
pub struct Variables {
    visible: Rc<BTreeMap<String, Rc<Variable>>>,
    /// One for each running function.
    pub scopes: Vec<Hidden>,
}

impl Variables {
    pub fn get(&self, name: &str) -> Option<&Variable> {
        self.visible.get(name).map(Rc::as_ref)
    }

    pub fn text(&self, name: &str) -> Option<&[u8]> {
        self.get(name)?.get(None).map(Vec::as_slice)
    }

    pub fn entry(&mut self, name: &str) -> &mut Variable {
        Rc::make_mut(Rc::make_mut(&mut self.visible).entry(name.into()).or_default())
    }

    pub fn export(&mut self, name: &str, value: Bytes) {
        *self.entry(name) =
            Variable { value: Value::Scalar(value), is_exported: true, ..Variable::default() };
    }

    /// The running function's own variable stays its own. A caller's, or one that was given for
    /// a call, gives way to the variable that it hid.
    pub fn unset(&mut self, name: &str) {
        let is_own = self.scopes.last().is_some_and(|scope| hides(scope, name))
            && !self.get(name).is_some_and(|variable| variable.is_temporary);
        let hidden = if is_own { None } else { self.take_hidden(name) };
        self.show(name, hidden);
    }

    /// Lets a variable that was given for a call outlast it, as `export` and `readonly` do.
    pub fn keep(&mut self, name: &str) {
        if std::mem::take(&mut self.entry(name).is_temporary) {
            self.take_hidden(name);
        }
    }

    /// Takes `name` from the innermost scope that has it, and gives what it hid there.
    fn take_hidden(&mut self, name: &str) -> Option<Rc<Variable>> {
        let scope = self.scopes.iter_mut().rfind(|scope| hides(scope, name))?;
        scope.extract_if(.., |(hidden, _)| hidden == name).reduce(|first, _| first)?.1
    }

    /// Makes `variable` the visible one of its name, and gives the one that was.
    fn show(&mut self, name: &str, variable: Option<Rc<Variable>>) -> Option<Rc<Variable>> {
        let visible = Rc::make_mut(&mut self.visible);
        match variable {
            Some(variable) => visible.insert(name.into(), variable),
            None => visible.remove(name),
        }
    }

    /// Exchanges the visible variable with the global one, if that is hidden.
    pub fn swap_with_global(&mut self, name: &str) {
        let mut scopes = std::mem::take(&mut self.scopes);
        if let Some((_, global)) = scopes.iter_mut().flatten().find(|(hidden, _)| hidden == name) {
            *global = self.show(name, global.take());
        }
        self.scopes = scopes;
    }

    /// About the memory that all of them take, hidden or not.
    pub fn size(&self) -> usize {
        let hidden = self.scopes.iter().flatten().filter_map(|(_, variable)| variable.as_ref());
        self.visible.values().chain(hidden).map(|variable| variable.size() + ITEM_BYTES).sum()
    }

    pub fn save(&self, name: &str) -> (String, Option<Rc<Variable>>) {
        (name.into(), self.visible.get(name).cloned())
    }

    pub fn restore(&mut self, hidden: Hidden) {
        for (name, variable) in hidden.into_iter().rev() {
            self.show(&name, variable);
        }
    }

    /// Gives the running function its own `name`, unless it has one.
    pub fn make_local(&mut self, name: &str) {
        let saved = self.save(name);
        if let Some(scope) = self.scopes.last_mut().filter(|scope| !hides(scope, name)) {
            let local = match saved.1.as_deref() {
                Some(outer) if outer.is_temporary => outer.clone(),
                outer => Variable {
                    is_exported: outer.is_some_and(|outer| outer.is_exported),
                    ..Variable::default()
                },
            };
            scope.push(saved);
            self.show(name, Some(local.into()));
        }
        self.entry(name).is_temporary = false;
    }

    /// A local variable that is unset or not exported lets the one that it hides through.
    pub fn exported(&self) -> Vec<(Bytes, Bytes)> {
        let hidden = self.scopes.iter().flatten();
        let hidden = hidden.filter_map(|(name, variable)| Some((name, variable.as_ref()?)));
        let exported = hidden.chain(self.visible.iter()).filter_map(|(name, variable)| {
            match &variable.value {
                Value::Scalar(value) if variable.is_exported => {
                    Some((name.as_bytes().into(), value.clone()))
                }
                _ => None,
            }
        });
        exported.collect::<BTreeMap<_, _>>().into_iter().collect()
    }

    /// Only what a program would be given.
    pub fn inherited(&self) -> Self {
        let mut inherited = Self::default();
        for (name, value) in self.exported() {
            inherited.export(&String::from_utf8_lossy(&name), value);
        }
        inherited
    }
}

fn hides(scope: &Hidden, name: &str) -> bool {
    scope.iter().any(|(hidden, _)| hidden == name)
}
