//! The device's functions for Comch's message queues.
//!
//! A consumer completion is an ordinary completion queue inside. Each of its elements has the id of the
//! producer as its `immediate`, and the address and the length of the immediate data as its `work_index` and `bytes`.

use dpa_linker::DeviceCall as Call;
use dpa_rv64::Protection;

use super::arguments::Arguments;
use super::calls::{Calls, Served, return_u32};
use super::posts::{FLUSH, OPTIMIZE_REPORTS, segment};
use crate::base::observe::{Event, Extent};
use crate::base::prelude::*;
use crate::comch::{ComchLibrary, KernelSend, limits};
use crate::device::State;
use crate::dpa::{Accelerator, Element};

/// The call on an ordinary completion queue that does what `call` does on a consumer completion, or else `call`.
#[inline(always)]
pub fn as_ordinary(call: Call) -> Call {
    match call {
        Call::ConsumerGetCompletion => Call::GetCompletion,
        Call::ConsumerAcknowledge => Call::Acknowledge,
        Call::ConsumerArm => Call::Arm,
        _ => call,
    }
}

impl Calls<'_> {
    #[inline(never)]
    pub fn on_comch(&mut self, state: &mut State, call: Call, args: &mut Arguments<'_>) -> Served {
        let ((comch, core), base) = (state.library::<ComchLibrary>(), self.context.base);
        match call {
            Call::ConsumerGetCompletion | Call::ConsumerArm => {
                self.on_completion(&mut core.dpa, as_ordinary(call), args, true)
            }
            Call::ConsumerAcknowledge => {
                self.expire_immediates(
                    &core.dpa,
                    Id::from_raw(args.registers[0]),
                    args.registers[1],
                );
                self.on_completion(&mut core.dpa, Call::Acknowledge, args, true)
            }
            Call::ConsumerElementProducer => {
                return_u32(core.dpa.element(base, args.next()?)?.immediate)
            }
            Call::ConsumerElementImmediate => {
                let (Element { work_index: address, bytes: len, .. }, to) =
                    (core.dpa.element(base, args.next()?)?, args.next()?);
                let place = self.program.memory.bytes(to, 4, Protection::ReadWrite);
                place
                    .ok_or_else(|| error!(InvalidValue, "the length cannot be written to {to:#x}"))?
                    .write(&len.to_le_bytes());
                observe::emit(|| Event::Written(Extent::new(base.raw(), to, 4)));
                Ok(Some(address.into()))
            }
            Call::ConsumerPostReceives => {
                let id = args.id()?;
                self.check_selected(comch.dpa_of_consumer(id)?)?;
                comch.post_receives(core, id, args.next()? as u32).map(|()| Some(0))
            }
            _ => {
                let (id, consumer) = (args.id()?, args.next()? as u32);
                self.check_selected(comch.dpa_of_producer(id)?)?;
                if call == Call::IsConsumerEmpty {
                    let empty = comch.consumer_without_receive(id, consumer)?;
                    return empty
                        .map_or(Ok(Some(0)), |consumer| self.end_turn_after_poll(consumer.raw()));
                }
                let copy = (call == Call::ProducerCopy)
                    .then(|| self.buffers::<2>(false, args))
                    .transpose()?;
                let copy = copy
                    .map(|[to, from]| Ok::<_, Error>([segment(core, to)?, segment(core, from)?]))
                    .transpose()?;
                let (immediate, flags) = (self.immediate(args)?, args.next()?);
                let send = KernelSend {
                    consumer,
                    copy,
                    immediate,
                    is_signaled: flags & OPTIMIZE_REPORTS == 0,
                    site: self.context.site,
                };
                comch.post_send(core, id, send, flags & FLUSH != 0).map(|()| Some(0))
            }
        }
    }

    /// Reads an address and a length, and then the bytes that they name.
    fn immediate(&self, args: &mut Arguments<'_>) -> Result<smallvec::SmallVec<[u8; 32]>> {
        let (address, len) = (args.next()?, args.next()? as u32);
        require!(
            InvalidValue,
            len <= limits::IMMEDIATE_TO_DPA,
            "the immediate data has {len} bytes, and DOCA allows {}",
            limits::IMMEDIATE
        )?;
        let mut immediate = smallvec::smallvec![0; len as usize];
        if len > 0 {
            let outside = || {
                error!(
                    InvalidValue,
                    "the immediate data at {address:#x} is outside the DPA's memory"
                )
            };
            self.program
                .memory
                .bytes(address, len.into(), Protection::Read)
                .ok_or_else(outside)?
                .read(&mut immediate);
        }
        Ok(immediate)
    }

    /// Immediate data dies with its element, so to strict mode it becomes memory that was never written.
    fn expire_immediates(&self, dpa: &Accelerator, id: Id<crate::dpa::Completion>, count: u64) {
        let Some(queue) =
            dpa.completion(id).ok().filter(|queue| observe::is_on() && queue.is_for_consumers)
        else {
            return;
        };
        for &Element { work_index: address, bytes: len, .. } in
            queue.taken().take(count as usize).filter(|it| it.bytes > 0)
        {
            observe::emit(|| {
                Event::Allocated(Extent::new(self.context.base.raw(), address.into(), len.into()))
            });
        }
    }
}
