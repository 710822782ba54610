//! Loads and stores, with their checks.

use std::mem::offset_of;

use super::Emitter;
use super::registers::field;
use crate::jit::assembler::Width::{Double, Word};
use crate::jit::assembler::{Alu, Condition, MEMORY, Mem, Operand, T0, T1};
use crate::jit::helpers::AccessSite;
use crate::jit::tlb::{self, Tlb};
use crate::jit::{Mode, Status};
use crate::memory::{NEVER_MAPPED, TABLE_SIZE};
use crate::op::{Kind, Op};
use crate::{Access, CachedLine, GRANULE, Hart};

/// A group of accesses with the same base address, which one bounds check covers.
pub(super) struct Span {
    /// The lowest offset that is accessed.
    low: i32,
    /// The offset just past the highest byte that is accessed.
    high: i32,
    /// The widest access. If it is aligned, so are the others.
    widest: Widest,
    has_store: bool,
}

/// Ordered by size first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Widest {
    size: i32,
    offset: i32,
}

impl Span {
    pub fn new(offset: i32, size: u8, has_store: bool) -> Self {
        let size = i32::from(size);
        Self { low: offset, high: offset + size, widest: Widest { size, offset }, has_store }
    }

    fn of(op: Op) -> Option<Self> {
        let (access, size) = op.access().filter(|&(access, _)| access != Access::Atomic)?;
        Some(Self::new(op.imm, size, access == Access::Store))
    }

    fn join(&self, other: &Self) -> Option<Self> {
        let (low, high) = (self.low.min(other.low), self.high.max(other.high));
        let is_equally_aligned = (self.widest.offset - other.widest.offset)
            % self.widest.size.min(other.widest.size)
            == 0;
        let joined = Self {
            low,
            high,
            widest: self.widest.max(other.widest),
            has_store: self.has_store || other.has_store,
        };
        (is_equally_aligned && (high - low) as u64 <= NEVER_MAPPED).then_some(joined)
    }
}

