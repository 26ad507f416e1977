//! Giving values to variables.

use std::collections::BTreeMap;

use super::sizes::{self, ITEM_BYTES};
use super::variables::{Key, Value, Variable};
use super::{Flow, Shell, Stop};
use crate::Bytes;
use crate::syntax::{Assigned, Assignment, Element, Word, check_variable};

impl Shell {
    pub fn writable(&mut self, name: &str) -> Flow<&mut Variable> {
        if name != "_" {
            check_variable(name)?;
        }
        let exports = self.options.allexport;
        let variable = self.variables.entry(name);
        if variable.is_readonly {
            return Err(Stop::Abandon(format!("{name}: readonly variable")));
        }
        variable.is_exported |= exports;
        Ok(variable)
    }

    pub fn set(&mut self, name: &str, value: Bytes) -> Flow<()> {
        self.set_element(name, None, value, false)
    }

    pub fn set_element(
        &mut self,
        name: &str,
        key: Option<Key>,
        value: Bytes,
        appends: bool,
    ) -> Flow<()> {
        let key_bytes = if let Some(Key::Name(key)) = &key { key.len() } else { 0 };
        self.make_room(key_bytes + value.len() + ITEM_BYTES)?;
        let variable = self.writable(name)?;
        if variable.is_integer {
            let old = variable.get(key.as_ref()).filter(|_| appends).cloned().unwrap_or_default();
            let sum = self.calculate(&old)?.wrapping_add(self.calculate(&value)?);
            *self.variables.entry(name).slot(key) = sum.to_string().into();
        } else if appends {
            let slot = variable.slot(key);
            sizes::check_value(slot.len() + value.len())?;
            slot.extend(value);
        } else {
            *variable.slot(key) = value;
        }
        Ok(())
    }

    pub fn set_array(&mut self, name: &str, items: impl IntoIterator<Item = Bytes>) -> Flow<()> {
        self.writable(name)?.value = Value::Indexed(BTreeMap::new());
        for (index, item) in (0..).zip(items) {
            self.set_element(name, Some(Key::Index(index)), item, false)?;
        }
        Ok(())
    }

    /// What `text` means as a subscript of `name`.
    pub fn key(&mut self, name: &str, text: Bytes) -> Flow<Key> {
        if self.variables.get(name).is_some_and(Variable::is_associative) {
            return Ok(Key::Name(text));
        }
        let index = self.calculate(&text)?;
        let end = self.variables.get(name).filter(|_| index < 0).map_or(0, Variable::end);
        Ok(Key::Index(index + end))
    }

    pub async fn expand_assignment(&mut self, assignment: &Assignment) -> Flow<Assignment<Bytes>> {
        let value = match &assignment.value {
            Assigned::One(element) => Assigned::One(self.expand_element(element).await?),
            Assigned::Array(elements) => {
                let mut expanded = Vec::new();
                for element in elements {
                    if element.key.is_some() {
                        expanded.push(self.expand_element(element).await?);
                    } else {
                        let fields = self.fields(std::slice::from_ref(&element.value)).await?;
                        expanded
                            .extend(fields.into_iter().map(|value| Element { key: None, value }));
                    }
                }
                Assigned::Array(expanded)
            }
        };
        Ok(Assignment { name: assignment.name.clone(), appends: assignment.appends, value })
    }

    async fn expand_element(&mut self, element: &Element<Word>) -> Flow<Element<Bytes>> {
        let key = match &element.key {
            Some(key) => Some(self.text(key).await?),
            None => None,
        };
        Ok(Element { key, value: self.value(&element.value).await? })
    }

    pub fn assign(&mut self, Assignment { name, appends, value }: Assignment<Bytes>) -> Flow<()> {
        let key = |shell: &mut Self, text| match shell.key(&name, text)? {
            Key::Index(..0) => Err(Stop::Abandon(format!("{name}: bad array subscript"))),
            Key::Name(key) if key.is_empty() => {
                Err(Stop::Abandon(format!("{name}: bad array subscript")))
            }
            key => Ok(key),
        };
        let elements = match value {
            Assigned::One(element) => {
                let key = element.key.map(|text| key(self, text)).transpose()?;
                return self.set_element(&name, key, element.value, appends);
            }
            Assigned::Array(elements) => elements,
        };
        let variable = self.writable(&name)?;
        match &mut variable.value {
            Value::Associative(table, _) if !appends => table.clear(),
            value if !appends => *value = Value::Unset,
            _ => {}
        }
        variable.make_array();
        let (is_associative, mut next) = (variable.is_associative(), variable.end());
        let mut elements = elements.into_iter();
        while let Some(element) = elements.next() {
            let (key, value) = match element.key {
                Some(text) => (key(self, text)?, element.value),
                None if is_associative => (
                    Key::Name(element.value),
                    elements.next().map(|it| it.value).unwrap_or_default(),
                ),
                None => (Key::Index(next), element.value),
            };
            if let Key::Index(index) = key {
                next = index.saturating_add(1);
            }
            self.set_element(&name, Some(key), value, false)?;
        }
        Ok(())
    }
}
