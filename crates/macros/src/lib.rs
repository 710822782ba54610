//! The entry attributes and derives. Use them through `dpa-device`, which documents them.
#![allow(missing_docs, reason = "`dpa-device` documents each, with an example that compiles")]

mod device;
mod entry;
mod host;
mod shared;

use entry::Kind;
use proc_macro::TokenStream;
use quote::quote;

fn tokens_or_error(expansion: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    expansion.unwrap_or_else(syn::Error::into_compile_error).into()
}

fn no_options(options: TokenStream) -> syn::Result<()> {
    match proc_macro2::TokenStream::from(options) {
        options if options.is_empty() => Ok(()),
        options => Err(syn::Error::new_spanned(options, "this attribute takes no options")),
    }
}

fn rust_entry(kind: Kind, options: TokenStream, item: TokenStream) -> TokenStream {
    tokens_or_error(no_options(options).and_then(|()| {
        let function: syn::ItemFn = syn::parse(item)?;
        let entry = entry::Entry::rust(kind, &function)?;
        let (handle, device) = (host::handle(&entry), device::expand(&entry));
        Ok(quote!(#[inline(always)] #function #handle #device))
    }))
}

#[proc_macro_attribute]
pub fn thread(options: TokenStream, item: TokenStream) -> TokenStream {
    rust_entry(Kind::Thread, options, item)
}

#[proc_macro_attribute]
pub fn rpc(options: TokenStream, item: TokenStream) -> TokenStream {
    rust_entry(Kind::Rpc, options, item)
}

#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    rust_entry(Kind::Kernel, options, item)
}

#[proc_macro]
pub fn c_entries(input: TokenStream) -> TokenStream {
    tokens_or_error(syn::parse(input).map(|entry::CEntries(entries)| {
        let (handles, records) =
            (entries.iter().map(host::handle), entries.iter().map(device::expand));
        quote!(#(#handles)* #(#records)*)
    }))
}

#[proc_macro_attribute]
pub fn shared(options: TokenStream, item: TokenStream) -> TokenStream {
    tokens_or_error(no_options(options).and_then(|()| Ok(shared::constant(&syn::parse(item)?))))
}

#[proc_macro_derive(DeviceCopy)]
pub fn device_copy(input: TokenStream) -> TokenStream {
    tokens_or_error(syn::parse(input).and_then(|input| shared::device_copy(&input)))
}
