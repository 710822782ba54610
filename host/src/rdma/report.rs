//! What a run found, as text and as JSON.

use std::fmt;

use super::measure::Measured;
use super::options::{Operation, Options, Role};
use crate::program::device_name;

/// What one side saw.
#[derive(Debug, Default, serde::Serialize)]
pub struct Findings {
    /// On the software device, what carried the data.
    pub route: Option<String>,
    /// The strings that were received, written here or read from there.
    pub received: Vec<String>,
    pub immediate: Option<u32>,
    /// What the requester's atomics found.
    pub old_values: Vec<u64>,
    /// The responder's answer, as the requester read it from the sync event.
    pub event_read: Option<u64>,
    /// What the responder's word or sync event held at the end.
    pub value: Option<u64>,
    pub measured: Option<Measured>,
}

#[derive(Debug, serde::Serialize)]
pub struct Report {
    pub device: Option<String>,
    emulated: bool,
    operation: Operation,
    role: Option<Role>,
    connections: usize,
    #[serde(flatten)]
    findings: Findings,
    pub error: Option<String>,
}

impl Report {
    pub fn new(options: &Options) -> Self {
        Self {
            device: options.device.clone(),
            emulated: doca::emu::is_emulated(),
            operation: options.operation,
            role: options.role,
            connections: options.connections(),
            findings: Findings::default(),
            error: None,
        }
    }

    pub fn add(&mut self, side: Findings) {
        let all = &mut self.findings;
        all.route = all.route.take().or(side.route);
        all.received.extend(side.received);
        all.immediate = all.immediate.or(side.immediate);
        all.old_values.extend(side.old_values);
        all.event_read = all.event_read.or(side.event_read);
        all.value = all.value.or(side.value);
        all.measured = all.measured.or(side.measured);
    }
}

/// A peer's text must not steer the terminal.
fn printable(text: &str) -> String {
    text.chars()
        .map(|it| if it.is_control() { it.escape_debug().to_string() } else { it.into() })
        .collect()
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { operation, connections, findings, .. } = self;
        let role = self.role.map_or("both ends".into(), |role| format!("{role:?}").to_lowercase());
        let plural = if *connections == 1 { "" } else { "s" };
        let route = match findings.route.as_deref() {
            Some("process") => " inside this process".into(),
            route => route.map(|route| format!(" over {route}")).unwrap_or_default(),
        };
        writeln!(f, "device      {}", device_name(self.device.as_deref().unwrap_or_default()))?;
        write!(
            f,
            "done        {}, {role}, {connections} connection{plural}{route}",
            operation.name()
        )?;
        let verb = match operation {
            Operation::Read => "read",
            Operation::Write | Operation::WriteImm => "written",
            _ => "received",
        };
        findings
            .received
            .iter()
            .try_for_each(|text| write!(f, "\n{verb:12}\"{}\"", printable(text)))?;
        findings.immediate.iter().try_for_each(|it| write!(f, "\nimmediate   {it:#X}"))?;
        findings.old_values.iter().try_for_each(|it| write!(f, "\nold value   {it}"))?;
        findings.event_read.iter().try_for_each(|it| write!(f, "\nevent read  {it:#X}"))?;
        findings.value.iter().try_for_each(|it| write!(f, "\nlast value  {it} ({it:#X})"))?;
        findings.measured.iter().try_for_each(|it| write!(f, "\n\n{it}"))
    }
}
