//! Thread groups, and affinity to execution units.

use super::*;

/// The shape of the DPA.
#[derive(Clone, Copy, Debug)]
pub struct Units {
    /// The number of cores.
    pub cores: u32,
    /// The execution units of each core.
    pub per_core: u32,
    /// The execution units that programs may use.
    pub available: u32,
}

/// What owners of a BlueField-3 report.
pub const UNITS: Units = Units { cores: 12, per_core: 16, available: 190 };

/// Threads that know their rank among each other.
pub struct Group {
    owner: Id<Dpa>,
    members: Vec<Option<Id<Thread>>>,
    started: bool,
}

/// A choice of execution unit.
pub struct Affinity {
    owner: Id<Dpa>,
    unit: Option<u32>,
}

objects!(Group = "thread group", Affinity = "affinity");

impl Accelerator {
    /// Makes a group with `size` empty ranks.
    pub fn group_create(&mut self, owner: Id<Dpa>, size: u32) -> Result<Id<Group>> {
        self.live_process(owner)?;
        InvalidValue.unless((1..=16_384).contains(&size), "a group has 1 to 16384 threads")?;
        self.groups.insert(Group { owner, members: vec![None; size as usize], started: false })
    }

    pub fn group_size(&self, id: Id<Group>) -> Result<u32> {
        Ok(self.groups.get(id)?.members.len() as u32)
    }

    /// Puts a thread that is not yet started at `rank`.
    pub fn group_set_thread(&mut self, id: Id<Group>, member: Id<Thread>, rank: u32) -> Result<()> {
        let (size, owner) = (self.group_size(id)?, self.groups.get(id)?.owner);
        let base = self.base_of(self.thread_owner(member)?)?;
        self.check_parent(owner)?;
        let same = self.base_of(owner)? == base;
        require!(InvalidValue, same, "{member} and {id} belong to different contexts")?;
        let (group, thread) = (self.groups.get_mut(id)?, self.threads.unstarted(member)?);
        require!(BadState, !group.started, "{id} is already started")?;
        require!(BadState, thread.rank.is_none(), "{member} is in a group already")?;
        let slot = group.members.get_mut(rank as usize).filter(|slot| slot.is_none());
        *slot.ok_or_else(|| error!(InvalidValue, "{id} has no free rank {rank}"))? = Some(member);
        thread.rank = Some(Rank { index: rank, count: size });
        Ok(())
    }

    /// Checks that each rank has a started thread.
    pub fn group_start(&mut self, id: Id<Group>) -> Result<()> {
        self.check_parent(self.groups.get(id)?.owner)?;
        let group = self.groups.get_mut(id)?;
        require!(BadState, !group.started, "{id} is already started")?;
        for (rank, member) in group.members.iter().enumerate() {
            let started = member.is_some_and(|member| self.threads.started(member).is_ok());
            require!(BadState, started, "rank {rank} of {id} has no started thread")?;
        }
        group.started = true;
        Ok(())
    }

    pub fn group_stop(&mut self, id: Id<Group>) -> Result<()> {
        self.groups.get_mut(id)?.started = false;
        self.check_parent(self.groups.get(id)?.owner)
    }

    /// Destroys a group. Its threads are alone again.
    pub fn group_destroy(&mut self, id: Id<Group>) -> Result<()> {
        let group = self.groups.remove(id)?;
        for member in group.members.into_iter().flatten() {
            if let Some(thread) = self.threads.find_mut(member) {
                thread.rank = None;
            }
        }
        self.check_parent(group.owner)
    }

    pub fn affinity_create(&mut self, owner: Id<Dpa>) -> Result<Id<Affinity>> {
        self.dpas.get(owner)?;
        self.affinities.insert(Affinity { owner, unit: None })
    }

    pub fn affinity_set(&mut self, id: Id<Affinity>, unit: Option<u32>) -> Result<()> {
        let last = UNITS.available - 1;
        require!(InvalidValue, unit.unwrap_or(0) <= last, "the execution units are 0 to {last}")?;
        self.affinities.get_mut(id)?.unit = unit;
        Ok(())
    }

    pub fn affinity_get(&self, id: Id<Affinity>) -> Result<u32> {
        let unit = self.affinities.get(id)?.unit;
        unit.ok_or_else(|| error!(InvalidValue, "{id} has no execution unit"))
    }

    pub fn affinity_destroy(&mut self, id: Id<Affinity>) -> Result<()> {
        let owner = self.affinities.remove(id)?.owner;
        self.check_parent(owner)
    }
}
