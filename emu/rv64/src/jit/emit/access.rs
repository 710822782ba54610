//! Loads and stores, with their checks.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Type, Value};

use super::{Emitter, TRUSTED};
use crate::jit::Status;
use crate::jit::region::written;
use crate::memory::{NEVER_MAPPED, TABLE_SIZE};
use crate::op::Op;
use crate::{Access, GRANULE};

/// A group of accesses with the same base address, which one bounds check covers.
struct Span {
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
    fn of(op: &Op) -> Option<Self> {
        let (access, size) = op.access().filter(|&(access, _)| access != Access::Atomic)?;
        Some(Self {
            low: op.imm,
            high: op.imm + i32::from(size),
            widest: Widest { size: size.into(), offset: op.imm },
            has_store: access == Access::Store,
        })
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

impl Emitter<'_, '_> {
    /// Emits a load or a store. The block's straight-line code ends at the index `last`.
    pub(super) fn access(&mut self, op: &Op, last: usize) {
        let base = self.get(op.rs1);
        let (access, size) = op.access().expect("it is a load or a store");
        if !self.checked.contains(&self.state.location.index) {
            let span = self.merge_checks(op, last);
            self.check(base, &span);
        }
        let host = self.f.ins().iadd(self.memory, base);
        let offset = 2 * TABLE_SIZE as i32 + op.imm;
        let width = Type::int_with_byte_size(size.into()).expect("a size");
        let flags = MemFlagsData::trusted();
        if access == Access::Store {
            let mut value = self.get(op.rs2);
            if width != I64 {
                value = self.f.ins().ireduce(width, value);
            }
            self.f.ins().store(flags, value, host, offset);
            return;
        }
        let value = self.f.ins().load(width, flags, host, offset);
        let value = match op.extend(u64::MAX >> (64 - 8 * size), size) {
            _ if width == I64 => value,
            u64::MAX => self.f.ins().sextend(I64, value),
            _ => self.f.ins().uextend(I64, value),
        };
        self.set(op, value);
    }

    /// The span of `op`, widened to the later accesses of the block that can share its check.
    fn merge_checks(&mut self, op: &Op, last: usize) -> Span {
        let ops = &self.shared.listing.ops;
        let start = self.state.location.index;
        let mut span = Span::of(op).expect("it is a load or a store");
        for index in (start + 1..last).take_while(|index| written(&ops[index - 1]) != Some(op.rs1))
        {
            let other = Span::of(&ops[index]).filter(|_| ops[index].rs1 == op.rs1);
            if let Some(joined) = other.and_then(|other| span.join(&other)) {
                span = joined;
                self.checked.push(index);
            }
        }
        span
    }

    /// Emits a side exit to the interpreter, taken unless all of `span` is aligned and in one
    /// mapping.
    fn check(&mut self, base: Value, span: &Span) {
        let first = self.add(base, span.low.into());
        let last = self.add(base, i64::from(span.high) - 1);
        let low_half = self.f.ins().ireduce(I32, first);
        let shift = self.constant(GRANULE.ilog2());
        let granule = self.f.ins().ushr(low_half, shift);
        let granule = self.f.ins().uextend(I64, granule);
        let two = self.constant(2);
        let offset = self.f.ins().ishl(granule, two);
        let entry = self.f.ins().iadd(self.memory, offset);
        let limit = self.f.ins().uload32(
            TRUSTED,
            entry,
            if span.has_store { TABLE_SIZE as i32 } else { 0 },
        );
        let mut conditions = vec![self.f.ins().icmp(IntCC::UnsignedLessThan, last, limit)];
        if let Widest { size: size @ 2.., offset } = span.widest {
            let address = self.add(base, (offset % size).into());
            let mask = self.constant(size - 1);
            let excess = self.f.ins().band(address, mask);
            let zero = self.constant(0);
            conditions.push(self.f.ins().icmp(IntCC::Equal, excess, zero));
        }
        self.guard_all(&conditions, |emitter| emitter.exit_region(Status::SideExit));
    }
}
