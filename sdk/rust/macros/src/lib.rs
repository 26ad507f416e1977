//! The `#[tool]`, `#[hook]` and `#[command]` attributes. Use them through `mortise-sdk`.

use proc_macro::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::punctuated::Punctuated;
use syn::{
    Error, Expr, ExprLit, FnArg, ItemFn, Lit, LitInt, LitStr, Meta, Path, Token, parse_macro_input,
};

/// Makes a function a tool.
///
/// The function's name is the tool's name and its doc comment is the description. It takes no
/// parameter, or one whose type has `Deserialize` and `JsonSchema`, and returns a `Result`.
///
/// - `needs = "sql:sales"` or `needs = ["read:*", "net:example.com"]` declares capabilities.
/// - `sequential` keeps calls from running beside others.
/// - `time_limit = 600` gives a call that many seconds, up to an hour, instead of the default.
/// - `writes_with = "saveTo"` has a call without that argument only read, beside other calls.
/// - `works_unbound` offers the tool even if a database that it needs is not bound.
/// - `name = "other"` overrides the name.
#[proc_macro_attribute]
pub fn tool(attribute: TokenStream, item: TokenStream) -> TokenStream {
    let keys = ["needs", "sequential", "time_limit", "writes_with", "works_unbound", "name"];
    expand(attribute, item, &keys, register_tool)
}

/// Makes a function a hook. Its one parameter's type, from `mortise_sdk::hook`, says when it runs.
///
/// - `needs` and `name` are as for a tool.
/// - `tools = "bash"` or `tools = ["write", "edit"]` limits it to calls of those tools.
/// - `time_limit = 60` gives it that many seconds, instead of 10.
#[proc_macro_attribute]
pub fn hook(attribute: TokenStream, item: TokenStream) -> TokenStream {
    expand(attribute, item, &["needs", "tools", "time_limit", "name"], register_hook)
}

/// Makes a function a slash command.
///
/// The function's name is the command's name and its doc comment is the description. It takes no
/// parameter, or the argument as a `&str`. It returns a `Result` of `()`, of a `String` to show, or
/// of a `mortise_sdk::command::Reply`.
///
/// - `needs`, `time_limit` and `name` are as for a tool.
/// - `argument_hint = "[BRANCH]"` is shown beside the name.
/// - `complete = branches` names a `fn(before: &str) -> Result<Vec<T>>`, where `T` is a string or a
///   `Completion`. It gets the words before the one being typed, has 1 s, and can only read.
#[proc_macro_attribute]
pub fn command(attribute: TokenStream, item: TokenStream) -> TokenStream {
    let keys = ["needs", "time_limit", "argument_hint", "complete", "name"];
    expand(attribute, item, &keys, register_command)
}

type Register = fn(&ItemFn, Settings) -> syn::Result<proc_macro2::TokenStream>;

