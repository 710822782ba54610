//! Refuses, by name, a Rust kernel's use of a call that only later releases of DOCA have.

use std::path::Path;

use dpa_abi::Sdk;
use dpa_linker::DeviceCall;
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSymbol};

use crate::error::{Result, invalid, read};

/// Each call that DOCA 3.0 lacks, and what uses it in Rust.
const CALLS: [(DeviceCall, &str); 4] = [
    (DeviceCall::ElementBytes, "`Element::received_len` or `ReceiveRing::message`"),
    (DeviceCall::ElementSyndrome, "`Element::syndrome`"),
    (DeviceCall::ElementVendorSyndrome, "`Element::vendor_syndrome`"),
    (DeviceCall::Retrigger, "`Next::retrigger`"),
];

/// Fails if the static `library` calls a function that the header of `sdk` does not declare.
pub(crate) fn check(library: &Path, sdk: &Sdk) -> Result<()> {
    let header = read(&sdk.include().join("doca_dpa_dev.h"))?;
    let header = String::from_utf8_lossy(&header);
    let library = read(library)?;
    let mut objects = Vec::new();
    if let Ok(archive) = ArchiveFile::parse(&*library) {
        let members = archive.members().filter_map(|member| member.ok()?.data(&*library).ok());
        objects.extend(members.filter_map(|member| object::File::parse(member).ok()));
    }
    let is_called = |name| {
        objects
            .iter()
            .flat_map(|object| object.symbols())
            .any(|symbol| symbol.is_undefined() && symbol.name() == Ok(name))
    };
    let missing: Vec<_> = CALLS
        .into_iter()
        .filter(|(call, _)| !header.contains(call.symbol()) && is_called(call.symbol()))
        .map(|(call, in_rust)| format!("\n  {in_rust}, which needs {}", call.symbol()))
        .collect();
    if missing.is_empty() {
        return Ok(());
    }
    invalid(format!(
        "the kernels use calls that DOCA {} lacks. Install a later DOCA, or do without them:{}",
        sdk.version,
        missing.concat()
    ))
}
