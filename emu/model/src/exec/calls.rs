//! The device's functions, as a kernel sees them.

use std::sync::LazyLock;
use std::time::Instant;

use dpa_linker::DeviceCall as Call;
use dpa_rv64::{Counter, Env, Flow, Protection, Registers, Trap};

use super::job::Context;
use super::{Origin, printf, window};
use crate::ErrorKind::{BadState, InvalidValue, NotPermitted};
use crate::dpa::{Element, HEAP, Program};
use crate::error::warn;
use crate::inject::Mishap;
use crate::state::{Guard, STATE};
use crate::{Condition, Dpa, Event, HashTable, Id, LogLevel, Result, State, Update};

/// The cycle counter follows the host's clock, at a BlueField-3's 1.8 GHz.
const CYCLES_PER_10_NS: u64 = 18;

/// Why a job's turn ended.
#[derive(Debug)]
pub(super) enum Stop {
    Returned,
    Preempted,
    /// It looked for news and found none.
    Polled,
    Yielded,
    Wait(Id<Event>, Condition),
    Rescheduled {
        again: bool,
    },
    Finished,
    Trap(Trap),
    Fault(Box<str>),
}

pub(super) struct Calls<'a> {
    pub context: &'a mut Context,
    pub program: &'a Program,
    worker: usize,
    /// Why the last call paused the job.
    pub stop: Stop,
}

/// A call's arguments: eight in registers, and the rest on the stack.
pub(super) struct Arguments<'a> {
    registers: &'a [u64],
    stack: u64,
    program: &'a Program,
}

impl Arguments<'_> {
    #[inline]
    pub fn next(&mut self) -> Result<u64> {
        if let Some(&value) = self.registers.split_off_first() {
            return Ok(value);
        }
        let slot = self.program.memory.bytes(self.stack, 8, Protection::Read);
        let mut bytes = [0; 8];
        slot.ok_or_else(|| InvalidValue.because("there are too few arguments"))?.read(&mut bytes);
        self.stack += 8;
        Ok(u64::from_le_bytes(bytes))
    }

    #[inline]
    pub fn id<T>(&mut self) -> Result<Id<T>> {
        self.next().map(Id::from_raw)
    }
}

impl printf::Arguments for Arguments<'_> {
    fn next(&mut self) -> Result<u64> {
        Arguments::next(self)
    }

    fn string(&self, address: u64, most: usize) -> Result<Vec<u8>> {
        let byte = |offset| {
            let (mut byte, at) = ([0], address.wrapping_add(offset));
            let why = || {
                InvalidValue
                    .because(format!("the string at {address:#x} is outside the DPA's memory"))
            };
            self.program.memory.bytes(at, 1, Protection::Read).ok_or_else(why)?.read(&mut byte);
            Ok(byte[0])
        };
        (0..most as u64).map(byte).take_while(|byte| *byte != Ok(0)).collect()
    }
}

impl<'a> Calls<'a> {
    #[inline]
    pub fn new(context: &'a mut Context, program: &'a Program, worker: usize) -> Self {
        Self { context, program, worker, stop: Stop::Yielded }
    }

    /// Takes the lock, unless the job has been cancelled and must change nothing more.
    #[inline]
    pub fn state(&self) -> Result<Guard> {
        let state = STATE.lock();
        BadState
            .unless(!state.scheduler.workers[self.worker].cancelled, "the job was cancelled")?;
        Ok(state)
    }

    /// Checks that the job has selected `owner`, whose object it wants to use.
    #[inline]
    pub fn check_selected(&self, owner: Id<Dpa>) -> Result<()> {
        match self.context.device {
            selected if selected == owner => Ok(()),
            selected if selected == Id::NULL => Err(NotPermitted.because(
                "the context has been extended, so each entry must call doca_dpa_dev_device_set (`select` in Rust) first",
            )),
            selected => Err(NotPermitted.because(format_args!("the object belongs to {owner}, but the kernel is using {selected}"))),
        }
    }

    #[inline]
    pub fn only_in_thread(&self) -> Result<()> {
        NotPermitted.unless(
            matches!(self.context.start.origin, Origin::Thread(_)),
            "only a DPA thread may call this",
        )
    }

    #[inline]
    fn pause(&mut self, stop: Stop) -> Result<Option<u64>> {
        self.stop = stop;
        Ok(None)
    }

    /// Writes a result through a kernel's pointer.
    #[inline]
    fn give(&self, address: u64, value: u64) -> Result<()> {
        let word = self
            .program
            .memory
            .bytes(address, 8, Protection::ReadWrite)
            .and_then(|bytes| bytes.word());
        let why =
            || InvalidValue.because(format_args!("its result cannot be written to {address:#x}"));
        word.ok_or_else(why)?.store(value, std::sync::atomic::Ordering::Relaxed);
        Ok(())
    }

