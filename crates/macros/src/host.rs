//! What an entry becomes on the host: a typed handle.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use crate::entry::{Entry, Kind, State};

pub fn handle(entry: &Entry) -> TokenStream {
    let private = quote!(::dpa_device::__private);
    let Entry { visibility, docs, parameters, name, .. } = entry;
    let (symbol, key, variables) = (entry.symbol(), entry.key(), entry.variables());
    let constant = format_ident!("{}", symbol.to_uppercase(), span = name.span());

    let (pack, arguments) = if entry.in_c {
        (quote!(), quote!(#(#variables),*))
    } else {
        let words = entry.words();
        let pack = quote! {
            let mut __words = #private::raw::Words([0; #words]);
            let mut __at = 0;
            #(__words.put(&mut __at, #variables);)*
        };
        (pack, quote!(__words))
    };
    let caller = |fixed: TokenStream| quote!(|__call, (#(#variables,)*)| { #pack (__call.function)(__call.dpa, #fixed, #arguments) });
    let (handle, call) = match entry.kind {
        Kind::Thread => (quote!(ThreadEntry::<#(#parameters),*>), quote!()),
        Kind::Rpc => (quote!(Rpc::<(#(#parameters,)*)>), caller(quote!(__key, __call.result))),
        Kind::Kernel => {
            let events = quote!(__call.wait.0, __call.wait.1, __call.done.0, __call.done.1);
            (quote!(Kernel::<(#(#parameters,)*)>), caller(quote!(#events, __call.threads, __key)))
        }
    };
    let (constructor, call) = match &entry.state {
        Some(State { rust, .. }) => (quote!(with_state), quote!(#private::state_size::<#rust>())),
        None => (quote!(new), call),
    };
    let check = (!entry.in_c).then(|| signature_check(entry));

    quote! {
        #(#docs)*
        #[cfg(not(target_os = "none"))]
        #visibility const #constant: ::dpa_device::#handle = {
            unsafe extern "C" {
                #[link_name = #key]
                fn __key();
            }
            #(#private::assert_device_copy::<#parameters>();)*
            #check
            let entry = #private::raw::Entry::new(#symbol, ::core::env!("CARGO_CRATE_NAME"), __key);
            unsafe { ::dpa_device::#handle::#constructor(entry, #call) }
        };
    }
}

/// Makes the host build check the function's type, and count it as used.
fn signature_check(entry: &Entry) -> TokenStream {
    let Entry { name, parameters, .. } = entry;
    if let (Some(State { rust, init }), [argument]) = (&entry.state, parameters.as_slice()) {
        return quote! {
            let _: fn(&#argument) -> #rust = #init;
            let _: fn(&#argument, &mut #rust) -> ::dpa_device::Next = #name;
        };
    }
    let signature = match (entry.kind, parameters.as_slice()) {
        (Kind::Thread, [argument, local @ ..]) => {
            quote!(fn(&#argument, #(&mut #local)*) -> ::dpa_device::Next)
        }
        _ if entry.returns => quote!(fn(#(#parameters),*) -> u64),
        _ => quote!(fn(#(#parameters),*)),
    };
    quote!(let _: #signature = #name;)
}
