//! Loads and stores, with their checks.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Type, Value};

use super::{Emitter, TRUSTED};
use crate::jit::Status;
use crate::jit::region::written;
use crate::memory::{NEVER_MAPPED, TABLE};
use crate::op::Op;
use crate::{Access, GRANULE};

/// Accesses through one value of a register, which one check covers.
struct Span {
    /// Their first offset, and the one past their last.
    low: i32,
    high: i32,
    /// The size and offset of the widest, whose alignment vouches for the rest.
    widest: (i32, i32),
    stores: bool,
}

impl Span {
    fn of(op: &Op) -> Option<Self> {
        let (access, size) = op.access().filter(|it| it.0 != Access::Atomic)?;
        Some(Self {
            low: op.imm,
            high: op.imm + i32::from(size),
            widest: (size.into(), op.imm),
            stores: access == Access::Store,
        })
    }

    fn join(&self, other: &Self) -> Option<Self> {
        let (low, high) = (self.low.min(other.low), self.high.max(other.high));
        let is_in_step = (self.widest.1 - other.widest.1) % self.widest.0.min(other.widest.0) == 0;
        let joined = Self {
            low,
            high,
            widest: self.widest.max(other.widest),
            stores: self.stores || other.stores,
        };
        (is_in_step && (high - low) as u64 <= NEVER_MAPPED).then_some(joined)
    }
}

impl Emitter<'_, '_> {
    /// In a block that goes straight on up to the index `last`.
    pub(super) fn access(&mut self, op: &Op, last: usize) {
        let base = self.get(op.rs1);
        let (access, size) = op.access().expect("it is a load or a store");
        if !self.checked.contains(&self.at.place.index) {
            let span = self.gather(op, last);
            self.check(base, &span);
        }
        let (host, offset) = (self.f.ins().iadd(self.memory, base), 2 * TABLE as i32 + op.imm);
        let (width, flags) =
            (Type::int_with_byte_size(size.into()).expect("a size"), MemFlagsData::trusted());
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
    fn gather(&mut self, op: &Op, last: usize) -> Span {
        let (ops, start) = (&self.shared.listing.ops, self.at.place.index);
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

    /// Leaves the access to the interpreter, unless all of `span` is aligned and in one mapping.
    fn check(&mut self, base: Value, span: &Span) {
        let (first, last) =
            (self.add(base, span.low.into()), self.add(base, i64::from(span.high) - 1));
        let (low_half, shift) = (self.f.ins().ireduce(I32, first), self.constant(GRANULE.ilog2()));
        let granule = self.f.ins().ushr(low_half, shift);
        let (granule, two) = (self.f.ins().uextend(I64, granule), self.constant(2));
        let offset = self.f.ins().ishl(granule, two);
        let entry = self.f.ins().iadd(self.memory, offset);
        let limit =
            self.f.ins().uload32(TRUSTED, entry, if span.stores { TABLE as i32 } else { 0 });
        let mut conditions = vec![self.f.ins().icmp(IntCC::UnsignedLessThan, last, limit)];
        if let (size @ 2.., offset) = span.widest {
            let (address, mask) = (self.add(base, (offset % size).into()), self.constant(size - 1));
            let (excess, zero) = (self.f.ins().band(address, mask), self.constant(0));
            conditions.push(self.f.ins().icmp(IntCC::Equal, excess, zero));
        }
        self.unless_all(&conditions, |it| it.leave(Status::Refused));
    }
}
