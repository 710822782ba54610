//! The steps by which the hosts of a domain tell each other, and then their workers, of all workers.

use std::sync::Arc;

use dpa_urom::{DomainBuffer, Member, Service, Start};

use crate::base::prelude::*;

/// More than this from one host is taken for garbage.
const LONGEST_PART: usize = 1 << 24;

/// The program's own way to reach the other hosts. One exchange is under way at a time.
pub trait Allgather: Send + Sync {
    /// Begins to give `own` to every host. Each gives as many bytes.
    fn begin(&self, own: Vec<u8>) -> Result<Box<dyn Gathering>>;
}

/// An allgather that has begun.
pub trait Gathering: Send {
    /// The parts of all hosts, once they have come.
    fn test(&mut self) -> Result<Option<Vec<Vec<u8>>>>;
}

/// One of this host's workers.
pub(super) struct Local {
    pub id: u64,
    pub service: Arc<Service>,
    pub worker: Start,
}

enum Stage {
    Describe(Vec<DomainBuffer>),
    /// The hosts are learning the lengths of their parts. This host's part comes first.
    Lengths(Vec<u8>, Box<dyn Gathering>),
    Parts(Vec<usize>, Box<dyn Gathering>),
}

pub(super) struct Exchange {
    allgather: Arc<dyn Allgather>,
    locals: Vec<Local>,
    stage: Stage,
}

fn failed(error: std::io::Error) -> Error {
    IoFailed.because(error)
}

impl Exchange {
    pub fn new(
        allgather: Arc<dyn Allgather>,
        locals: Vec<Local>,
        buffers: Vec<DomainBuffer>,
    ) -> Self {
        Self { allgather, locals, stage: Stage::Describe(buffers) }
    }

    /// Takes one step, and says whether that was the last. It calls the program and waits for workers.
    pub fn advance(&mut self) -> Result<bool> {
        match &mut self.stage {
            Stage::Describe(buffers) => {
                let describe = |local: &Local| {
                    local.service.describe_member(local.worker.clone(), local.id, buffers.clone())
                };
                let members = self.locals.iter().map(describe).collect::<Result<Vec<_>, _>>();
                let own = members.and_then(|members| Member::pack(&members)).map_err(failed)?;
                let lengths = self.allgather.begin(own.len().to_le_bytes().into())?;
                self.stage = Stage::Lengths(own, lengths);
            }
            Stage::Lengths(own, gathering) => {
                let Some(parts) = gathering.test()? else { return Ok(false) };
                let lengths = Vec::from_iter(
                    parts
                        .iter()
                        .flat_map(|part| part.first_chunk())
                        .map(|&len| usize::from_le_bytes(len)),
                );
                let longest = lengths.iter().copied().max().unwrap_or(0);
                IoFailed.unless(
                    (own.len()..=LONGEST_PART).contains(&longest),
                    "the allgather has given wrong bytes",
                )?;
                own.resize(longest, 0);
                self.stage = Stage::Parts(lengths, self.allgather.begin(std::mem::take(own))?);
            }
            Stage::Parts(lengths, gathering) => {
                let Some(parts) = gathering.test()? else { return Ok(false) };
                let mut members = Vec::new();
                for (part, &len) in parts.iter().zip(&*lengths) {
                    members.extend(Member::unpack(&part[..len]).map_err(failed)?);
                }
                let introduce =
                    |local: &Local| local.service.introduce(local.worker.clone(), &members);
                return self.locals.iter().try_for_each(introduce).map(|()| true).map_err(failed);
            }
        }
        Ok(false)
    }
}
