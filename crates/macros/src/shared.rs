//! Types and constants that are declared once, for the host and for Rust and C kernels.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Generics, Meta, Result, Token, Type, TypeParamBound};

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

/// The words of the struct's `repr` attributes, such as `C` and `align`.
fn representation(input: &DeriveInput) -> Result<Vec<String>> {
    let mut words = Vec::new();
    for attribute in input.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")) {
        let parts = attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?;
        words.extend(parts.iter().filter_map(|part| Some(part.path().get_ident()?.to_string())));
    }
    Ok(words)
}

/// Requires `DeviceCopy` of each type parameter, except those that name a place of memory.
fn with_bounds(mut generics: Generics) -> Generics {
    let is_place = |bound: &TypeParamBound| {
        let TypeParamBound::Trait(bound) = bound else { return false };
        bound
            .path
            .segments
            .last()
            .is_some_and(|name| name.ident == "Place" || name.ident == "Local")
    };
    let conditions = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let places = Vec::from_iter(conditions.filter_map(|condition| match condition {
        syn::WherePredicate::Type(it) if it.bounds.iter().any(is_place) => {
            Some(it.bounded_ty.to_token_stream().to_string())
        }
        _ => None,
    }));
    for parameter in generics.type_params_mut() {
        if !parameter.bounds.iter().any(is_place) && !places.contains(&parameter.ident.to_string())
        {
            parameter.bounds.push(syn::parse_quote!(::dpa_device::DeviceCopy));
        }
    }
    generics
}

/// An expression that fails to compile, and names the field, unless `rust` is `DeviceCopy`.
fn field_check(owner: &syn::Ident, field: &str, rust: &Type) -> TokenStream {
    let message = format!(
        "the field `{field}` of `{owner}` is `{{Self}}`, which cannot cross between host and device"
    );
    let check = quote_spanned!(rust.span()=> __check::<#rust>());
    quote! {{
        #[diagnostic::on_unimplemented(
            message = #message,
            note = "use fixed-width numbers, handles, arrays, and structs that derive `DeviceCopy`",
            note = "a thread's own state needs no `DeviceCopy`: see `#[thread(init = ..)]`"
        )]
        trait DeviceCopyField {
            const CHECKED: ::dpa_device::CType;
        }
        #[diagnostic::do_not_recommend]
        impl<__T: ::dpa_device::DeviceCopy> DeviceCopyField for __T {
            const CHECKED: ::dpa_device::CType = __T::C_TYPE;
        }
        const fn __check<__T: DeviceCopyField>() -> ::dpa_device::CType {
            __T::CHECKED
        }
        #check
    }}
}

pub fn device_copy(input: &DeriveInput) -> Result<TokenStream> {
    let name = &input.ident;
    let refuse = |why| Err(Error::new_spanned(name, why));
    let Data::Struct(data) = &input.data else {
        return refuse("only a struct can be `DeviceCopy`: the device may write any bits");
    };
    let representation = representation(input)?;
    let has = |wanted: &str| representation.iter().any(|word| word == wanted);
    if !has("C") && !has("transparent") {
        return refuse(
            "a `DeviceCopy` struct needs `#[repr(C)]`, to which `packed` or `align` may be added",
        );
    }
    if data.fields.is_empty() || input.generics.lifetimes().next().is_some() {
        return refuse("a `DeviceCopy` struct needs a field, and can have no lifetime");
    }

    let meta = quote!(::dpa_device::__private::meta);
    let (mut checks, mut layouts, mut records) = (Vec::new(), Vec::new(), Vec::new());
    for (member, field) in data.fields.members().zip(&data.fields) {
        let (in_rust, in_c) = match &member {
            syn::Member::Named(name) => (name.unraw().to_string(), name.unraw().to_string()),
            syn::Member::Unnamed(index) => (index.index.to_string(), format!("_{}", index.index)),
        };
        let (rust, c_type) = (&field.ty, c_type(&field.ty));
        checks.push(field_check(name, &in_rust, rust));
        layouts.push(quote!(#meta::FieldLayout {
            name: #in_rust,
            offset: ::core::mem::offset_of!(Self, #member),
            size: ::core::mem::size_of::<#rust>(),
        }));
        records.push(
            quote!(Text(#in_c), #c_type, Number(::core::mem::offset_of!(#name, #member) as i128)),
        );
    }

    let (c_name, rust_name) = (format!("struct {}", name.unraw()), name.to_string());
    // C has no generics, so it sees such a struct as an array of integers.
    let (c_type, for_c) = if input.generics.params.is_empty() {
        let size = quote!(Number(::core::mem::size_of::<#name>() as i128));
        let fields = record(quote!(Text("struct"), Text(#c_name), #size, #(#records),*));
        let alignment = (has("packed") || has("align")).then(|| {
            record(quote!(Text("alignment"), Text(#c_name), Number(::core::mem::align_of::<#name>() as i128)))
        });
        let check_now =
            quote!(const _: ::dpa_device::CType = <#name as ::dpa_device::DeviceCopy>::C_TYPE;);
        (quote!(named(#c_name)), quote!(#check_now #fields #alignment))
    } else {
        (quote!(opaque::<Self>()), quote!())
    };
    // A transparent struct is its one field, and the compiler may put its empty fields anywhere.
    if has("transparent") {
        layouts.clear();
    }
    let generics = with_bounds(input.generics.clone());
    let (parameters, arguments, conditions) = generics.split_for_impl();
    Ok(quote! {
        unsafe impl #parameters ::dpa_device::DeviceCopy for #name #arguments #conditions {
            const C_TYPE: ::dpa_device::CType = {
                #(#checks;)*
                #meta::check_no_padding(#rust_name, ::core::mem::size_of::<Self>(), &[#(#layouts),*]);
                ::dpa_device::CType::#c_type
            };
        }
        #for_c
    })
}
