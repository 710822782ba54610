//! Reads an entry's signature.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, FnArg, Ident, Result, ReturnType, Signature, Type, Visibility};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Thread,
    Rpc,
    Kernel,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Thread => "thread",
            Self::Rpc => "rpc",
            Self::Kernel => "kernel",
        }
    }
}

pub struct Entry {
    pub kind: Kind,
    pub in_c: bool,
    pub name: Ident,
    pub visibility: Visibility,
    pub docs: Vec<Attribute>,
    /// For a thread, what its references point to.
    pub parameters: Vec<Type>,
    pub returns: bool,
    /// For a thread that makes its own state, what takes the place of its second parameter.
    pub state: Option<State>,
}

pub struct State {
    pub rust: Type,
    /// A function from the thread's argument to the state.
    pub init: syn::Expr,
}

impl Entry {
    pub fn rust(kind: Kind, function: &syn::ItemFn, init: Option<syn::Expr>) -> Result<Self> {
        let mut entry = Self::new(kind, false, &function.attrs, &function.vis, &function.sig)?;
        if let Some(init) = init {
            let why = "with `init`, a thread is `fn(arg: &A, state: &mut S) -> Next`";
            let rust = entry.parameters.drain(1..).next();
            entry.state = Some(State {
                rust: rust.ok_or_else(|| Error::new_spanned(&function.sig, why))?,
                init,
            });
        }
        Ok(entry)
    }

    fn new(
        kind: Kind,
        in_c: bool,
        attributes: &[Attribute],
        visibility: &Visibility,
        signature: &Signature,
    ) -> Result<Self> {
        let plain = signature.generics.params.is_empty()
            && signature.asyncness.is_none()
            && signature.unsafety.is_none()
            && signature.abi.is_none()
            && signature.variadic.is_none();
        if !plain {
            let why = "an entry is a plain function: not generic, async, unsafe or extern";
            return Err(Error::new_spanned(signature, why));
        }
        let returns = !matches!(signature.output, ReturnType::Default);
        if returns && kind == Kind::Kernel {
            return Err(Error::new_spanned(&signature.output, "a kernel returns nothing"));
        }
        let types = signature.inputs.iter().map(|input| match input {
            FnArg::Typed(typed) => Ok((*typed.ty).clone()),
            FnArg::Receiver(_) => Err(Error::new_spanned(input, "an entry has no `self`")),
        });
        let mut parameters = types.collect::<Result<Vec<_>>>()?;
        if kind == Kind::Thread {
            let why = "a thread is `fn(arg: &A) -> Next` or `fn(arg: &A, local: &mut L) -> Next`";
            parameters = pointees(&parameters)
                .filter(|_| returns || in_c)
                .ok_or_else(|| Error::new_spanned(signature, why))?;
        }
        Ok(Self {
            kind,
            in_c,
            name: signature.ident.clone(),
            visibility: visibility.clone(),
            docs: attributes
                .iter()
                .filter(|attribute| attribute.path().is_ident("doc"))
                .cloned()
                .collect(),
            parameters,
            returns,
            state: None,
        })
    }

    /// The function's symbol in the image.
    pub fn symbol(&self) -> String {
        self.name.unraw().to_string()
    }

    /// The name of the host symbol whose address identifies the entry to DOCA.
    pub fn key(&self) -> TokenStream {
        let symbol = self.symbol();
        if self.in_c {
            return quote!(#symbol);
        }
        // With the crate's name in front, an entry called `send` does not replace libc's.
        quote!(::core::concat!(::core::env!("CARGO_CRATE_NAME"), "__", #symbol))
    }

    /// A variable for each parameter.
    pub fn variables(&self) -> Vec<Ident> {
        (0..self.parameters.len()).map(|index| format_ident!("__argument{index}")).collect()
    }

    /// The number of words that the arguments of a Rust entry are packed into.
    pub fn words(&self) -> TokenStream {
        let types = &self.parameters;
        quote!(::dpa_device::__private::raw::words(&[#(::core::mem::size_of::<#types>()),*]))
    }
}

fn pointees(parameters: &[Type]) -> Option<Vec<Type>> {
    let pointee = |(index, parameter): (usize, &Type)| match parameter {
        Type::Reference(reference) if reference.mutability.is_some() == (index == 1) => {
            Some((*reference.elem).clone())
        }
        _ => None,
    };
    matches!(parameters.len(), 1 | 2)
        .then(|| parameters.iter().enumerate().map(pointee).collect())?
}

/// The declarations inside `c_entries!`.
pub struct CEntries(pub Vec<Entry>);

impl Parse for CEntries {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut entries = Vec::new();
        while !input.is_empty() {
            let item: syn::ForeignItemFn = input.parse()?;
            let marks = |kind: &Kind| {
                item.attrs.iter().any(|attribute| attribute.path().is_ident(kind.name()))
            };
            let why = "say what this is: #[thread], #[rpc] or #[kernel]";
            let kind = [Kind::Thread, Kind::Rpc, Kind::Kernel].into_iter().find(marks);
            let kind = kind.ok_or_else(|| Error::new_spanned(&item.sig, why))?;
            entries.push(Entry::new(kind, true, &item.attrs, &item.vis, &item.sig)?);
        }
        Ok(Self(entries))
    }
}