    #[inline]
    fn element(&self, handle: u64) -> Result<Element> {
        match self.context.element {
            Some((cached, element)) if cached == handle => Ok(element),
            _ => self.state()?.element(self.context.base, handle),
        }
    }

    fn hash_table<'s>(&self, state: &'s mut State, id: Id<HashTable>) -> Result<&'s mut HashTable> {
        let base = state.base_of(state.hash_tables.get(id)?.owner)?;
        NotPermitted
            .unless(base == self.context.base, format_args!("{id} belongs to another context"))?;
        state.hash_tables.get_mut(id)
    }

    fn log(&mut self, level: LogLevel, arguments: &mut Arguments<'_>) -> Result<u64> {
        let shown = level <= self.program.output.level();
        if !shown && level != LogLevel::ERROR {
            return Ok(0);
        }
        let format = arguments.next()?;
        let text = printf::format(
            &printf::Arguments::string(arguments, format, printf::LONGEST)?,
            arguments,
        )?;
        if shown {
            self.program.output.write(level, &text);
        }
        if level == LogLevel::ERROR {
            self.context.last_error = text.trim_end().into();
        }
        Ok(text.len() as u64)
    }

    /// Returns the call's result, or `None` if the job's turn is over.
    #[inline(always)]
    fn serve(&mut self, call: Call, arguments: &mut Arguments<'_>) -> Result<Option<u64>> {
        // A 32-bit result is returned with its sign extended, even an unsigned one.
        let word = |value: u32| Ok(Some(value as i32 as u64));
        let (base, start) = (self.context.base, &self.context.start);
        match call {
            Call::DeviceSet => {
                let id = arguments.id()?;
                if id != base {
                    let theirs = self.state()?.base_of(id)?;
                    InvalidValue.unless(
                        theirs == base,
                        format_args!("{id} is neither this context nor an extension of it"),
                    )?;
                }
                self.context.device = id;
            }
            Call::Rank => return word(start.place.0),
            Call::NumThreads => return word(start.place.1),
            Call::LocalStorage => {
                self.only_in_thread()?;
                return Ok(Some(if Mishap::BadPointer.strikes() {
                    HEAP.end - 4096
                } else {
                    start.local_storage
                }));
            }
            Call::Yield => {
                NotPermitted.unless(
                    matches!(start.origin, Origin::Launch(_)),
                    "only a launched kernel may call this",
                )?;
                return self.pause(Stop::Yielded);
            }
            Call::Reschedule | Call::Retrigger | Call::Finish => {
                self.only_in_thread()?;
                let again = call == Call::Retrigger;
                return self.pause(if call == Call::Finish {
                    Stop::Finished
                } else {
                    Stop::Rescheduled { again }
                });
            }
            Call::Notify => {
                let mut state = self.state()?;
                let notification = state.notifications.started(arguments.id()?)?;
                self.check_selected(notification.owner)?;
                let thread = notification.thread;
                match self.program.image.manifest().notifies {
                    true => state.wake(thread),
                    false => warn(format_args!(
                        "{thread} was notified and stays asleep: the image's attributes lack `Generating_Empty_CQE: true`"
                    )),
                }
            }

            Call::Log => drop(self.log(LogLevel(arguments.next()? as u32), arguments)?),
            Call::Printf => return self.log(LogLevel::INFO, arguments).map(Some),
            Call::Trace => {
                self.program.output.trace(std::array::from_fn(|index| arguments.registers[index]))
            }
            Call::TraceFlush => self.program.output.flush_traces(),
            Call::Fatal => {
                let (code, message) =
                    (arguments.next()? as u8, std::mem::take(&mut self.context.last_error));
                let why = match message.as_str() {
                    "" => format!("it raised the fatal error {code:#x}"),
                    _ => format!("{message} (fatal error {code:#x})"),
                };
                return self.pause(Stop::Fault(why.into()));
            }

            Call::HashAdd | Call::HashRemove | Call::HashFind => {
                let mut state = self.state()?;
                let table = self.hash_table(&mut state, arguments.id()?)?;
                let (key, operand) = (arguments.next()? as u32, arguments.next()?);
                match call {
                    Call::HashAdd => table.add(key, operand)?,
                    Call::HashRemove => drop(table.entries.remove(&key)),
                    _ => {
                        let found = table.entries.get(&key).map(|&value| self.give(operand, value));
                        return Ok(Some(found.transpose()?.is_some().into()));
                    }
                }
            }

            Call::GetCompletion | Call::Acknowledge | Call::Arm => {
                let (id, operand, mut state) = (arguments.id()?, arguments.next()?, self.state()?);
                let completion = state.completions.started(id)?;
                self.check_selected(completion.owner)?;
                match call {
                    Call::GetCompletion => {
                        let Some((handle, element)) = completion.take(id) else {
                            return self.pause(Stop::Polled);
                        };
                        self.context.element = Some((handle, element));
                        return self.give(operand, handle).map(|()| Some(1));
                    }
                    Call::Acknowledge => {
                        self.context.element = None;
                        completion.acknowledge(id, operand)?;
                    }
                    _ => completion.arm().into_iter().for_each(|thread| state.wake(thread)),
                }
            }
            Call::ElementKind => return word(self.element(arguments.next()?)?.kind as u32),
            Call::ElementUserData => return word(self.element(arguments.next()?)?.user_data),
            Call::ElementImmediate => return word(self.element(arguments.next()?)?.immediate),
            Call::ElementWorkIndex => return word(self.element(arguments.next()?)?.work_index),
            Call::ElementBytes => return word(self.element(arguments.next()?)?.bytes),

            Call::EventGet | Call::EventAdd | Call::EventSet | Call::EventWait => {
                let (id, operand, mut state) = (arguments.id()?, arguments.next()?, self.state()?);
                let value = state.event_of(id, base)?.value;
                match call {
                    Call::EventAdd => drop(state.event_update(id, Update::Add(operand))?),
                    Call::EventSet => drop(state.event_update(id, Update::Set(operand))?),
                    Call::EventGet => {
                        return self.give(operand, value).and_then(|()| self.pause(Stop::Polled));
                    }
                    _ => match Condition::Greater(operand, arguments.next()?) {
                        condition if condition.holds(value) => {}
                        condition => return self.pause(Stop::Wait(id, condition)),
                    },
                }
            }

            Call::MmapPointer | Call::BufPointer => {
                let [handle, address, _] = self.buffer(call == Call::BufPointer, arguments)?;
                return window::open(&*self.state()?, base, handle as u32, address).map(Some);
            }
            _ => self.post(call, arguments)?,
        }
        Ok(Some(0))
    }

    /// The cached bytes of host memory at a window address.
    fn through_window(&mut self, address: u64, size: usize, stores: bool) -> Option<&mut [u8]> {
        if window::contains(address) && self.context.window.cached(address, size, stores).is_none()
        {
            let state = self.state().ok()?;
            self.context.window.fetch(&state, self.context.base, address, stores).ok()?;
        }
        self.context.window.cached(address, size, stores)
    }
}

