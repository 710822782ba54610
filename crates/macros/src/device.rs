//! What an entry becomes on the device: an exported function and a record of it.

use proc_macro2::TokenStream;
use quote::quote;

use crate::entry::{Entry, Kind, State};
use crate::shared::{c_type, record};

pub fn expand(entry: &Entry) -> TokenStream {
    let (kind, symbol, key) = (entry.kind.name(), entry.symbol(), entry.key());
    if entry.in_c {
        let types = entry.parameters.iter().map(c_type);
        return record(quote!(Text("c"), Text(#kind), Text(#symbol), #(#types),*));
    }
    let words = entry.words();
    let record = record(
        quote!(Text("rust"), Text(#kind), Text(#symbol), Text(#key), Number(#words as i128)),
    );
    let function = exported(entry);
    quote! {
        #record
        #[cfg(target_os = "none")]
        const _: () = {
            #[unsafe(export_name = #symbol)]
            #function
        };
    }
}

fn exported(entry: &Entry) -> TokenStream {
    let private = quote!(::dpa_device::__private);
    let Entry { name, parameters, .. } = entry;
    if let (Some(State { rust, init }), [argument]) = (&entry.state, parameters.as_slice()) {
        return quote! {
            extern "C" fn __entry(__argument: &#argument) {
                let __init: fn(&#argument) -> #rust = #init;
                #private::leave(unsafe { #private::with_state(__argument, __init, #name) })
            }
        };
    }
    if let (Kind::Thread, [argument, local @ ..]) = (entry.kind, parameters.as_slice()) {
        return quote! {
            extern "C" fn __entry(__argument: &#argument) {
                #private::leave(#name(__argument, #(unsafe { #private::local::<#local>() })*))
            }
        };
    }
    let words = entry.words();
    let call = quote!(#name(#(__words.take::<#parameters>(&mut __at)),*));
    // DOCA does not promise that the host's copies see an entry's stores without this.
    let write_back = quote!(::dpa_device::intrinsics::memory_writeback());
    let (output, body) = match entry.kind {
        Kind::Rpc if entry.returns => {
            (quote!(-> u64), quote!(let __result = #call; #write_back; __result))
        }
        Kind::Rpc => (quote!(-> u64), quote!(#call; #write_back; 0)),
        Kind::Kernel | Kind::Thread => (quote!(), quote!(#call; #write_back;)),
    };
    quote! {
        extern "C" fn __entry(mut __words: #private::raw::Words<{ #words }>) #output {
            let mut __at = 0;
            #body
        }
    }
}
