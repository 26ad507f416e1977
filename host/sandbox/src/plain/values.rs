//! WIT values from JSON and back. What a function gives can be passed to one that takes the same.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value, json};
use wasmtime::component::types::ComponentFunc;
use wasmtime::component::{Type, Val};

use crate::limits::MAX_TRANSFER_BYTES;
use crate::{Block, Failure, Image, Output};

/// wasmtime holds each byte as a whole value, and bounds a result's by the same sum.
const MAX_BYTES: usize = MAX_TRANSFER_BYTES / size_of::<Val>();

const IMAGES: [(&[u8], &str); 3] = [
    (b"\x89PNG\r\n\x1a\n", "image/png"),
    (b"\xff\xd8\xff", "image/jpeg"),
    (b"GIF89a", "image/gif"),
];

/// `arguments` fit the function's schema, which leaves the range of wide numbers, and base64, to check.
pub(super) fn arguments(
    function: &ComponentFunc,
    arguments: &Map<String, Value>,
) -> Result<Vec<Val>, String> {
    let one = |(name, ty): (&str, Type)| {
        from_json(arguments.get(name).unwrap_or(&Value::Null), &ty)
            .map_err(|cause| format!("The argument `{name}` is not valid: {cause}."))
    };
    function.params().map(one).collect()
}

/// A function's result as a tool's. The error of a `result` is a failed call.
pub(super) fn outcome(result: Option<Val>, ty: Option<Type>) -> Result<Output, Failure> {
    let block = match (result, ty) {
        (Some(Val::Result(Ok(value))), Some(Type::Result(ty))) => {
            return outcome(value.map(|value| *value), ty.ok());
        }
        (Some(Val::Result(Err(error))), Some(Type::Result(ty))) => {
            let said = error.zip(ty.err()).map(|(error, ty)| text(to_json(*error, &ty)));
            let message = said.unwrap_or_else(|| "It failed, and gave no reason.".into());
            return Err(Failure { message, details: None });
        }
        (Some(value), Some(ty)) => match as_bytes(&value, &ty).and_then(as_image) {
            Some(image) => Block::Image(image),
            None => Block::Text(text(to_json(value, &ty))),
        },
        _ => Block::Text("Done.".into()),
    };
    Ok(Output { content: vec![block], details: None, terminate: false })
}

fn from_json(json: &Value, ty: &Type) -> Result<Val, String> {
    let misfit = || format!("{:.100} does not fit its type", json.to_string());
    let items = || json.as_array().ok_or_else(misfit);
    let string = |json: &Value| json.as_str().map(String::from).ok_or_else(misfit);
    let payload = |json: &Value, ty: Option<Type>| {
        ty.map(|ty| from_json(json, &ty).map(Box::new)).transpose()
    };
    Ok(match ty {
        Type::Bool => Val::Bool(json.as_bool().ok_or_else(misfit)?),
        Type::U8 => Val::U8(integer(json)?),
        Type::U16 => Val::U16(integer(json)?),
        Type::U32 => Val::U32(integer(json)?),
        Type::U64 => Val::U64(integer(json)?),
        Type::S8 => Val::S8(integer(json)?),
        Type::S16 => Val::S16(integer(json)?),
        Type::S32 => Val::S32(integer(json)?),
        Type::S64 => Val::S64(integer(json)?),
        Type::Float32 => {
            let number = json.as_f64().map(|number| number as f32);
            Val::Float32(number.filter(|number| number.is_finite()).ok_or_else(misfit)?)
        }
        Type::Float64 => Val::Float64(json.as_f64().ok_or_else(misfit)?),
        Type::Char => Val::Char(string(json)?.parse().map_err(|_| misfit())?),
        Type::String => Val::String(string(json)?),
        Type::List(list) if list.ty() == Type::U8 && !json.is_array() => {
            let bytes = match json.get("base64") {
                Some(encoded) => (BASE64_STANDARD.decode(string(encoded)?))
                    .map_err(|error| format!("it is not base64 ({error})"))?,
                None => string(json)?.into_bytes(),
            };
            if bytes.len() > MAX_BYTES {
                return Err(format!("it has over {MAX_BYTES} bytes; send less"));
            }
            Val::List(bytes.into_iter().map(Val::U8).collect())
        }
        Type::List(list) => {
            let ty = list.ty();
            Val::List(items()?.iter().map(|item| from_json(item, &ty)).collect::<Result<_, _>>()?)
        }
        Type::Tuple(tuple) => {
            let items = items()?.iter().zip(tuple.types()).map(|(item, ty)| from_json(item, &ty));
            Val::Tuple(items.collect::<Result<_, _>>()?)
        }
        Type::Record(record) => {
            let fields = record
                .fields()
                .map(|field| Ok((field.name.to_owned(), from_json(&json[field.name], &field.ty)?)));
            Val::Record(fields.collect::<Result<_, String>>()?)
        }
        Type::Enum(_) => Val::Enum(string(json)?),
        Type::Flags(_) => Val::Flags(items()?.iter().map(string).collect::<Result<_, _>>()?),
        Type::Variant(variant) => {
            let is_meant = |name: &str| json.as_str() == Some(name) || json.get(name).is_some();
            let case = variant.cases().find(|case| is_meant(case.name)).ok_or_else(misfit)?;
            Val::Variant(case.name.into(), payload(&json[case.name], case.ty)?)
        }
        Type::Option(_) if json.is_null() => Val::Option(None),
        Type::Option(option) => match option.ty() {
            inner @ Type::Option(_) => Val::Option(payload(&json["some"], Some(inner))?),
            inner => Val::Option(payload(json, Some(inner))?),
        },
        Type::Result(result) => Val::Result(match json.get("err") {
            Some(error) => Err(payload(error, result.err())?),
            None => Ok(payload(&json["ok"], result.ok())?),
        }),
        _ => return Err(misfit()),
    })
}

