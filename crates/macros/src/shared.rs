//! Types and constants that are declared once, for the host and for Rust and C kernels.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Error, Result, Type};

/// Leaves `fields` in the device object, where `dpacc-build` reads them.
pub fn record(fields: TokenStream) -> TokenStream {
    quote! {
        #[cfg(target_os = "none")]
        const _: () = {
            use ::dpa_device::__private::meta as __meta;
            const __FIELDS: &[__meta::Field] = &{
                use __meta::Field::{Number, Text, Type};
                [#fields]
            };
            const __LEN: usize = __meta::Record::<0>::of(__FIELDS).len;
            #[used]
            #[unsafe(link_section = ".dpa.meta")]
            static __RECORD: [u8; __LEN] = __meta::Record::of(__FIELDS).bytes;
        };
    }
}

pub fn c_type(rust: &Type) -> TokenStream {
    quote!(Type(<#rust as ::dpa_device::DeviceCopy>::C_TYPE))
}

pub fn constant(item: &syn::ItemConst) -> TokenStream {
    let (name, text) = (&item.ident, item.ident.unraw().to_string());
    let record = record(quote!(Text("const"), Text(#text), Number(#name as i128)));
    quote!(#item #record)
}

fn is_repr_c(input: &DeriveInput) -> bool {
    let mut reprs = input.attrs.iter().filter(|attribute| attribute.path().is_ident("repr"));
    let is_c =
        |repr: &syn::Attribute| repr.parse_args::<syn::Ident>().is_ok_and(|word| word == "C");
    reprs.next().is_some_and(is_c) && reprs.next().is_none()
}

pub fn device_copy(input: &DeriveInput) -> Result<TokenStream> {
    let name = &input.ident;
    let refuse = |why| Err(Error::new_spanned(name, why));
    let Data::Struct(data) = &input.data else {
        return refuse("only a struct can be `DeviceCopy`: the device may write any bits");
    };
    if !is_repr_c(input) {
        return refuse("a `DeviceCopy` struct needs `#[repr(C)]`, and no other `repr`");
    }
    if !input.generics.params.is_empty() || data.fields.is_empty() {
        return refuse("a `DeviceCopy` struct needs a field and cannot be generic, like C's");
    }

    let types: Vec<_> = data.fields.iter().map(|field| &field.ty).collect();
    let fields = data.fields.members().zip(&types).map(|(member, rust)| {
        let text = match &member {
            syn::Member::Named(name) => name.unraw().to_string(),
            syn::Member::Unnamed(index) => format!("_{}", index.index),
        };
        let c_type = c_type(rust);
        quote!(Text(#text), #c_type, Number(::core::mem::offset_of!(#name, #member) as i128))
    });
    let c_name = format!("struct {}", name.unraw());
    let size = quote!(::core::mem::size_of::<#name>());
    let record = record(quote!(Text("struct"), Text(#c_name), Number(#size as i128), #(#fields),*));
    let padded = format!("`{name}` has padding: reorder its fields, or fill the gap with a field");

    Ok(quote! {
        unsafe impl ::dpa_device::DeviceCopy for #name {
            const C_TYPE: ::dpa_device::CType = ::dpa_device::CType::named(#c_name);
        }
        const _: () = {
            #(::dpa_device::__private::assert_device_copy::<#types>();)*
            ::core::assert!(#size == 0 #(+ ::core::mem::size_of::<#types>())*, #padded);
        };
        #record
    })
}
