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

/// The function of `init = FUNCTION`, which is the one option of a thread.
fn init_option(kind: Kind, options: TokenStream) -> syn::Result<Option<syn::Expr>> {
    if kind != Kind::Thread || options.is_empty() {
        return no_options(options).map(|()| None);
    }
    match syn::parse(options.clone()) {
        Ok(syn::MetaNameValue { path, value, .. }) if path.is_ident("init") => Ok(Some(value)),
        _ => {
            let options = proc_macro2::TokenStream::from(options);
            Err(syn::Error::new_spanned(options, "a thread takes no options but `init = FUNCTION`"))
        }
    }
}

fn rust_entry(kind: Kind, options: TokenStream, item: TokenStream) -> TokenStream {
    tokens_or_error(init_option(kind, options).and_then(|init| {
        let function: syn::ItemFn = syn::parse(item)?;
        let entry = entry::Entry::rust(kind, &function, init)?;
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

/// Fails the host's build of a crate whose build script could not compile it for the DPA.
///
/// Cargo shows a build script's output only as text, but passes on each JSON diagnostic that appears
/// on the compiler's standard error. So the script saves its diagnostics, and they are printed here.
#[proc_macro]
pub fn relay_kernel_errors(_: TokenStream) -> TokenStream {
    let saved =
        std::env::var_os("DPA_KERNEL_ERRORS").and_then(|file| std::fs::read_to_string(file).ok());
    let Some(diagnostics) = saved else { return TokenStream::new() };
    eprint!("{diagnostics}");
    quote!(::core::compile_error!("the kernels do not compile for the DPA");).into()
}

/// Leaves an item out of the DPA's build, unless this is the crate whose image is being built. That
/// crate may depend on others that have an image of their own.
#[proc_macro_attribute]
pub fn once_in_an_image(_: TokenStream, item: TokenStream) -> TokenStream {
    if std::env::var_os("CARGO_PRIMARY_PACKAGE").is_some() {
        return item;
    }
    let item = proc_macro2::TokenStream::from(item);
    quote!(#[cfg(not(target_os = "none"))] #item).into()
}
