//! The `#[tool]` attribute. Use it through `mortise-sdk`.

use proc_macro::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::punctuated::Punctuated;
use syn::{Error, Expr, ExprLit, FnArg, ItemFn, Lit, LitStr, Meta, Token, parse_macro_input};

/// Makes a function a tool.
///
/// The function's name is the tool's name and its doc comment is the description. It takes no
/// parameter, or one whose type has `Deserialize` and `JsonSchema`, and returns a `Result`.
///
/// - `needs = "sql:sales"` or `needs = ["read:*", "net:example.com"]` declares capabilities.
/// - `sequential` keeps calls from running beside others.
/// - `name = "other"` overrides the name.
#[proc_macro_attribute]
pub fn tool(attribute: TokenStream, item: TokenStream) -> TokenStream {
    let mut settings = Settings::default();
    let parser = syn::meta::parser(|meta| settings.parse(&meta));
    parse_macro_input!(attribute with parser);
    let function = parse_macro_input!(item as ItemFn);
    let registration = register(&function, settings).unwrap_or_else(Error::into_compile_error);
    quote!(#function #registration).into()
}

#[derive(Default)]
struct Settings {
    name: Option<String>,
    needs: Vec<LitStr>,
    sequential: bool,
}

impl Settings {
    fn parse(&mut self, meta: &ParseNestedMeta<'_>) -> syn::Result<()> {
        if meta.path.is_ident("needs") {
            let value = meta.value()?;
            if value.peek(LitStr) {
                self.needs.push(value.parse()?);
            } else {
                let list;
                syn::bracketed!(list in value);
                self.needs.extend(Punctuated::<LitStr, Token![,]>::parse_terminated(&list)?);
            }
        } else if meta.path.is_ident("name") {
            self.name = Some(meta.value()?.parse::<LitStr>()?.value());
        } else if meta.path.is_ident("sequential") {
            self.sequential = true;
        } else {
            return Err(meta.error("expected `needs`, `sequential` or `name`"));
        }
        Ok(())
    }
}

fn register(
    function: &ItemFn,
    Settings { name, needs, sequential }: Settings,
) -> syn::Result<proc_macro2::TokenStream> {
    let (signature, ident) = (&function.sig, &function.sig.ident);
    let name = name.unwrap_or_else(|| ident.unraw().to_string());
    let description = doc_comment(function);
    if description.is_empty() {
        return Err(Error::new_spanned(
            ident,
            "a tool needs a doc comment: it is what the model reads",
        ));
    }
    if let Some(keyword) = signature.asyncness {
        return Err(Error::new_spanned(
            keyword,
            "a tool is a plain function: each call has an instance to itself, and may block",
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
    Ok(quote! {
        ::mortise_sdk::__private::submit! {
            ::mortise_sdk::__private::Tool {
                name: #name,
                description: #description,
                needs: &[#(#needs),*],
                sequential: #sequential,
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
