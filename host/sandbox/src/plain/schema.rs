//! JSON Schemas of WIT types. They describe what [`super::values`] reads.

use serde_json::{Map, Value, json};
use wasmtime::component::Type;

use super::docs::Docs;
use super::exports::Function;

/// As for any tool.
const MAX_BYTES: usize = 64 << 10;

/// A few lines of WIT can stand for a vast type. These bound a function's once it is written out.
const MAX_PARTS: usize = 2000;
const MAX_DEPTH: usize = 24;

const TOO_LARGE: &str = "its types are too large to describe to a model";
const HAS_RESOURCE: &str = "it uses a resource, which cannot outlive a call";

/// The schema of a function's parameters, or why it cannot be a tool.
pub(super) fn parameters(function: &Function, docs: &Docs) -> Result<String, String> {
    if function.name.starts_with('[') {
        return Err(HAS_RESOURCE.into());
    }
    let mut writer = Writer { docs, bytes: 0, parts: 0, depth: 0 };
    for result in function.ty.results() {
        writer.schema(&result)?;
    }
    writer.bytes = 0;
    let schema = writer.object(function.ty.params(), None)?.to_string();
    if schema.len() > MAX_BYTES { Err(TOO_LARGE.into()) } else { Ok(schema) }
}

struct Writer<'a> {
    docs: &'a Docs,
    /// Of the names so far.
    bytes: usize,
    parts: usize,
    depth: usize,
}

type Written = Result<Value, &'static str>;

impl Writer<'_> {
    fn schema(&mut self, ty: &Type) -> Written {
        self.parts += 1;
        self.depth += 1;
        if self.parts > MAX_PARTS || self.depth > MAX_DEPTH {
            return Err(TOO_LARGE);
        }
        let schema = self.shape(ty);
        self.depth -= 1;
        schema
    }

    fn shape(&mut self, ty: &Type) -> Written {
        let between =
            |least: i64, most: i64| json!({ "type": "integer", "minimum": least, "maximum": most });
        Ok(match ty {
            Type::Bool => json!({ "type": "boolean" }),
            Type::U8 => between(0, u8::MAX.into()),
            Type::U16 => between(0, u16::MAX.into()),
            Type::S8 => between(i8::MIN.into(), i8::MAX.into()),
            Type::S16 => between(i16::MIN.into(), i16::MAX.into()),
            // Wider bounds would cost tokens in every request, and the call checks them anyway.
            Type::U32 | Type::U64 => json!({ "type": "integer", "minimum": 0 }),
            Type::S32 | Type::S64 => json!({ "type": "integer" }),
            Type::Float32 | Type::Float64 => json!({ "type": "number" }),
            Type::Char => json!({ "type": "string", "minLength": 1, "maxLength": 1 }),
            Type::String => json!({ "type": "string" }),
            Type::List(list) if list.ty() == Type::U8 => json!({
                "description": "Bytes: as text, in base64, or as numbers",
                "anyOf": [
                    { "type": "string" },
                    tagged("base64", json!({ "type": "string" })),
                    { "type": "array", "items": between(0, u8::MAX.into()) },
                ],
            }),
            Type::List(list) => json!({ "type": "array", "items": self.schema(&list.ty())? }),
            Type::Record(record) => {
                self.object(record.fields().map(|field| (field.name, field.ty)), Some(ty))?
            }
            Type::Tuple(tuple) => {
                let items =
                    tuple.types().map(|ty| self.schema(&ty)).collect::<Result<Vec<_>, _>>()?;
                let count = items.len();
                // Some providers refuse an array with no `items`.
                json!({ "type": "array", "prefixItems": items, "items": {}, "minItems": count, "maxItems": count })
            }
            Type::Enum(names) => self.names(names.names(), ty)?,
            Type::Flags(flags) => {
                json!({ "type": "array", "items": self.names(flags.names(), ty)? })
            }
            Type::Variant(variant) => {
                let mut choices = Vec::new();
                let mut bare = variant.cases().filter(|case| case.ty.is_none()).peekable();
                if bare.peek().is_some() {
                    choices.push(self.names(bare.map(|case| case.name), ty)?);
                }
                for case in variant.cases() {
                    let Some(payload) = &case.ty else { continue };
                    let payload = self.schema(payload)?;
                    choices.push(tagged(case.name, self.item(payload, Some(ty), case.name)?));
                }
                json!({ "anyOf": choices })
            }
            Type::Option(option) => {
                json!({ "anyOf": [self.present(&option.ty())?, { "type": "null" }] })
            }
            Type::Result(result) => {
                let mut side = |ty: Option<Type>| {
                    ty.map_or(Ok(json!({ "type": "null" })), |ty| self.schema(&ty))
                };
                json!({ "anyOf": [tagged("ok", side(result.ok())?), tagged("err", side(result.err())?)] })
            }
            Type::Own(_) | Type::Borrow(_) => return Err(HAS_RESOURCE),
            Type::Future(_)
            | Type::Stream(_)
            | Type::ErrorContext
            | Type::Map(_)
            | Type::FixedLengthList(_) => return Err("it uses a type that is newer than WASI 0.2"),
        })
    }

    /// An option's value. If that is an option too, its `null` must differ from the outer one's.
    fn present(&mut self, ty: &Type) -> Written {
        let schema = self.schema(ty)?;
        Ok(if matches!(ty, Type::Option(_)) { tagged("some", schema) } else { schema })
    }

    /// A field that is an option can be left out.
    fn object<'a>(
        &mut self,
        fields: impl Iterator<Item = (&'a str, Type)>,
        owner: Option<&Type>,
    ) -> Written {
        let mut properties = Map::new();
        let mut required = Vec::new();
        for (name, ty) in fields {
            let schema = match &ty {
                Type::Option(option) => self.present(&option.ty())?,
                _ => {
                    required.push(name);
                    self.schema(&ty)?
                }
            };
            properties.insert(name.into(), self.item(schema, owner, name)?);
        }
        Ok(
            json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false }),
        )
    }

    /// Adds the comment on a field or case to its schema.
    fn item(&mut self, mut schema: Value, owner: Option<&Type>, name: &str) -> Written {
        self.count(name)?;
        if let Some(comment) = owner.and_then(|owner| self.docs.of_item(owner, name)) {
            schema["description"] = comment.into();
        }
        Ok(schema)
    }

    fn names<'a>(&mut self, names: impl Iterator<Item = &'a str>, owner: &Type) -> Written {
        let names: Vec<_> = names.collect();
        names.iter().try_for_each(|name| self.count(name))?;
        let mut schema = json!({ "type": "string", "enum": names });
        let comment = |name: &&str| Some(format!("{name}: {}", self.docs.of_item(owner, name)?));
        let comments: Vec<_> = names.iter().filter_map(comment).collect();
        if !comments.is_empty() {
            schema["description"] = comments.join("\n").into();
        }
        Ok(schema)
    }

    fn count(&mut self, name: &str) -> Result<(), &'static str> {
        self.bytes += name.len();
        if self.bytes > MAX_BYTES { Err(TOO_LARGE) } else { Ok(()) }
    }
}

/// An object with this one property.
fn tagged(tag: &str, value: Value) -> Value {
    json!({ "type": "object", "properties": { tag: value }, "required": [tag], "additionalProperties": false })
}
