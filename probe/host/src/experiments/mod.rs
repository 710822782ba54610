//! The experiments. Each asks one thing, and what it assumes is what the software device does.

mod comch;
mod host;
mod kernel_rdma;
mod memory;
pub mod pci;
mod threads;
mod toolchain;

use doca::Result;
use dpa_profile::Timings;

use crate::child::Answer;
use crate::rig::Rig;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Needs {
    Nothing,
    /// It could disturb other users of the card.
    WholeCard,
    /// It runs on the DPU, with a helper on the server.
    OtherSide,
}

#[derive(Clone, Copy)]
pub enum Run {
    Ask(fn(&Rig) -> Result<String>),
    AskIfPossible(fn(&Rig) -> Result<Answer>),
    Time(fn(&Rig) -> Result<Timings>),
    /// No program that is already built can ask it, for this reason.
    Cannot(&'static str),
}

pub struct Experiment {
    pub id: &'static str,
    pub question: &'static str,
    pub assumed: &'static str,
    /// What is assumed of a card, where the software device cannot do the same.
    pub assumed_of_card: Option<&'static str>,
    pub needs: Needs,
    pub run: Run,
}

impl Experiment {
    pub const fn new(
        id: &'static str,
        question: &'static str,
        assumed: &'static str,
        run: Run,
    ) -> Self {
        Self { id, question, assumed, assumed_of_card: None, needs: Needs::Nothing, run }
    }

    const fn but_on_a_card(self, assumed: &'static str) -> Self {
        Self { assumed_of_card: Some(assumed), ..self }
    }

    pub const fn needs(self, needs: Needs) -> Self {
        Self { needs, ..self }
    }
}

const fn ask(
    id: &'static str,
    question: &'static str,
    assumed: &'static str,
    ask: fn(&Rig) -> Result<String>,
) -> Experiment {
    Experiment::new(id, question, assumed, Run::Ask(ask))
}

/// Those across PCI come first, since their helper waits only for so long.
pub fn all() -> impl Iterator<Item = &'static Experiment> {
    [
        pci::ALL,
        comch::ALL,
        toolchain::ALL,
        memory::ALL,
        threads::ALL,
        kernel_rdma::ALL,
        host::ALL,
        crate::timing::ALL,
    ]
    .into_iter()
    .flatten()
}
