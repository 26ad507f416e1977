//! Where jaq gives a construct another meaning than jq does, spells out jq's.
//!
//! - jq finds all the paths of an update first, and makes what is missing on the way.
//! - Where several operands have several outputs, jq's outermost loop is over the last.
//! - `reduce` and `foreach` go on with the last output of each step, or with `null`.

use std::mem::take;

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{self, BinaryOp, Pattern};
use jaq_core::path::Part;

type Term<'s> = parse::Term<&'s str>;

/// No filter can write this name.
const OPERAND: &str = "$ operand";

pub fn to_jq(term: &mut Term) {
    children(term).into_iter().for_each(to_jq);
    match term {
        Term::BinOp(_, BinaryOp::Math(_) | BinaryOp::Cmp(_), _)
        | Term::Str(..)
        | Term::Path(..) => {
            loop_from_last(term);
        }
        Term::BinOp(left, operator, right) => {
            let operand = || Term::Var(OPERAND);
            let (function, change) = match operator {
                BinaryOp::Update => {
                    *term = Term::Call("_update", vec![take(left), take(right)]);
                    return;
                }
                BinaryOp::Assign => ("_assign", operand()),
                BinaryOp::UpdateAlt => ("_update", binary(Term::Id, BinaryOp::Alt, operand())),
                BinaryOp::UpdateMath(math) => {
                    ("_update", binary(Term::Id, BinaryOp::Math(*math), operand()))
                }
                _ => return,
            };
            *term = bind(take(right), OPERAND, Term::Call(function, vec![take(left), change]));
        }
        Term::Fold(kind, _, _, arguments) => match (*kind, &mut arguments[..]) {
            (_, [_, step, ..]) if is_single(step) => {}
            ("reduce", [_, step]) => *step = Term::Call("last", vec![take(step)]),
            // The state becomes an array of all that the last step gave.
            ("foreach", [start, step, extract @ ..]) if extract.len() < 2 => {
                *start = pipe(take(start), array(Term::Id));
                *step = array(pipe(Term::Call("last", Vec::new()), take(step)));
                let extract = extract.first_mut().map(take).unwrap_or_default();
                arguments.truncate(2);
                arguments.push(pipe(Term::Call("_items", Vec::new()), extract));
            }
            _ => {}
        },
        _ => {}
    }
}

/// Binds the operands to variables, the last one outermost.
fn loop_from_last(term: &mut Term) {
    let is_path = matches!(term, Term::Path(..));
    let mut operands = children(term);
    // The first stays, as the innermost loop. In a path it may be what is assigned to.
    let first = if is_path { 0 } else { operands.iter().take_while(|it| is_single(it)).count() };
    let later = operands.iter_mut().enumerate().skip(first + 1).filter(|(_, it)| !is_single(it));
    let bound: Vec<_> = later
        .map(|(at, operand)| {
            let name: &str = format!("{OPERAND} {at}").leak();
            (name, std::mem::replace(*operand, Term::Var(name)))
        })
        .collect();
    for (name, operand) in bound {
        *term = bind(operand, name, take(term));
    }
}

/// Whether a term plainly has one output, unless it fails.
fn is_single(term: &Term) -> bool {
    match term {
        Term::Id | Term::Num(_) | Term::Var(_) | Term::Arr(_) => true,
        Term::Str(_, parts) => parts.iter().all(|part| !matches!(part, StrPart::Term(_))),
        Term::BinOp(left, BinaryOp::Math(_), right) => is_single(left) && is_single(right),
        Term::Path(start, path) => {
            is_single(start)
                && path.0.iter().all(|part| {
                    matches!(part, (Part::Index(key), jaq_core::path::Opt::Essential) if is_single(key))
                })
        }
        _ => false,
    }
}

/// Operands come in the order of jq's loops over them, from the innermost.
fn children<'t, 's>(term: &'t mut Term<'s>) -> Vec<&'t mut Term<'s>> {
    match term {
        Term::Id | Term::Recurse | Term::Num(_) | Term::Break(_) | Term::Var(_) => Vec::new(),
        Term::Str(_, parts) => (parts.iter_mut())
            .filter_map(|part| if let StrPart::Term(inner) = part { Some(inner) } else { None })
            .collect(),
        Term::Arr(items) => items.as_deref_mut().into_iter().collect(),
        Term::Obj(pairs) => {
            pairs.iter_mut().flat_map(|(key, value)| [key].into_iter().chain(value)).collect()
        }
        Term::Neg(inner) | Term::Label(_, inner) => vec![inner],
        Term::BinOp(left, BinaryOp::Pipe(Some(pattern)), right) => {
            [vec![&mut **left], keys(pattern), vec![right]].into_iter().flatten().collect()
        }
        Term::BinOp(left, _, right) => vec![left, right],
        Term::Fold(_, source, pattern, arguments) => {
            [&mut **source].into_iter().chain(keys(pattern)).chain(arguments).collect()
        }
        Term::TryCatch(body, handler) => {
            [&mut **body].into_iter().chain(handler.as_deref_mut()).collect()
        }
        Term::IfThenElse(branches, otherwise) => (branches.iter_mut())
            .flat_map(|(condition, then)| [condition, then])
            .chain(otherwise.as_deref_mut())
            .collect(),
        Term::Def(definitions, rest) => {
            definitions.iter_mut().map(|it| &mut it.body).chain([&mut **rest]).collect()
        }
        Term::Call(_, arguments) => arguments.iter_mut().collect(),
        Term::Path(start, path) => {
            let keys = path.0.iter_mut().flat_map(|(part, _)| match part {
                Part::Index(key) => [Some(key), None],
                Part::Range(from, to) => [to.as_mut(), from.as_mut()],
            });
            [&mut **start].into_iter().chain(keys.flatten()).collect()
        }
    }
}

fn keys<'t, 's>(pattern: &'t mut Pattern<&'s str>) -> Vec<&'t mut Term<'s>> {
    match pattern {
        Pattern::Var(_) => Vec::new(),
        Pattern::Arr(items) => items.iter_mut().flat_map(keys).collect(),
        Pattern::Obj(pairs) => {
            pairs.iter_mut().flat_map(|(key, inner)| [key].into_iter().chain(keys(inner))).collect()
        }
    }
}

fn binary<'s>(left: Term<'s>, operator: BinaryOp<&'s str>, right: Term<'s>) -> Term<'s> {
    Term::BinOp(Box::new(left), operator, Box::new(right))
}

fn pipe<'s>(left: Term<'s>, right: Term<'s>) -> Term<'s> {
    binary(left, BinaryOp::Pipe(None), right)
}

fn bind<'s>(value: Term<'s>, name: &'s str, body: Term<'s>) -> Term<'s> {
    binary(value, BinaryOp::Pipe(Some(Pattern::Var(name))), body)
}

fn array(items: Term) -> Term {
    Term::Arr(Some(Box::new(items)))
}
