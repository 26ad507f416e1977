//! The functions that a component exports, and the names of their tools.

use std::collections::{HashMap, HashSet};

use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, ComponentExportIndex};

/// Leaves room for a number within the 64 characters that every model API takes.
const MAX_NAME_LENGTH: usize = 56;

/// What componentize-py and Wizer leave behind of their own set-up, as interface and function.
const SET_UP: [(Option<&str>, &str); 2] = [(Some("exports"), "init"), (None, "wizer-initialize")];

#[derive(Clone)]
pub(super) struct Function {
    pub(super) tool: String,
    /// As exported, such as `acme:maths/vectors@1.0.0`. It is absent at the top of the world.
    pub(super) interface: Option<String>,
    pub(super) name: String,
    pub(super) index: ComponentExportIndex,
    pub(super) ty: ComponentFunc,
}

pub(super) fn functions(component: &Component) -> Vec<Function> {
    let engine = component.engine();
    let mut functions = Vec::new();
    let mut add = |interface: Option<&str>, name: &str, item: ComponentItem| {
        let parent = interface.and_then(|it| component.get_export_index(None, it));
        if let ComponentItem::ComponentFunc(ty) = item
            && let Some(index) = component.get_export_index(parent.as_ref(), name)
            && !SET_UP.contains(&(interface, name))
        {
            let interface = interface.map(String::from);
            functions.push(Function { tool: legal(name), interface, name: name.into(), index, ty });
        }
    };
    for (name, export) in component.component_type().exports(engine) {
        match export.ty {
            ComponentItem::ComponentInstance(interface) => {
                for (function, export) in interface.exports(engine) {
                    add(Some(name), function, export.ty);
                }
            }
            item => add(None, name, item),
        }
    }
    tell_apart(&mut functions);
    functions
}

/// `vectors`, of `acme:maths/vectors@1.0.0`.
pub(super) fn short_name(interface: &str) -> &str {
    let unversioned = interface.split('@').next().unwrap_or_default();
    unversioned.rsplit('/').next().unwrap_or_default()
}

/// Namesakes get their interfaces' names in front, and if that is not enough, numbers behind.
fn tell_apart(functions: &mut [Function]) {
    let mut uses = HashMap::<String, usize>::new();
    functions.iter().for_each(|function| *uses.entry(function.tool.clone()).or_default() += 1);
    let mut taken = HashSet::new();
    for (place, function) in functions.iter_mut().enumerate() {
        if let Some(interface) = function.interface.as_ref().filter(|_| uses[&function.tool] > 1) {
            function.tool = legal(&format!("{}-{}", short_name(interface), function.name));
        }
        // No other name has a hyphen.
        if !taken.insert(function.tool.clone()) {
            function.tool = format!("{}-{}", function.tool, place + 1);
        }
    }
}

fn legal(name: &str) -> String {
    let legal = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    name.chars().take(MAX_NAME_LENGTH).map(legal).collect()
}
