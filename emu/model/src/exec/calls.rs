//! The device's functions, other than those that post work.

use dpa_linker::DeviceCall as Call;
use dpa_rv64::Protection;

use super::arguments::Arguments;
use super::printf;
use crate::base::inject::Fault;
use crate::base::observe::{self, Event, Extent};
use crate::base::prelude::*;
use crate::device::{Core, State};
use crate::dpa::*;
use crate::memory::MemoryAccess;

/// A call's result, or `None` if the job's turn is over.
pub(super) type Served = Result<Option<u64>>;

const DONE: Served = Ok(Some(0));

pub(super) struct Calls<'a> {
    pub context: &'a mut JobContext,
    pub program: &'a Program,
    /// Why the last call paused the job.
    pub stop: Stop,
}

/// A 32-bit result has its sign extended, even an unsigned one.
#[inline(always)]
pub(super) fn return_u32(value: u32) -> Served {
    Ok(Some(value as i32 as u64))
}

/// The registered memory that the kernels of the context `base` reach through a window.
pub(super) fn host_memory(core: &Core, base: Id<Dpa>) -> Result<MemoryAccess<'_>> {
    Ok(core.mmaps.access(core.dpa.function(base)?))
}

/// How a call reads an element, if it is one of those that do.
#[inline(always)]
fn field(call: Call, element: Element) -> Option<Served> {
    Some(return_u32(match call {
        Call::ElementKind => element.kind as u32,
        Call::ElementUserData => element.user_data,
        Call::ElementImmediate => element.immediate,
        Call::ElementWorkIndex => element.work_index,
        Call::ElementBytes => element.bytes,
        Call::ElementSyndrome => element.syndrome,
        Call::ElementVendorSyndrome => 0,
        _ => return None,
    }))
}

