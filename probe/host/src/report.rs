//! The probe's results, as its file and as text.

use std::path::Path;

use dpa_profile::{PROBE_FORMAT, PROBE_VERSION, Timings};
use serde::Serialize;
use serde_json::{Value, json};

use crate::child::Answer;
use crate::experiments::Experiment;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Agrees,
    Differs,
    Failed,
    NotAsked,
}

#[derive(Serialize)]
struct Row {
    id: &'static str,
    question: &'static str,
    assumed: &'static str,
    seen: String,
    outcome: Outcome,
    /// It may name devices and addresses.
    #[serde(skip)]
    detail: Option<String>,
}

pub struct Report {
    device: String,
    rows: Vec<Row>,
    timings: Timings,
}

impl Report {
    pub fn new(device: &str) -> Self {
        Self { device: device.into(), rows: Vec::new(), timings: Timings::default() }
    }

    pub fn add(&mut self, experiment: &Experiment, answer: Answer) {
        let &Experiment { id, question, assumed, assumed_of_card, .. } = experiment;
        let assumed = assumed_of_card.filter(|_| !doca::emu::is_emulated()).unwrap_or(assumed);
        let (outcome, seen, detail) = match answer {
            Answer::Seen(seen) if seen == assumed => (Outcome::Agrees, seen, None),
            Answer::Seen(seen) => (Outcome::Differs, seen, None),
            Answer::NotAsked(why) => (Outcome::NotAsked, why, None),
            Answer::Failed { summary, detail } => (Outcome::Failed, summary, Some(detail)),
            Answer::Timed(timings) => {
                self.timings.0.extend(timings.0);
                (Outcome::Agrees, assumed.into(), None)
            }
        };
        self.rows.push(Row { id, question, assumed, seen, outcome, detail });
    }

    fn count(&self, outcome: Outcome) -> usize {
        self.rows.iter().filter(|row| row.outcome == outcome).count()
    }

    /// A device's name is left out, since an administrator may have chosen it.
    pub fn to_json(&self) -> Value {
        json!({
            "format": PROBE_FORMAT,
            "version": PROBE_VERSION,
            "dpa_rs": env!("CARGO_PKG_VERSION"),
            "doca": doca::SDK_VERSION,
            "architecture": std::env::consts::ARCH,
            "emulated": doca::emu::is_emulated(),
            "experiments": self.rows,
            "timings": self.timings,
        })
    }

    pub fn to_text(&self, file: &Path) -> String {
        let is_emulated = doca::emu::is_emulated();
        let mut text =
            format!("device {}{}\n", self.device, if is_emulated { " (emulated)" } else { "" });
        for Row { id, question, assumed, seen, outcome, detail } in &self.rows {
            let verdict = match outcome {
                Outcome::Agrees => "agrees",
                Outcome::Differs => "DIFFERS",
                Outcome::Failed => "FAILED",
                Outcome::NotAsked => "not asked",
            };
            let seen = detail.as_ref().unwrap_or(seen);
            let label =
                if matches!(outcome, Outcome::Agrees | Outcome::Differs) { "seen" } else { "why" };
            text += &format!(
                "\n{verdict:9}  {id}: {question}\n{:11}assumed: {assumed:36} {label}: {seen}",
                ""
            );
        }
        if !self.timings.0.is_empty() {
            text += if is_emulated {
                "\n\ncycles (the host's time, which says nothing about a card)"
            } else {
                "\n\ncycles"
            };
        }
        for (name, cycles) in &self.timings.0 {
            text += &format!("\n{name:20} {:10.1} to {:.1}", cycles.low, cycles.high);
        }
        let [agree, differ, failed, not_asked] =
            [Outcome::Agrees, Outcome::Differs, Outcome::Failed, Outcome::NotAsked]
                .map(|it| self.count(it));
        let file = file.display();
        text + &format!(
            "\n\n{agree} agree, {differ} differ, {failed} failed, {not_asked} not asked. The results are in {file}"
        )
    }

    pub fn failure(&self) -> Option<String> {
        let others = self
            .rows
            .iter()
            .filter(|row| matches!(row.outcome, Outcome::Differs | Outcome::Failed));
        let ids = Vec::from_iter(others.map(|row| row.id));
        (!ids.is_empty()).then(|| format!("these are not as dpa-rs assumes: {}", ids.join(", ")))
    }
}
