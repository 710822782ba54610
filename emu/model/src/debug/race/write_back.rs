//! Stores to the heap that the host or the NIC reads before they have been written back.

use std::sync::Arc;

use super::Races;
use super::clock::Slot;
use super::shadow::{Kind, Record};
use crate::base::observe::{Extent, Post};
use crate::base::prelude::*;
use crate::base::report::{caution, finding};
use crate::device::Core;
use crate::dpa::{Dpa, JobKind, Program};

const ADVICE: &str = "call __dpa_thread_memory_writeback after the store";
const HOST_COPIES: &str = "the host copies";

impl Races {
    /// The first store to `extent` that has had no write-back.
    fn first_unwritten(&mut self, extent: &Extent) -> Option<Record> {
        let written_back = &self.order.written_back;
        let is_cached =
            |store: &&Record| store.kind != Kind::Atomic && !store.is_published_in(written_back);
        self.shadow
            .words(extent)
            .find_map(|(word, bytes)| word.stores(bytes).find(is_cached).copied())
    }

    /// The slot of the job that has made `store`, if that is still running.
    fn running_owner(&self, store: &Record) -> Option<Slot> {
        let mut actors = self.order.actors.iter();
        actors.position(|actor| actor.is_running() && actor.owns(store))
    }

    fn describe_unwritten(&self, program: &Program, reader: &str, store: &Record) -> String {
        format!(
            "{reader} bytes that {} has stored and has not written back",
            self.describe(program, store)
        )
    }

    fn report_unwritten(
        &mut self,
        program: &Program,
        reader: &str,
        store: &Record,
        has_ended: bool,
    ) {
        let text = self.describe_unwritten(program, reader, store);
        match self.order.named(store.name).1 {
            JobKind::Launch(_) | JobKind::Rpc(_) if has_ended => caution(format!(
                "{text}. DOCA does not say whether it writes back when such an entry returns, and one owner read old values from a thread: {ADVICE}"
            )),
            _ => finding(format!("{text}: {ADVICE}")),
        }
    }

    /// Checks a copy from the heap, and orders the stores that it has read before the host.
    pub(super) fn on_host_read(&mut self, core: &Core, extent: &Extent) {
        let program = core.dpa.program(Id::from_raw(extent.heap));
        if let (Some(store), Ok(program)) = (self.first_unwritten(extent), program) {
            match self.running_owner(&store) {
                // The host may have looked between the store and its write-back.
                Some(slot) if !store.is_before(&self.order.host) => {
                    self.order.actors[slot].copied_by_host.get_or_insert(store);
                }
                _ if !self.reported.insert((extent.heap, store.site, store.caller, 0, 0)) => {}
                owner => self.report_unwritten(program, HOST_COPIES, &store, owner.is_none()),
            }
        }
        let mut last = None;
        for (word, bytes) in self.shadow.words(extent) {
            word.stores(bytes).for_each(|store| self.order.host.publish(store.slot(), store.time));
            if let Some(released) = &word.released
                && last.replace(Arc::as_ptr(released)) != Some(Arc::as_ptr(released))
            {
                self.order.host.join(released);
            }
        }
    }

    /// Reports a store that the host has copied, now that its job will not write it back soon.
    pub fn give_up_on_write_back(&mut self, program: &Program, slot: Slot, has_ended: bool) {
        if let Some(store) = self.order.actors[slot].copied_by_host.take() {
            self.report_unwritten(program, HOST_COPIES, &store, has_ended);
        }
    }

    /// Checks the sources of a post. The NIC reads them no sooner than the flush.
    pub(super) fn on_post(
        &mut self,
        core: &Core,
        base: Id<Dpa>,
        slot: Slot,
        post: &Post,
        sources: &[Extent],
    ) {
        let found = sources.iter().find_map(|extent| self.first_unwritten(extent));
        let waiting = &mut self.order.actors[slot].unflushed_source;
        *waiting = waiting.or(found.zip(Some(post.site)));
        if let Some((store, site)) = waiting.take_if(|_| post.is_flushed)
            && self.reported.insert((base.raw(), store.site, store.caller, site, 0))
            && let Ok(program) = core.dpa.program(base)
        {
            let reader = format!("the work posted{} gives the NIC", core.dpa.at_line(base, site));
            let owner = self.running_owner(&store);
            if owner == Some(slot) {
                let text = self.describe_unwritten(program, &reader, &store);
                return caution(format!(
                    "{text}. FlexIO programs write back before a doorbell. NVIDIA's ping-pong sample does not, so DOCA's flush may do it for the thread that posts: {ADVICE}"
                ));
            }
            self.report_unwritten(program, &reader, &store, owner.is_none());
        }
    }
}
