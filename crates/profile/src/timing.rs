//! The costs that `cargo dpa probe` has measured on a card.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Cycles, Error, PIPELINE_COSTS};

/// The field `format` of a probe's file.
pub const PROBE_FORMAT: &str = "dpa-rs probe";
/// The field `version` of a probe's file.
pub const PROBE_VERSION: u32 = 1;
/// A second. No one event takes that long.
const MOST_CYCLES: f64 = 1.8e9;

/// The cycles of each [`Cost`](crate::Cost) that was measured, by its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Timings(pub BTreeMap<String, Cycles>);

impl Timings {
    /// Reads the timings of a probe's file, which must be from a card. The error names the file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = std::fs::read_to_string(path).map_err(|error| error.to_string());
        let named =
            |why| Error(format!("cannot use {} as a card's timings: {why}", path.display()));
        text.and_then(|text| Self::parse(&text)).map_err(named)
    }

    fn parse(text: &str) -> Result<Self, String> {
        let mut file: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("it is damaged, or not JSON: {error}"))?;
        if file["format"] != PROBE_FORMAT {
            return Err("it is not a file of `cargo dpa probe`".into());
        } else if file["version"] != PROBE_VERSION {
            let version = &file["version"];
            return Err(format!(
                "it has format version {version}, and this release reads only {PROBE_VERSION}"
            ));
        }
        match file["emulated"].as_bool() {
            Some(false) => {}
            Some(true) => {
                return Err(
                    "it is from the software device, whose times say nothing about a card".into()
                );
            }
            None => return Err("it is damaged: it does not say whether it is from a card".into()),
        }
        let timings: Self = serde_json::from_value(file["timings"].take())
            .map_err(|error| format!("its `timings` are damaged: {error}"))?;
        timings.check().map(|()| timings)
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let is_range =
            |&Cycles { low, high }: &Cycles| 0.0 <= low && low <= high && high <= MOST_CYCLES;
        if let Some((name, _)) = self.0.iter().find(|(_, cycles)| !is_range(cycles)) {
            return Err(format!("its timing `{name}` is damaged: that is no range of cycles"));
        }
        match PIPELINE_COSTS.iter().find(|name| !self.0.contains_key(**name)) {
            Some(name) => Err(format!("it lacks the timing `{name}`")),
            None if self.0["instruction"].low == 0.0 => Err("its instructions take no time".into()),
            None => Ok(()),
        }
    }
}
