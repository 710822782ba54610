//! Finds the device that a parameter names.

use dpa_emu::ErrorKind::{InvalidValue, NotFound};
use dpa_emu::{Function, FunctionKind, Representor, Result};

/// Reads `pci/ADDRESS` or `aux/NUMBER`, and the device's arguments after a comma. `pci/` may be left out.
pub fn find(text: &str) -> Result<(Function, Option<&str>)> {
    let (name, arguments) =
        text.split_once(',').map_or((text, None), |(name, rest)| (name, Some(rest)));
    let name = name.to_lowercase();
    let (kind, address) = match name.split_once('/').unwrap_or(("pci", &name)) {
        ("pci", address) if matches!(address.len(), 7 | 12) => (FunctionKind::Physical, address),
        ("aux", number) => (FunctionKind::Scalable, number),
        _ => {
            return Err(InvalidValue
                .because(format!("`{text}` names no device: write pci/ADDRESS or aux/NUMBER")));
        }
    };
    let has_address = |function: &Function| match kind {
        FunctionKind::Physical => function.has_pci_address(address),
        FunctionKind::Scalable => address == "0",
    };
    let found =
        Function::ALL.into_iter().filter(|function| function.kind() == kind).find(has_address);
    found.map(|function| (function, arguments)).ok_or_else(|| {
        let [first, second, _] = Function::ALL.map(Function::pci_address);
        NotFound.because(format!("there is no device `{name}`: the software device has pci/{first}, pci/{second} and aux/0"))
    })
}

/// Reads a device, then `,pfN` or `,pfNhpf`, then the device's arguments. Gives the device's own text too.
pub fn find_representor(text: &str) -> Result<(Representor, String)> {
    let mut parts = Vec::from_iter(text.split(','));
    let representor = find(parts[0])?.0.representor()?;
    let (name, own) =
        (if parts.len() > 1 { parts.remove(1) } else { "" }, format!("pf{}", representor.port()));
    let is_found = name.strip_suffix("hpf").unwrap_or(name) == own;
    dpa_emu::require!(
        NotFound,
        is_found,
        "there is no representor `{text}`: the software device has {},{own}",
        parts[0]
    )?;
    Ok((representor, parts.join(",")))
}