impl Env for Calls<'_> {
    fn call(&mut self, number: u16, registers: &mut Registers) -> Flow {
        let Some(&call) = Call::ALL.get(usize::from(number)) else {
            self.stop = Stop::Fault(
                format!("it made device call {number}, which only a later dpa-rs has").into(),
            );
            return Flow::Pause;
        };
        let stack = registers.sp();
        let registers = registers.arguments();
        match self.serve(call, &mut Arguments { registers, stack, program: self.program }) {
            Ok(result) => {
                registers[0] = result.unwrap_or(0);
                if result.is_some() { Flow::Continue } else { Flow::Pause }
            }
            Err(error) => {
                self.stop = Stop::Fault(format!("{}: {error}", call.symbol()).into());
                Flow::Pause
            }
        }
    }

    fn counter(&mut self, counter: Counter) -> u64 {
        static POWER_ON: LazyLock<Instant> = LazyLock::new(Instant::now);
        let elapsed = POWER_ON.elapsed();
        let nanoseconds = elapsed.as_secs() * 1_000_000_000 + u64::from(elapsed.subsec_nanos());
        match counter {
            Counter::Cycle => nanoseconds * CYCLES_PER_10_NS / 10,
            Counter::Time => nanoseconds / 1000,
        }
    }

    fn load(&mut self, address: u64, size: usize) -> Option<u64> {
        let mut value = [0; 8];
        value[..size].copy_from_slice(self.through_window(address, size, false)?);
        Some(u64::from_le_bytes(value))
    }

    fn store(&mut self, address: u64, size: usize, value: u64) -> Option<()> {
        self.through_window(address, size, true)?.copy_from_slice(&value.to_le_bytes()[..size]);
        Some(())
    }

    fn device_fence(&mut self, input: bool, output: bool) {
        if output
            && self.context.window.is_dirty()
            && let Ok(state) = self.state()
            && let Err(error) = self.context.window.write_back(&state, self.context.base)
        {
            warn(format_args!("a write-back to host memory is lost: {error}"));
            self.context.window.discard();
        }
        if input {
            self.context.window.invalidate();
        }
    }
}
