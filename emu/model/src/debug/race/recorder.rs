//! Records the loads and stores of compiled code, during which the job's clock stands still.

use dpa_rv64::{Access, Observation};

use super::actor::Actor;
use super::is_shared;
use super::shadow::{Kind, PageTable, Word, byte_mask, find};

pub struct Recorder<'a> {
    shadow: &'a mut PageTable,
    actor: &'a mut Actor,
    /// The actor's own time.
    time: u32,
}

impl<'a> Recorder<'a> {
    #[inline(always)]
    pub(super) fn new(shadow: &'a mut PageTable, actor: &'a mut Actor) -> Self {
        Self { shadow, time: actor.time(), actor }
    }

    /// Does what [`Races::on_access`](super::Races::on_access) would, unless there is an earlier access
    /// to judge this one against, or no shadow for it yet. Returns whether it has.
    #[inline(always)]
    pub fn try_record(&mut self, seen: &Observation) -> bool {
        let &Observation { access, address, size, site, caller, .. } = seen;
        let Some(word) = find(self.shadow, address) else { return !is_shared(address) };
        let actor = &mut *self.actor;
        if let (Access::Load, Some(released)) = (access, &word.released) {
            actor.observe(released);
        }
        let new =
            actor.record_at(self.time, site, caller, Kind::Load, byte_mask(address, size.into()));
        let is_recorded = word.replace_own(access, new, |old| actor.owns(old))
            || keep_if_safe(word, actor, access, site, caller.unwrap_or(0), new.bytes);
        if is_recorded && access == Access::Store {
            word.add_release(actor.released.as_ref(), size < 8);
        }
        is_recorded
    }
}

/// It takes no record, since the caller would then build each one in memory and copy it from there.
#[inline(never)]
fn keep_if_safe(
    word: &mut Word,
    actor: &Actor,
    access: Access,
    site: u64,
    caller: u64,
    bytes: u8,
) -> bool {
    let new = actor.record(site, Some(caller), actor.kind_of(access, word, bytes), bytes);
    let is_safe = !word.records().any(|old| actor.may_race(old, &new));
    if is_safe {
        word.keep(new, &actor.clock);
    }
    is_safe
}