/// Never by way of a double, which would round a 64-bit one.
fn integer<T: TryFrom<i128>>(json: &Value) -> Result<T, String> {
    let whole = json.as_number().and_then(|number| number.as_i128());
    whole.and_then(|whole| whole.try_into().ok()).ok_or_else(|| {
        format!(
            "{json} is not an exact whole number in the range of {}",
            std::any::type_name::<T>()
        )
    })
}

fn to_json(value: Val, ty: &Type) -> Value {
    if let Some(bytes) = as_bytes(&value, ty) {
        let is_text = |text: &&str| !text.chars().any(|c| c.is_control() && !c.is_whitespace());
        return match str::from_utf8(&bytes).ok().filter(is_text) {
            Some(text) => text.into(),
            None => json!({ "base64": BASE64_STANDARD.encode(&bytes) }),
        };
    }
    let payload = |value: Option<Box<Val>>, ty: Option<Type>| {
        value.zip(ty).map_or(Value::Null, |(value, ty)| to_json(*value, &ty))
    };
    match (value, ty) {
        (Val::Bool(it), _) => it.into(),
        (Val::U8(it), _) => it.into(),
        (Val::U16(it), _) => it.into(),
        (Val::U32(it), _) => it.into(),
        (Val::U64(it), _) => it.into(),
        (Val::S8(it), _) => it.into(),
        (Val::S16(it), _) => it.into(),
        (Val::S32(it), _) => it.into(),
        (Val::S64(it), _) => it.into(),
        // By way of its digits, or 0.1 would become 0.10000000149011612.
        (Val::Float32(it), _) => float(it.to_string().parse().unwrap_or(f64::NAN)),
        (Val::Float64(it), _) => float(it),
        (Val::Char(it), _) => it.to_string().into(),
        (Val::String(it) | Val::Enum(it) | Val::Variant(it, None), _) => it.into(),
        (Val::Flags(names), _) => names.into(),
        (Val::List(items), Type::List(list)) => {
            let ty = list.ty();
            items.into_iter().map(|item| to_json(item, &ty)).collect()
        }
        (Val::Tuple(items), Type::Tuple(tuple)) => {
            items.into_iter().zip(tuple.types()).map(|(item, ty)| to_json(item, &ty)).collect()
        }
        (Val::Record(fields), Type::Record(record)) => (fields.into_iter().zip(record.fields()))
            .map(|((name, value), field)| (name, to_json(value, &field.ty)))
            .collect(),
        (Val::Variant(name, value), Type::Variant(variant)) => {
            let ty = variant.cases().find(|case| case.name == name).and_then(|case| case.ty);
            json!({ name: payload(value, ty) })
        }
        (Val::Option(Some(value)), Type::Option(option)) => match option.ty() {
            inner @ Type::Option(_) => json!({ "some": to_json(*value, &inner) }),
            inner => to_json(*value, &inner),
        },
        (Val::Result(Ok(value)), Type::Result(ty)) => json!({ "ok": payload(value, ty.ok()) }),
        (Val::Result(Err(error)), Type::Result(ty)) => json!({ "err": payload(error, ty.err()) }),
        _ => Value::Null,
    }
}

/// JSON has no numbers for `NaN`, `inf` and `-inf`.
fn float(number: f64) -> Value {
    if number.is_finite() { number.into() } else { number.to_string().into() }
}

fn as_bytes(value: &Val, ty: &Type) -> Option<Vec<u8>> {
    let (Val::List(items), Type::List(list)) = (value, ty) else { return None };
    let byte = |item: &Val| if let Val::U8(byte) = item { Some(*byte) } else { None };
    (list.ty() == Type::U8).then(|| items.iter().filter_map(byte).collect())
}

fn as_image(data: Vec<u8>) -> Option<Image> {
    let (_, media_type) = IMAGES.iter().find(|(start, _)| data.starts_with(start))?;
    Some(Image { media_type: (*media_type).into(), data })
}

fn text(json: Value) -> String {
    if let Value::String(text) = json { text } else { json.to_string() }
}
