//! What the tools need to know of the instruction that a job is about to run.

use dpa_linker::DeviceCall as Call;
use dpa_rv64::{Access, Effect, Ordering};

use crate::dpa::Job;

#[derive(Clone, Copy)]
pub(super) struct MemoryAccess {
    pub access: Access,
    pub address: u64,
    pub size: u64,
    /// What a store writes.
    pub value: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Step {
    pub pc: u64,
    /// Its access, unless that is to the job's own stack.
    pub access: Option<MemoryAccess>,
    pub stores_to_stack: bool,
    pub is_call: bool,
    /// The device call, if this release knows it, and its first argument.
    pub call: Option<(Call, u64)>,
    pub ordering: Option<Ordering>,
}

impl Step {
    #[inline]
    pub fn of(job: &Job) -> Self {
        let (hart, code) = (&job.hart, &job.program.code);
        let mut step = Self {
            pc: hart.pc(code),
            access: None,
            stores_to_stack: false,
            is_call: false,
            call: None,
            ordering: hart.ordering(code),
        };
        match hart.effect(code) {
            Some(Effect::Memory { access, address, .. }) if job.stack.contains(&address) => {
                step.stores_to_stack = access != Access::Load;
            }
            Some(Effect::Memory { access, address, size, value }) => {
                step.access = Some(MemoryAccess { access, address, size: size.into(), value });
            }
            Some(Effect::Call(_)) => (step.is_call, step.call) = (true, Self::call_of(job)),
            None => {}
        }
        step
    }

    /// The [`call`](Self::call) of the job's next step.
    #[inline(always)]
    pub fn call_of(Job { hart, program, .. }: &Job) -> Option<(Call, u64)> {
        let Effect::Call(number) = hart.effect(&program.code)? else { return None };
        Some((*Call::ALL.get(usize::from(number))?, hart.registers.all()[10]))
    }

    /// Whether it uses no more than the job's registers and its stack.
    #[inline]
    pub fn is_private(&self) -> bool {
        !self.is_visible() && self.ordering.is_none()
    }

    /// Whether another job could see it.
    #[inline]
    pub fn is_visible(&self) -> bool {
        self.access.is_some() || self.is_call
    }
}
