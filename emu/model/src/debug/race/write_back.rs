//! Stores to the heap that the host or the NIC reads before they have been written back.

use std::fmt::{self, Display};
use std::sync::Arc;

use super::Races;
use super::clock::Slot;
use super::order::Order;
use super::shadow::{Kind, Record};
use crate::base::observe::{Extent, Post};
use crate::base::prelude::*;
use crate::base::report::{Grade, caution, finding};
use crate::device::Core;
use crate::dpa::{Dpa, Job, JobKind, Program};

const ADVICE: &str = "call __dpa_thread_memory_writeback after the store";
const HOST_COPIES: (&str, u32) = ("the host copies", 0);
const DOUBT_OF_FLUSH: &str = "FlexIO programs write back before a doorbell. NVIDIA's ping-pong sample does not, so DOCA's flush may do it for the thread that posts";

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

    /// Reports `store` once for each `reader`, which is the address of a post or 0 for the host.
    fn report_unwritten(
        &mut self,
        program: &Program,
        heap: u64,
        reader: (impl Display, u32),
        store: &Record,
        doubt: Option<&str>,
    ) {
        let grade = if doubt.is_some() { Grade::Caution } else { Grade::Finding };
        if !self.reported.insert((grade, heap, [store.site, store.caller, reader.1, 0])) {
            return;
        }
        let (reader, owner) = (reader.0, self.describe(program, store));
        let text = format!("{reader} bytes that {owner} has stored and has not written back");
        match doubt {
            Some(doubt) => caution(format!("{text}. {doubt}: {ADVICE}")),
            None => finding(format!("{text}: {ADVICE}")),
        }
    }

    /// Why a card might write `store` back by itself, if its job `has_ended`.
    fn doubt_of_return(&self, store: &Record, has_ended: bool) -> Option<&'static str> {
        let is_thread = matches!(self.order.named(store.name).1, JobKind::Thread(_));
        (has_ended && !is_thread).then_some(
            "DOCA does not say whether it writes back when such an entry returns, and one owner read old values from a thread",
        )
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
                owner => {
                    let doubt = self.doubt_of_return(&store, owner.is_none());
                    self.report_unwritten(program, extent.heap, HOST_COPIES, &store, doubt);
                }
            }
        }
        let (Order { host, actors, written_back, .. }, mut last) = (&mut self.order, None);
        for (word, bytes) in self.shadow.words(extent) {
            // A store that is about to be written back orders nothing yet, or the next copy would seem late.
            let is_settled = |store: &&Record| {
                let actor = &actors[store.slot()];
                let may_follow = actor.is_running() && actor.has_made(store);
                store.kind == Kind::Atomic || store.is_published_in(written_back) || !may_follow
            };
            for store in word.stores(bytes).filter(is_settled) {
                host.publish(store.slot(), store.time);
            }
            if let Some(released) = &word.released
                && last.replace(Arc::as_ptr(released)) != Some(Arc::as_ptr(released))
            {
                host.join(&released.clock);
            }
        }
    }

    /// Reports a store that the host has copied, now that its job will not write it back soon.
    pub fn give_up_on_write_back(&mut self, job: &Job, slot: Slot, has_ended: bool) {
        if let Some(store) = self.order.actors[slot].copied_by_host.take() {
            let doubt = self.doubt_of_return(&store, has_ended);
            self.report_unwritten(&job.program, job.context.base.raw(), HOST_COPIES, &store, doubt);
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
            && let Ok(program) = core.dpa.program(base)
        {
            let reader = fmt::from_fn(|out| {
                write!(out, "the work posted{} gives the NIC", core.dpa.at_line(base, site))
            });
            let doubt = match self.running_owner(&store) {
                Some(owner) if owner == slot => Some(DOUBT_OF_FLUSH),
                owner => self.doubt_of_return(&store, owner.is_none()),
            };
            self.report_unwritten(program, base.raw(), (reader, site), &store, doubt);
        }
    }
}