impl Emitter<'_> {
    /// Emits a load or a store. The block's straight-line code ends at the index `last`.
    pub(super) fn access(&mut self, op: Op, last: usize) {
        let (access, size) = op.access().expect("it is a load or a store");
        let (index, is_store) = (self.state.location.index, access == Access::Store);
        let tlb_entry = Tlb::entry_for(op.rs1, is_store);
        let is_recorded = self.is_profiled() && crate::profile::is_recorded(op);
        let site = AccessSite { index: index as u32, size, is_store, tlb_entry, is_recorded };
        self.make_room_for_access(op);
        let memory = if (self.target.is_external)(index) {
            let memory = self.translate(op, site);
            self.record_translated_access(op);
            memory
        } else {
            if !self.checked.contains(&index) {
                let span = self.merge_checks(op, last);
                self.check(op.rs1, &span);
            }
            if self.target.mode == Mode::Observed {
                self.call_with_address(field(offset_of!(Hart, jit.observe)), op, site);
            }
            self.record_access(op, op.imm);
            Mem::indexed(MEMORY, self.read(op.rs1, T0), 0, op.imm)
        };
        if is_store {
            let value = self.read(op.rs2, T1);
            return self.asm.store(memory, size, value);
        }
        let to = self.destination(op.rd);
        self.asm.extend(to, memory, size, matches!(op.kind, Kind::Lb | Kind::Lh | Kind::Lw));
        self.write(op.rd, to);
    }

    /// Leaves the guest's address of an access in `T0`.
    pub(super) fn address(&mut self, op: Op) {
        let base = self.read(op.rs1, T0);
        self.asm.alu(Alu::Add, Double, T0, base, i64::from(op.imm));
    }

    /// Emits a call of a helper with the address of an access, and a side exit if it returns 0.
    fn call_with_address(&mut self, helper: impl Into<Operand>, op: Op, site: AccessSite) {
        self.address(op);
        self.call(helper, [T0.into(), Operand::Imm(site.pack() as i64)], 0);
        let refused = self.exit_later(Status::SideExit);
        self.asm.branch(Condition::Equal, T0, 0, refused);
    }

    /// Finds the host's memory for an access that may be to a line of the `Env`'s.
    fn translate(&mut self, op: Op, site: AccessSite) -> Mem {
        let entry = offset_of!(Hart, jit.tlb.entries)
            + usize::from(site.tlb_entry) * size_of::<tlb::Entry>();
        let [again, found] = [(); 2].map(|()| self.asm.label());
        let missed = self.defer(move |this| {
            let fetch = this.defer(move |this| {
                if site.is_store {
                    this.asm.mov(T1, this.code.addresses[site.index as usize] as i64);
                    this.asm.store(field(offset_of!(Hart, jit.access_site)), 8, T1);
                }
                this.call_with_address(field(offset_of!(Hart, jit.cache_line)), op, site);
                this.asm.jump(again);
            });
            this.asm.branch(Condition::Less, T0, 0, fetch);
            // The same instruction may access guest memory too, as those of `memcpy` do.
            this.check(op.rs1, &Span::new(op.imm, site.size, site.is_store));
            this.address(op);
            this.asm.alu(Alu::Add, Double, T0, T0, MEMORY);
            this.asm.jump(found);
        });
        self.asm.bind(again);
        self.address(op);
        // A misaligned address keeps a low bit, and so matches no line.
        let mask = -(CachedLine::LEN as i64) | i64::from(site.size - 1);
        self.asm.alu(Alu::And, Double, T1, T0, mask);
        self.asm.branch(
            Condition::NotEqual,
            T1,
            field(entry + offset_of!(tlb::Entry, line)),
            missed,
        );
        self.asm.alu(Alu::Add, Double, T0, T0, field(entry + offset_of!(tlb::Entry, addend)));
        self.asm.bind(found);
        Mem::at(T0, 0)
    }

    /// The span of `op`, widened to the later accesses of the block that can share its check.
    fn merge_checks(&mut self, op: Op, last: usize) -> Span {
        let (code, start) = (self.code, self.state.location.index);
        let mut span = Span::of(op).expect("it is a load or a store");
        let keeps_base = |index: &usize| code.op(index - 1).destination() >> op.rs1 & 1 == 0;
        for index in (start + 1..last).take_while(keeps_base) {
            if code.op(index).rs1 == op.rs1
                && let Some(joined) = Span::of(code.op(index)).and_then(|other| span.join(&other))
            {
                span = joined;
                self.checked.push(index);
            }
        }
        span
    }

    /// Emits a side exit to the interpreter, taken unless all of `span`, from the guest register
    /// `base`, is aligned and in one mapping.
    pub(super) fn check(&mut self, base: u8, span: &Span) {
        let (base, failed) = (self.read(base, T0), self.exit_later(Status::SideExit));
        let Widest { size, offset } = span.widest;
        if offset % size != 0 {
            self.asm.alu(Alu::Add, Word, T1, base, i64::from(offset));
            self.asm.branch_if_misaligned(T1, size as u8, failed);
        } else if size > 1 {
            self.asm.branch_if_misaligned(base, size as u8, failed);
        }
        // The tables lie just before the guest's memory.
        let table = if span.has_store { TABLE_SIZE } else { 2 * TABLE_SIZE };
        self.asm.alu(Alu::Add, Word, T1, base, i64::from(span.low));
        self.asm.alu(Alu::ShiftRight, Word, T1, T1, i64::from(GRANULE.ilog2()));
        self.asm.extend(T1, Mem::indexed(MEMORY, T1, 2, -(table as i32)), 4, false);
        self.asm.alu(Alu::Add, Double, T0, base, i64::from(span.high) - 1);
        self.asm.branch(Condition::AboveOrEqual, T0, T1, failed);
    }
}
