//! Races on DOCA's objects, none of which is thread-safe.

use dpa_linker::DeviceCall as Call;

use super::clock::Slot;
use super::shadow::Kind;
use super::{Races, record};
use crate::base::prelude::*;
use crate::base::report::{Grade, caution, finding};
use crate::device::Core;
use crate::dpa::Job;

/// What a call does with the object that is its first argument.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Usage {
    Object,
    EventUpdate,
    EventWait,
}

fn usage(call: Call) -> Option<(Usage, Kind)> {
    use Call::*;
    Some(match call {
        HashFind => (Usage::Object, Kind::Load),
        EventAdd | EventSet => (Usage::EventUpdate, Kind::Store),
        EventWait => (Usage::EventWait, Kind::Store),
        HashAdd | HashRemove | GetCompletion | Acknowledge | Arm | Copy | BufCopy
        | PostWaitGreater | PostWaitDifferent | Receive | BufReceive | ReceiveAcknowledge
        | Send | BufSend | SendImmediate | BufSendImmediate | Write | BufWrite | WriteImmediate
        | BufWriteImmediate | Read | BufRead | FetchAdd | BufFetchAdd | SignalSet | SignalAdd
        | ConsumerPostReceives | ProducerSend | ProducerCopy => (Usage::Object, Kind::Store),
        _ => return None,
    })
}

impl Races {
    /// Checks a call that `job` is about to make on the object `handle`.
    pub(super) fn check_object(
        &mut self,
        core: &Core,
        job: &Job,
        slot: Slot,
        call: Call,
        handle: u64,
    ) {
        let Some((usage, kind)) = usage(call) else { return };
        // An event that only kernels use is a word that they update atomically.
        let event = core.dpa.find_event(Id::from_raw(handle));
        if usage != Usage::Object
            && !event.is_some_and(|it| it.has_host_subscriber() || it.is_published_by_host())
        {
            return;
        }
        let actor = &self.order.actors[slot];
        let new = record(job, actor, kind, 1);
        let (known, word) = self.objects.entry((super::order::key(handle), usage)).or_default();
        if std::mem::replace(known, handle) != handle {
            *word = Default::default();
        }
        let racing = word
            .records()
            .filter(|old| old.bytes != 0 && (old.writes() || new.writes()))
            .find(|old| !old.is_before(&actor.clock) && !old.is_before(&actor.observed))
            .copied();
        word.keep(new, &actor.clock);
        let grade = if usage == Usage::Object { Grade::Finding } else { Grade::Caution };
        let Some(old) = racing.filter(|old| self.is_first_report(grade, job, old, &new)) else {
            return;
        };
        let (object, other) = (name_of_handle(handle), self.describe(&job.program, &old));
        let verb = if usage == Usage::EventWait { "waits on" } else { "updates" };
        match usage {
            Usage::Object => finding(job.report(
                "",
                &format!("data race: it uses {object}, which {other} has used with nothing to order the two. DOCA's objects are not thread-safe: give each thread its own, or take a lock"),
            )),
            Usage::EventUpdate | Usage::EventWait => caution(job.report(
                "",
                &format!("it {verb} {object}, as does {other}, with nothing to order the two. DOCA calls the update atomic, but one owner advises a single thread on each side of an event that the host can see, and another lost updates"),
            )),
        }
    }
}
