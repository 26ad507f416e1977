//! Descriptions: the WIT's comments where the file has kept them, and otherwise signatures.

use serde_json::Value;
use wasmparser::{Parser, Payload};
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Type};

use super::exports::{Function, short_name};

/// Together they stay within the 1,024 characters that some model APIs take.
const MAX_COMMENT_CHARACTERS: usize = 700;
const MAX_RESULT_CHARACTERS: usize = 300;
const MAX_SIGNATURE_CHARACTERS: usize = 900;

const MAX_SECTION_BYTES: usize = 4 << 20;

/// Each type in a schema is compared with them all.
const MAX_DOCUMENTED_TYPES: usize = 256;

pub(super) struct Docs {
    /// The JSON of the `package-docs` section, or null.
    package: Value,
    /// Each with the comments on its fields or cases, by name.
    types: Vec<(Type, Value)>,
}

impl Docs {
    pub(super) fn of(wasm: &[u8], component: &Component) -> Self {
        let mut docs = Self { package: section(wasm).unwrap_or_default(), types: Vec::new() };
        let engine = component.engine();
        let world = component.component_type();
        for (name, item) in world.exports(engine).chain(world.imports(engine)) {
            match item.ty {
                ComponentItem::ComponentInstance(interface) => {
                    for (inner, item) in interface.exports(engine) {
                        docs.note_type(Some(name), inner, item.ty);
                    }
                }
                item => docs.note_type(None, name, item),
            }
        }
        docs
    }

    pub(super) fn describe(&self, function: &Function) -> String {
        let result = function.ty.results().next().map(|ty| spell(&ty));
        let entry =
            self.find(function.interface.as_deref(), &["func_exports", "funcs"], &function.name);
        // The section's first version has the comment in place of the object that holds it.
        let comment = entry.and_then(|entry| entry.as_str().or(entry["docs"].as_str()));
        if let Some(comment) = comment.map(str::trim).filter(|comment| !comment.is_empty()) {
            let result = result.map(|it| format!("\nReturns {}", cut(&it, MAX_RESULT_CHARACTERS)));
            return cut(comment, MAX_COMMENT_CHARACTERS) + &result.unwrap_or_default();
        }
        let parameters =
            list(function.ty.params().map(|(name, ty)| format!("{name}: {}", spell(&ty))));
        let result = result.map(|result| format!(" -> {result}")).unwrap_or_default();
        let interface = function.interface.as_ref().map(|it| format!("{it}#")).unwrap_or_default();
        let signature = format!("{interface}{}({parameters}){result}", function.name);
        format!("Calls the WIT function {}", cut(&signature, MAX_SIGNATURE_CHARACTERS))
    }

    /// The comment on a field or case of `ty`.
    pub(super) fn of_item(&self, ty: &Type, item: &str) -> Option<String> {
        let (_, items) =
            self.types.iter().find(|(it, items)| items[item].is_string() && it == ty)?;
        Some(cut(items[item].as_str()?.trim(), MAX_COMMENT_CHARACTERS))
    }

    fn note_type(&mut self, interface: Option<&str>, name: &str, item: ComponentItem) {
        if let ComponentItem::Type(ty) = item
            && self.types.len() < MAX_DOCUMENTED_TYPES
            && let Some(entry) = self.find(interface, &["types"], name)
        {
            let items = entry["items"].clone();
            self.types.push((ty, items));
        }
    }

    /// The entry for `name` under one of `keys`, in an interface or else in a world.
    fn find(&self, interface: Option<&str>, keys: &[&str], name: &str) -> Option<&Value> {
        let worlds = self.package["worlds"].as_object().into_iter().flat_map(|all| all.values());
        let scopes: Vec<_> = match interface {
            None => worlds.collect(),
            // One with no package is written out in its world.
            Some(inline) if !inline.contains('/') => worlds
                .flat_map(|world| {
                    [&world["interface_exports"][inline], &world["interfaces"][inline]]
                })
                .collect(),
            Some(interface) => vec![&self.package["interfaces"][short_name(interface)]],
        };
        scopes.into_iter().find_map(|scope| keys.iter().find_map(|&key| scope[key].get(name)))
    }
}

/// Its first byte is its version, and both that there have been are read alike.
fn section(wasm: &[u8]) -> Option<Value> {
    let payloads = Parser::new(0).parse_all(wasm).map_while(Result::ok);
    let sections = payloads.filter_map(|payload| match payload {
        Payload::CustomSection(section) if section.name() == "package-docs" => Some(section.data()),
        _ => None,
    });
    match sections.last()? {
        [0 | 1, json @ ..] if json.len() <= MAX_SECTION_BYTES => serde_json::from_slice(json).ok(),
        _ => None,
    }
}

/// As WIT has it, with named types written out.
fn spell(ty: &Type) -> String {
    let or_blank = |ty: Option<Type>| ty.map_or_else(|| "_".into(), |ty| spell(&ty));
    match ty {
        Type::List(it) => format!("list<{}>", spell(&it.ty())),
        Type::Option(it) => format!("option<{}>", spell(&it.ty())),
        Type::Result(it) => format!("result<{}, {}>", or_blank(it.ok()), or_blank(it.err())),
        Type::Tuple(it) => format!("tuple<{}>", list(it.types().map(|ty| spell(&ty)))),
        Type::Record(it) => {
            let fields = it.fields().map(|field| format!("{}: {}", field.name, spell(&field.ty)));
            format!("record {{ {} }}", list(fields))
        }
        Type::Variant(it) => {
            let cases = it.cases().map(|case| match case.ty {
                Some(ty) => format!("{}({})", case.name, spell(&ty)),
                None => case.name.into(),
            });
            format!("variant {{ {} }}", list(cases))
        }
        Type::Enum(it) => format!("enum {{ {} }}", list(it.names().map(String::from))),
        Type::Flags(it) => format!("flags {{ {} }}", list(it.names().map(String::from))),
        Type::Float32 => "f32".into(),
        Type::Float64 => "f64".into(),
        primitive => format!("{primitive:?}").to_lowercase(),
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn cut(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
