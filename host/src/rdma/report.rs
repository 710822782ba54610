//! What a run found, as text and as JSON.

use std::fmt;

use super::measure::Measured;
use super::options::{Operation, Options, Role};
use crate::program::device_name;

/// The results of one side.
#[derive(Debug, Default, serde::Serialize)]
pub struct Results {
    /// On the software device, what carried the data.
    pub route: Option<String>,
    /// The strings that were received, written here or read from there.
    pub received: Vec<String>,
    pub immediate: Option<u32>,
    /// The values that the requester's atomics returned.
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
    results: Results,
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
            results: Results::default(),
            error: None,
        }
    }

    pub fn add(&mut self, side: Results) {
        let all = &mut self.results;
        all.route = all.route.take().or(side.route);
        all.received.extend(side.received);
        all.immediate = all.immediate.or(side.immediate);
        all.old_values.extend(side.old_values);
        all.event_read = all.event_read.or(side.event_read);
        all.value = all.value.or(side.value);
        all.measured = all.measured.or(side.measured);
    }
}

/// Escapes control characters, so that a peer's text cannot send escape sequences to the terminal.
fn printable(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() { c.escape_debug().to_string() } else { c.into() })
        .collect()
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { operation, connections, results, .. } = self;
        let role = self.role.map_or("both ends".into(), |role| format!("{role:?}").to_lowercase());
        let plural = if *connections == 1 { "" } else { "s" };
        let route = match results.route.as_deref() {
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
        for text in &results.received {
            write!(f, "\n{verb:12}\"{}\"", printable(text))?;
        }
        if let Some(immediate) = results.immediate {
            write!(f, "\nimmediate   {immediate:#X}")?;
        }
        for old in &results.old_values {
            write!(f, "\nold value   {old}")?;
        }
        if let Some(value) = results.event_read {
            write!(f, "\nevent read  {value:#X}")?;
        }
        if let Some(value) = results.value {
            write!(f, "\nlast value  {value} ({value:#X})")?;
        }
        if let Some(measured) = results.measured {
            write!(f, "\n\n{measured}")?;
        }
        Ok(())
    }
}
