//! Compares two outputs of bindgen. Only programs that were written for version 0.1.0 use this.
#![allow(deprecated, reason = "this is the deprecated item")]

use std::collections::BTreeMap;

use quote::ToTokens;
use syn::{ForeignItem, Item, ReturnType, Type};

/// The declarations in some bindings, normalised so that only differences in the ABI remain.
#[derive(Debug, Default)]
#[doc(hidden)]
#[deprecated = "the build of `doca-sys` compares headers by itself"]
pub struct Declarations {
    /// The signature of each function.
    pub functions: BTreeMap<String, String>,
    /// The names of the constants and types.
    pub others: Vec<String>,
    /// The value of each constant, and the members of each struct that has any.
    definitions: BTreeMap<String, String>,
    aliases: BTreeMap<String, Type>,
}

impl Declarations {
    /// Reads the output of [`bindings`](super::bindings).
    pub fn parse(bindings: &str) -> Result<Self, String> {
        let file = syn::parse_file(bindings)
            .map_err(|error| format!("bindgen's output does not parse: {error}"))?;
        let mut all = Self::default();
        for item in &file.items {
            if let Item::Type(alias) = item {
                all.aliases.insert(alias.ident.to_string(), (*alias.ty).clone());
            }
        }
        file.items.iter().for_each(|item| all.add(item));
        Ok(all)
    }

    fn add(&mut self, item: &Item) {
        let members = |fields: &mut dyn Iterator<Item = &syn::Field>| {
            let real =
                fields.filter(|field| field.ident.as_ref().is_some_and(|name| name != "_unused"));
            real.map(|field| self.normalise(&field.ty)).collect::<Vec<_>>().join("; ")
        };
        let (name, definition) = match item {
            Item::Const(constant) => (&constant.ident, constant.expr.to_token_stream().to_string()),
            Item::Struct(structure) => (&structure.ident, members(&mut structure.fields.iter())),
            Item::Union(union) => (&union.ident, members(&mut union.fields.named.iter())),
            Item::Type(alias) => (&alias.ident, self.normalise(&alias.ty)),
            // The typedef of an enum, such as `doca_error_t`.
            Item::Use(syn::ItemUse { tree: syn::UseTree::Path(path), .. })
                if let syn::UseTree::Rename(alias) = &*path.tree =>
            {
                (&alias.rename, String::new())
            }
            Item::ForeignMod(block) => {
                for item in &block.items {
                    let ForeignItem::Fn(syn::ForeignItemFn { sig: function, .. }) = item else {
                        continue;
                    };
                    let inputs = function.inputs.iter().filter_map(|input| {
                        if let syn::FnArg::Typed(typed) = input { Some(&*typed.ty) } else { None }
                    });
                    let signature =
                        self.signature(inputs, function.variadic.is_some(), &function.output);
                    self.functions.insert(function.ident.to_string(), signature);
                }
                return;
            }
            _ => return,
        };
        self.others.push(name.to_string());
        if !definition.is_empty() && !name.to_string().starts_with("DOCA_VERSION") {
            self.definitions.insert(name.to_string(), definition);
        }
    }

    fn signature<'a>(
        &self,
        inputs: impl Iterator<Item = &'a Type>,
        variadic: bool,
        output: &ReturnType,
    ) -> String {
        let inputs: Vec<_> = inputs
            .map(|input| self.normalise(input))
            .chain(variadic.then(|| "...".into()))
            .collect();
        let output = if let ReturnType::Type(_, output) = output {
            self.normalise(output)
        } else {
            "()".into()
        };
        format!("fn({}) -> {output}", inputs.join(", "))
    }

    /// A type as text, with aliases resolved and without `const` or `Option`.
    fn normalise(&self, ty: &Type) -> String {
        let last = match ty {
            Type::Ptr(pointer) => return format!("*{}", self.normalise(&pointer.elem)),
            Type::Array(array) => {
                return format!(
                    "[{}; {}]",
                    self.normalise(&array.elem),
                    array.len.to_token_stream()
                );
            }
            Type::BareFn(function) => {
                return self.signature(
                    function.inputs.iter().map(|input| &input.ty),
                    function.variadic.is_some(),
                    &function.output,
                );
            }
            Type::Path(path) => path.path.segments.last(),
            _ => None,
        };
        let Some(last) = last else { return ty.to_token_stream().to_string() };
        if let syn::PathArguments::AngleBracketed(inner) = &last.arguments
            && let Some(syn::GenericArgument::Type(inner)) = inner.args.first()
        {
            return self.normalise(inner);
        }
        let name = last.ident.to_string();
        let primitive = match name.as_str() {
            "c_uchar" => "u8",
            "c_ushort" => "u16",
            "c_int" => "i32",
            "c_uint" => "u32",
            "c_long" | "c_longlong" => "i64",
            "c_ulong" | "c_ulonglong" | "usize" => "u64",
            other => other,
        };
        self.aliases.get(&name).map_or(primitive.into(), |alias| self.normalise(alias))
    }

    /// A line for each name that both declare, and declare differently.
    pub fn differences(&self, sdk: &Self) -> Vec<String> {
        self.differing(sdk).map(|(name, how)| format!("{name}: {how}")).collect()
    }

    /// Each of our names that cannot be used with `sdk`, and why.
    ///
    /// Those are the names that differ, and all that refer to a differing struct or union: by value,
    /// by pointer, in a callback, or through other structs.
    pub fn incompatible(&self, sdk: &Self) -> BTreeMap<String, String> {
        let mut found: BTreeMap<_, _> = self.differing(sdk).collect();
        let mut pending: Vec<_> = found.keys().cloned().collect();
        while let Some(cause) = pending.pop() {
            for (name, text) in self.functions.iter().chain(&self.definitions) {
                let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
                if !found.contains_key(name) && words.any(|word| word == cause) {
                    found.insert(name.clone(), format!("it uses {cause}: {}", found[&cause]));
                    pending.push(name.clone());
                }
            }
        }
        found
    }

    /// Each name that both declare differently, with both declarations in words.
    fn differing(&self, sdk: &Self) -> impl Iterator<Item = (String, String)> {
        let pairs = [(&self.functions, &sdk.functions), (&self.definitions, &sdk.definitions)];
        let differing = pairs.into_iter().flat_map(|(ours, theirs)| {
            ours.iter().filter_map(|(name, ours)| {
                Some((name, ours, theirs.get(name).filter(|theirs| *theirs != ours)?))
            })
        });
        differing.map(|(name, ours, theirs)| {
            (name.clone(), format!("the SDK has `{theirs}`, and dpa-rs expects `{ours}`"))
        })
    }
}