fn expand(
    attribute: TokenStream,
    item: TokenStream,
    keys: &[&str],
    register: Register,
) -> TokenStream {
    let function = parse_macro_input!(item as ItemFn);
    let mut settings =
        Settings { name: function.sig.ident.unraw().to_string(), ..Settings::default() };
    let parser = syn::meta::parser(|meta| settings.parse(&meta, keys));
    parse_macro_input!(attribute with parser);
    let registration = match function.sig.asyncness {
        Some(keyword) => Err(Error::new_spanned(
            keyword,
            "write a plain function: each call has an instance to itself, and may block",
        )),
        None => register(&function, settings),
    };
    let registration = registration.unwrap_or_else(Error::into_compile_error);
    quote!(#function #registration).into()
}

#[derive(Default)]
struct Settings {
    name: String,
    needs: Vec<LitStr>,
    tools: Vec<LitStr>,
    sequential: bool,
    time_limit: Option<u32>,
    writes_with: Option<LitStr>,
    works_unbound: bool,
    argument_hint: Option<LitStr>,
    complete: Option<Path>,
}

impl Settings {
    fn parse(&mut self, meta: &ParseNestedMeta<'_>, keys: &[&str]) -> syn::Result<()> {
        match keys.iter().copied().find(|key| meta.path.is_ident(key)) {
            Some("name") => self.name = meta.value()?.parse::<LitStr>()?.value(),
            Some("needs") => self.needs.extend(one_or_more(meta)?),
            Some("tools") => self.tools.extend(one_or_more(meta)?),
            Some("sequential") => self.sequential = true,
            Some("works_unbound") => self.works_unbound = true,
            Some("writes_with") => self.writes_with = Some(meta.value()?.parse()?),
            Some("argument_hint") => self.argument_hint = Some(meta.value()?.parse()?),
            Some("complete") => self.complete = Some(meta.value()?.parse()?),
            Some("time_limit") => {
                self.time_limit = Some(meta.value()?.parse::<LitInt>()?.base10_parse()?)
            }
            _ => return Err(meta.error(format!("expected one of: {}", keys.join(", ")))),
        }
        Ok(())
    }
}

fn one_or_more(meta: &ParseNestedMeta<'_>) -> syn::Result<Vec<LitStr>> {
    let value = meta.value()?;
    if value.peek(LitStr) {
        return Ok(vec![value.parse()?]);
    }
    let list;
    syn::bracketed!(list in value);
    Ok(Punctuated::<LitStr, Token![,]>::parse_terminated(&list)?.into_iter().collect())
}

fn register_hook(
    function: &ItemFn,
    Settings { name, needs, tools, time_limit, .. }: Settings,
) -> syn::Result<proc_macro2::TokenStream> {
    let ident = &function.sig.ident;
    let Some(FnArg::Typed(parameter)) = function.sig.inputs.first() else {
        return Err(Error::new_spanned(
            ident,
            "a hook takes its event, such as mortise_sdk::hook::BeforeCall",
        ));
    };
    let event = &parameter.ty;
    let time_limit = optional(time_limit);
    let hook = quote! {
        ::mortise_sdk::__private::Hook {
            name: #name,
            event: <#event as ::mortise_sdk::hook::Event>::NAME,
            needs: &[#(#needs),*],
            tools: &[#(#tools),*],
            time_limit: #time_limit,
        }
    };
    let run = quote!(::mortise_sdk::__private::run_hook::<#event>(__json, #ident));
    Ok(submit_handler(&name, &needs, &hook, &run))
}

fn register_command(
    function: &ItemFn,
    Settings { name, needs, time_limit, argument_hint, complete, .. }: Settings,
) -> syn::Result<proc_macro2::TokenStream> {
    let ident = &function.sig.ident;
    let description = doc_comment(function);
    if description.is_empty() {
        return Err(Error::new_spanned(
            ident,
            "a command needs a doc comment: it is what the user reads",
        ));
    }
    let call = match function.sig.inputs.len() {
        0 => quote!(#ident()),
        1 => quote!(#ident(__argument)),
        _ => {
            return Err(Error::new_spanned(
                &function.sig.inputs,
                "a command takes its whole argument as one &str, or nothing",
            ));
        }
    };
    let completes = complete.is_some();
    let argument_hint = optional(argument_hint);
    let time_limit = optional(time_limit);
    let command = quote! {
        ::mortise_sdk::__private::Command {
            name: #name,
            description: #description,
            needs: &[#(#needs),*],
            argument_hint: #argument_hint,
            completes: #completes,
            time_limit: #time_limit,
        }
    };
    let completions = match complete {
        Some(path) => quote!(::mortise_sdk::__private::completions(#path(__before))),
        None => quote!(::mortise_sdk::Result::Ok(::std::vec::Vec::new())),
    };
    let run = quote! {
        ::mortise_sdk::__private::run_command(
            __json,
            |__argument| #call.map(::mortise_sdk::command::Reply::from),
            |__before| #completions,
        )
    };
    Ok(submit_handler(&format!("/{name}"), &needs, &command, &run))
}

/// `run` is an expression over `__json`, a name that the author's function is unlikely to have.
fn submit_handler(
    name: &str,
    needs: &[LitStr],
    definition: &proc_macro2::TokenStream,
    run: &proc_macro2::TokenStream,
) -> proc_macro2::TokenStream {
    quote! {
        ::mortise_sdk::__private::submit! {
            ::mortise_sdk::__private::Registration {
                declared_at: (::core::file!(), ::core::line!()),
                register: || #definition.register(),
            }
        }
        ::mortise_sdk::__private::submit! {
            ::mortise_sdk::__private::Handler {
                name: #name,
                needs: &[#(#needs),*],
                run: |__json| #run,
            }
        }
    }
}

fn optional(value: Option<impl ToTokens>) -> proc_macro2::TokenStream {
    value.map_or_else(|| quote!(None), |value| quote!(Some(#value)))
}

fn register_tool(
    function: &ItemFn,
    Settings { name, needs, sequential, time_limit, writes_with, works_unbound, .. }: Settings,
) -> syn::Result<proc_macro2::TokenStream> {
    let (signature, ident) = (&function.sig, &function.sig.ident);
    let description = doc_comment(function);
    if description.is_empty() {
        return Err(Error::new_spanned(
            ident,
            "a tool needs a doc comment: it is what the model reads",
        ));
    }
    let (arguments, run) = match signature.inputs.iter().collect::<Vec<_>>()[..] {
        [] => (quote!(::mortise_sdk::__private::NoArguments), quote!(|_| #ident())),
        [FnArg::Typed(parameter)] => {
            let arguments = &parameter.ty;
            (quote!(#arguments), quote!(#ident))
        }
        _ => {
            return Err(Error::new_spanned(
                &signature.inputs,
                "a tool takes one struct that holds its arguments",
            ));
        }
    };
    let time_limit = optional(time_limit);
    let writes_with = optional(writes_with);
    Ok(quote! {
        ::mortise_sdk::__private::submit! {
            ::mortise_sdk::__private::Tool {
                name: #name,
                description: #description,
                needs: &[#(#needs),*],
                sequential: #sequential,
                time_limit: #time_limit,
                writes_with: #writes_with,
                works_unbound: #works_unbound,
                declared_at: (::core::file!(), ::core::line!()),
                schema: ::mortise_sdk::__private::schema::<#arguments>,
                run: |json| ::mortise_sdk::__private::run::<#arguments, _>(json, #run),
            }
        }
    })
}

fn doc_comment(function: &ItemFn) -> String {
    let lines = function.attrs.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => match &doc.value {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value()),
            _ => None,
        },
        _ => None,
    });
    let lines: Vec<_> =
        lines.map(|line| line.strip_prefix(' ').unwrap_or(&line).to_owned()).collect();
    lines.join("\n").trim().to_owned()
}