impl Calls<'_> {
    /// Checks that the job has selected `owner`, whose object it wants to use.
    #[inline(always)]
    pub fn check_selected(&self, owner: Id<Dpa>) -> Result<()> {
        if self.context.device == owner { Ok(()) } else { Err(self.not_selected(owner)) }
    }

    #[cold]
    fn not_selected(&self, owner: Id<Dpa>) -> Error {
        NotPermitted.because(match self.context.device {
            none if none == Id::NULL => {
                "the context has been extended, so each entry must call doca_dpa_dev_device_set (`select` in Rust) first".into()
            }
            selected => format!("the object belongs to {owner}, but the kernel is using {selected}"),
        })
    }

    #[inline(always)]
    pub fn only_in_thread(&self) -> Result<()> {
        let is_thread = matches!(self.context.start.kind, JobKind::Thread(_));
        NotPermitted.unless(is_thread, "only a DPA thread may call this")
    }

    #[inline(always)]
    fn pause(&mut self, stop: Stop) -> Served {
        self.stop = stop;
        Ok(None)
    }

    #[inline(always)]
    pub fn end_turn_after_poll(&mut self, handle: u64) -> Served {
        self.context.polled = handle;
        self.pause(Stop::Polled)
    }

    /// Writes a result through a kernel's pointer.
    #[inline(always)]
    fn write_result(&self, address: u64, value: u64) -> Result<()> {
        let bytes = self.program.memory.bytes(address, 8, Protection::ReadWrite);
        let word = bytes.and_then(|bytes| bytes.word());
        let why = || error!(InvalidValue, "its result cannot be written to {address:#x}");
        word.ok_or_else(why)?.store(value, std::sync::atomic::Ordering::Relaxed);
        let base = self.context.base;
        observe::emit(move || Event::Written(Extent::new(base.raw(), address, 8)));
        Ok(())
    }

    /// Serves the calls that only write to the context's output.
    #[inline(never)]
    pub fn print(&mut self, call: Call, args: &mut Arguments<'_>) -> Served {
        let output = &self.program.output;
        match call {
            Call::Trace => output.trace(std::array::from_fn(|index| args.registers[index])),
            Call::TraceFlush => output.flush_traces(),
            Call::Log => return self.log(LogLevel(args.next()? as u32), args),
            _ => return self.log(LogLevel::INFO, args),
        }
        DONE
    }

    fn log(&mut self, level: LogLevel, args: &mut Arguments<'_>) -> Served {
        let shown = level <= self.program.output.level();
        if !shown && level != LogLevel::ERROR {
            return DONE;
        }
        let address = args.next()?;
        let format = printf::Arguments::string(args, address, printf::LONGEST)?;
        let text = printf::format(&format, args)?;
        if shown {
            self.program.output.write(level, &text);
        }
        if level == LogLevel::ERROR {
            self.context.last_error = text.trim_end().into();
        }
        return_u32(text.len() as u32)
    }

    /// Serves a call if that needs nothing but the job.
    #[inline(always)]
    pub fn serve_without_lock(&mut self, call: Call, args: &Arguments<'_>) -> Option<Served> {
        let (start, first) = (&self.context.start, args.registers[0]);
        Some(match call {
            Call::DeviceSet if first == self.context.base.raw() => {
                self.context.device = self.context.base;
                DONE
            }
            Call::Rank => return_u32(start.rank.index),
            Call::NumThreads => return_u32(start.rank.count),
            Call::LocalStorage => self.only_in_thread().map(|()| {
                let is_bad = Fault::BadPointer.should_inject();
                Some(if is_bad { HEAP.end - 4096 } else { start.local_storage })
            }),
            Call::Yield => {
                let is_launch = matches!(start.kind, JobKind::Launch(_));
                let allowed =
                    NotPermitted.unless(is_launch, "only a launched kernel may call this");
                self.context.polled = 0;
                allowed.and_then(|()| self.pause(Stop::Yielded))
            }
            Call::Finish => self.only_in_thread().and_then(|()| self.pause(Stop::Finished)),
            Call::Reschedule => self.only_in_thread().and_then(|()| self.pause(Stop::Rescheduled)),
            Call::Retrigger => self.only_in_thread().and_then(|()| self.pause(Stop::Retriggered)),
            Call::Fatal => self.fatal(first as u8),
            _ => match &self.context.element {
                Some((handle, element)) if *handle == first => field(call, *element)?,
                _ => return None,
            },
        })
    }

    #[cold]
    fn fatal(&mut self, code: u8) -> Served {
        let why = match self.context.last_error.as_str() {
            "" => format!("it raised the fatal error {code:#x}"),
            message => format!("{message} (fatal error {code:#x})"),
        };
        let stop = self.context.fail(Failure::Other(why));
        self.pause(stop)
    }

    /// Serves a call that needs the lock.
    #[inline(always)]
    pub fn serve(&mut self, state: &mut State, call: Call, args: &mut Arguments<'_>) -> Served {
        use Call::*;
        let first = args.registers[0];
        let dpa = &mut state.core.dpa;
        match call {
            GetCompletion | Acknowledge | Arm => self.on_completion(dpa, call, args, false),
            EventGet | EventAdd | EventSet | EventWait => self.on_event(dpa, call, args),
            HashAdd | HashRemove | HashFind => self.on_hash_table(dpa, call, args),
            ElementKind
            | ElementUserData
            | ElementImmediate
            | ElementWorkIndex
            | ElementBytes
            | ElementSyndrome
            | ElementVendorSyndrome => {
                field(call, dpa.element(self.context.base, first)?).unwrap_or(DONE)
            }
            ElementQpn | ElementSrqn | ElementOpcode | ElementWqeCounter | ElementTimestamp => {
                Ok(Some(dpa.element_details(self.context.base, first)?.field(call)))
            }
            DeviceSet => self.select(dpa, Id::from_raw(first)),
            Notify => self.notify(dpa, args),
            MmapPointer | BufPointer => {
                let buffer = self.buffer(call == BufPointer, args)?;
                let memory = host_memory(&state.core, self.context.base)?;
                window::open(memory, buffer.mmap_handle, buffer.address).map(Some)
            }
            Copy | BufCopy | PostWaitGreater | PostWaitDifferent => {
                self.post_async(&mut state.core, call, args).and(DONE)
            }
            Receive | BufReceive | ReceiveAcknowledge | Send | BufSend | SendImmediate
            | BufSendImmediate | Write | BufWrite | WriteImmediate | BufWriteImmediate | Read
            | BufRead | FetchAdd | BufFetchAdd | SignalSet | SignalAdd => {
                self.post_rdma(state, call, args).map(|()| Some(0))
            }
            ConsumerGetCompletion
            | ConsumerAcknowledge
            | ConsumerArm
            | ConsumerElementImmediate
            | ConsumerElementProducer
            | ConsumerPostReceives
            | IsConsumerEmpty
            | ProducerSend
            | ProducerCopy => self.on_comch(state, call, args),
            Rank | NumThreads | LocalStorage | Yield | Reschedule | Retrigger | Finish | Fatal
            | Log | Printf | Trace | TraceFlush => unreachable!("{call:?} needs no lock"),
        }
    }

    #[inline(always)]
    pub fn on_completion(
        &mut self,
        dpa: &mut Accelerator,
        call: Call,
        args: &Arguments<'_>,
        is_for_consumers: bool,
    ) -> Served {
        let (id, operand) = (Id::from_raw(args.registers[0]), args.registers[1]);
        let completion = dpa.started_completion(id)?;
        self.check_selected(completion.owner())?;
        let why = "a consumer completion and an ordinary completion each have calls of their own";
        InvalidValue.unless(completion.is_for_consumers == is_for_consumers, why)?;
        match call {
            Call::GetCompletion => {
                let Some((handle, element)) = completion.take(id, self.context.site) else {
                    return self.end_turn_after_poll(id.raw());
                };
                let (Element { kind, bytes, flow, .. }, site) = (element, self.context.site);
                let len = bytes.into();
                observe::emit(move || Event::CompletionTaken {
                    element: handle,
                    name: kind.name(),
                    len,
                    site,
                    flow,
                });
                self.context.element = Some((handle, element));
                return self.write_result(operand, handle).map(|()| Some(1));
            }
            Call::Acknowledge => {
                self.context.element = None;
                completion.acknowledge(id, operand)?;
            }
            _ if let Some(thread) = completion.arm() => dpa.wake(thread),
            _ => {}
        }
        DONE
    }

    #[inline(never)]
    fn select(&mut self, dpa: &Accelerator, id: Id<Dpa>) -> Served {
        let is_own = dpa.base_of(id)? == self.context.base;
        require!(InvalidValue, is_own, "{id} is neither this context nor an extension of it")?;
        self.context.device = id;
        DONE
    }

    #[inline(never)]
    fn notify(&self, dpa: &mut Accelerator, args: &mut Arguments<'_>) -> Served {
        let (owner, thread) = dpa.notification_target(args.id()?)?;
        self.check_selected(owner)?;
        match self.program.image.manifest().notifies {
            true => dpa.notify(thread),
            false => finding!(
                "{thread} was notified and stays asleep: the image's attributes lack `Generating_Empty_CQE: true`"
            ),
        }
        DONE
    }

    #[inline(always)]
    fn on_event(&mut self, dpa: &mut Accelerator, call: Call, args: &mut Arguments<'_>) -> Served {
        let (id, operand) = (args.id()?, args.next()?);
        let value = dpa.event_of(id, self.context.base)?.value();
        match call {
            Call::EventAdd => dpa.event_update(id, Update::Add(operand)).map(|_| Some(0)),
            Call::EventSet => dpa.event_update(id, Update::Set(operand)).and(DONE),
            Call::EventGet => {
                self.write_result(operand, value).and_then(|()| self.end_turn_after_poll(id.raw()))
            }
            _ => match Condition::Greater(operand, args.next()?) {
                condition if condition.holds(value) => DONE,
                condition => {
                    self.context.awaited = Some((id, condition));
                    self.pause(Stop::Wait)
                }
            },
        }
    }

    #[inline(never)]
    fn on_hash_table(&self, dpa: &mut Accelerator, call: Call, args: &mut Arguments<'_>) -> Served {
        let (id, key, operand) = (args.id()?, args.next()? as u32, args.next()?);
        let table = dpa.hash_table(id, self.context.base)?;
        match call {
            Call::HashAdd => table.add(key, operand).and(DONE),
            Call::HashRemove => return_u32(table.entries.remove(&key).is_some().into()),
            _ if let Some(&value) = table.entries.get(&key) => {
                self.write_result(operand, value).and(return_u32(1))
            }
            _ => DONE,
        }
    }
}
