//! Finds waits on sync events that each only another of them could end.
//!
//! Nothing says who will update an event, so a kernel is suspected of it if it holds the handle.

use super::Awaited;
use crate::event::Waiter;
use crate::exec::Job;
use crate::{Event, Id, State};

/// The search is among this many waiters.
const MOST_PARTIES: usize = 512;

enum Who<'a> {
    Host,
    Waiter(&'a Waiter),
    Poller(&'a Job),
}

struct Party<'a> {
    who: Who<'a>,
    awaits: Id<Event>,
    /// The raw handles that it could use, among other numbers.
    holds: Vec<u64>,
}

impl State {
    fn parties(&self, awaited: &[Awaited]) -> Vec<Party<'_>> {
        let waiters = self.events.iter().flat_map(|(awaits, event)| {
            event.waiters.iter().map(move |(_, waiter)| {
                let holds = match waiter {
                    Waiter::Job(job) => job.reachable_words(),
                    Waiter::Launch(id) => self.words_of_launch(*id),
                    Waiter::AsyncOps(_) => Vec::new(),
                };
                Party { who: Who::Waiter(waiter), awaits, holds }
            })
        });
        let pollers = self.scheduler.jobs().map(|job| Party {
            who: Who::Poller(job),
            awaits: Id::from_raw(job.polled()),
            holds: job.reachable_words(),
        });
        let hosts = awaited.iter().filter_map(|awaited| {
            let &Awaited::Event(awaits, _) = awaited else { return None };
            let own = self.events.iter().filter(|(_, event)| event.is_published_by_host());
            Some(Party { who: Who::Host, awaits, holds: own.map(|(id, _)| id.raw()).collect() })
        });
        let kernels = waiters.chain(pollers).filter(|party| self.events.get(party.awaits).is_ok());
        kernels.take(MOST_PARTIES).chain(hosts).collect()
    }

    pub(super) fn find_cycle(&self, awaited: &[Awaited]) -> Option<String> {
        let parties = self.parties(awaited);
        let kernels = parties.iter().filter(|party| !matches!(party.who, Who::Host)).count();
        // The host could update most events, so it is the last to be suspected.
        let cycle = [&parties[..kernels], &parties].into_iter().find_map(|parties| {
            let mut seen = vec![false; parties.len()];
            (0..parties.len()).find_map(|start| search(parties, &mut seen, &mut Vec::new(), start))
        })?;
        let steps = cycle.into_iter().map(|index| {
            let name = match parties[index].who {
                Who::Host => "the host".into(),
                Who::Waiter(waiter) => self.name_waiter(waiter),
                Who::Poller(job) => format!("{} at {}", job.name(), job.place()),
            };
            format!("{name} waits for {}", parties[index].awaits)
        });
        let steps = steps.collect::<Vec<_>>().join("; ");
        Some(format!(
            "a cycle of waits, in which each could update what the one before awaits: {steps}"
        ))
    }
}

fn search(
    parties: &[Party<'_>],
    seen: &mut [bool],
    path: &mut Vec<usize>,
    at: usize,
) -> Option<Vec<usize>> {
    if std::mem::replace(&mut seen[at], true) {
        return path.iter().position(|&index| index == at).map(|start| path[start..].to_vec());
    }
    path.push(at);
    let awaits = parties[at].awaits;
    let could_update = |&other: &usize| {
        parties[other].awaits != awaits && parties[other].holds.contains(&awaits.raw())
    };
    let found =
        (0..parties.len()).filter(could_update).find_map(|next| search(parties, seen, path, next));
    path.pop();
    found
}
