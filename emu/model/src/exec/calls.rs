//! The device's functions, other than those that post work.

use dpa_linker::DeviceCall as Call;
use dpa_rv64::{Protection, Trap};

use super::arguments::Arguments;
use super::job::Context;
use super::{Origin, printf, window};
use crate::ErrorKind::{InvalidValue, NotPermitted};
use crate::dpa::{Element, HEAP, Program};
use crate::explain::finding;
use crate::inject::Mishap;
use crate::{Condition, Dpa, Id, LogLevel, Result, State, Update};

#[derive(Debug)]
pub(super) enum Failure {
    Trap(Trap),
    Other(String),
}

/// Why a job's turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    Returned,
    Preempted,
    /// A seed or a debugger has cut it short.
    Interrupted,
    /// It looked for news and found none.
    Polled,
    Yielded,
    /// It waits for what its context says.
    Wait,
    Rescheduled,
    Retriggered,
    Finished,
    /// Its context has the cause.
    Failed,
}

/// A call's result, or `None` if the job's turn is over.
pub(super) type Served = Result<Option<u64>>;

const DONE: Served = Ok(Some(0));

pub(super) struct Calls<'a> {
    pub context: &'a mut Context,
    pub program: &'a Program,
    /// Why the last call paused the job.
    pub stop: Stop,
}

/// A 32-bit result has its sign extended, even an unsigned one.
#[inline(always)]
fn word(value: u32) -> Served {
    Ok(Some(value as i32 as u64))
}

/// How a call reads an element, if it is one of those that do.
#[inline(always)]
fn field(call: Call, element: Element) -> Option<Served> {
    Some(word(match call {
        Call::ElementKind => element.kind as u32,
        Call::ElementUserData => element.user_data,
        Call::ElementImmediate => element.immediate,
        Call::ElementWorkIndex => element.work_index,
        Call::ElementBytes => element.bytes,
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
    fn not_selected(&self, owner: Id<Dpa>) -> crate::Error {
        NotPermitted.because(match self.context.device {
            none if none == Id::NULL => {
                "the context has been extended, so each entry must call doca_dpa_dev_device_set (`select` in Rust) first".into()
            }
            selected => format!("the object belongs to {owner}, but the kernel is using {selected}"),
        })
    }

    #[inline(always)]
    pub fn only_in_thread(&self) -> Result<()> {
        NotPermitted.unless(
            matches!(self.context.start.origin, Origin::Thread(_)),
            "only a DPA thread may call this",
        )
    }

    #[inline(always)]
    fn pause(&mut self, stop: Stop) -> Served {
        self.stop = stop;
        Ok(None)
    }

    #[inline(always)]
    fn found_nothing(&mut self, handle: u64) -> Served {
        self.context.polled = handle;
        self.pause(Stop::Polled)
    }

    /// Writes a result through a kernel's pointer.
    #[inline(always)]
    fn give(&self, address: u64, value: u64) -> Result<()> {
        let Some(bytes) = self
            .program
            .memory
            .bytes(address, 8, Protection::ReadWrite)
            .filter(|_| address.is_multiple_of(8))
        else {
            return Err(
                InvalidValue.because(format_args!("its result cannot be written to {address:#x}"))
            );
        };
        bytes
            .word()
            .into_iter()
            .for_each(|word| word.store(value, std::sync::atomic::Ordering::Relaxed));
        self.program.note_written(address, 8);
        Ok(())
    }

    /// Serves the calls that only write to the context's output.
    #[inline(never)]
    pub fn print(&mut self, call: Call, arguments: &mut Arguments<'_>) -> Served {
        let output = &self.program.output;
        match call {
            Call::Trace => output.trace(std::array::from_fn(|index| arguments.registers[index])),
            Call::TraceFlush => output.flush_traces(),
            Call::Log => return self.log(LogLevel(arguments.next()? as u32), arguments),
            _ => return self.log(LogLevel::INFO, arguments),
        }
        DONE
    }

    fn log(&mut self, level: LogLevel, arguments: &mut Arguments<'_>) -> Served {
        let shown = level <= self.program.output.level();
        if !shown && level != LogLevel::ERROR {
            return DONE;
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
        word(text.len() as u32)
    }

    /// Serves a call if that needs nothing but the job.
    #[inline(always)]
    pub fn serve_alone(&mut self, call: Call, arguments: &Arguments<'_>) -> Option<Served> {
        let (start, first) = (&self.context.start, arguments.registers[0]);
        Some(match call {
            Call::DeviceSet if first == self.context.base.raw() => {
                self.context.device = self.context.base;
                DONE
            }
            Call::Rank => word(start.place.0),
            Call::NumThreads => word(start.place.1),
            Call::LocalStorage => self.only_in_thread().map(|()| {
                Some(if Mishap::BadPointer.strikes() {
                    HEAP.end - 4096
                } else {
                    start.local_storage
                })
            }),
            Call::Yield => {
                let allowed = NotPermitted.unless(
                    matches!(start.origin, Origin::Launch(_)),
                    "only a launched kernel may call this",
                );
                self.context.polled = 0;
                allowed.and_then(|()| self.pause(Stop::Yielded))
            }
            Call::Finish => self.only_in_thread().and_then(|()| self.pause(Stop::Finished)),
            Call::Reschedule | Call::Retrigger => self.only_in_thread().and_then(|()| {
                self.pause(if call == Call::Retrigger {
                    Stop::Retriggered
                } else {
                    Stop::Rescheduled
                })
            }),
            Call::Fatal => self.fatal(first as u8),
            _ => {
                return match &self.context.element {
                    Some((handle, element)) if *handle == first => field(call, *element),
                    _ => None,
                };
            }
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

    /// Serves any other call.
    #[inline(always)]
    pub fn serve(
        &mut self,
        state: &mut State,
        call: Call,
        arguments: &mut Arguments<'_>,
    ) -> Served {
        use Call::*;
        let (first, second) = (arguments.registers[0], arguments.registers[1]);
        match call {
            GetCompletion | Acknowledge | Arm => {
                self.on_completion(state, call, Id::from_raw(first), second)
            }
            EventGet | EventAdd | EventSet | EventWait => self.on_event(state, call, arguments),
            HashAdd | HashRemove | HashFind => self.on_hash_table(state, call, arguments),
            ElementKind | ElementUserData | ElementImmediate | ElementWorkIndex | ElementBytes => {
                field(call, state.element(self.context.base, first)?).unwrap_or(DONE)
            }
            DeviceSet => self.select(state, Id::from_raw(first)),
            Notify => self.notify(state, arguments),
            MmapPointer | BufPointer => {
                let [handle, address, _] = self.buffer(call == BufPointer, arguments)?;
                if let Some(watch) = &mut self.context.watch {
                    watch.window_mmap = Some(handle as u32);
                }
                window::open(state, self.context.base, handle as u32, address).map(Some)
            }
            Copy | BufCopy | PostWaitGreater | PostWaitDifferent => {
                self.post_operation(state, call, arguments).and(DONE)
            }
            Receive | BufReceive | ReceiveAcknowledge | Send | BufSend | SendImmediate
            | BufSendImmediate | Write | BufWrite | WriteImmediate | BufWriteImmediate | Read
            | BufRead | FetchAdd | BufFetchAdd | SignalSet | SignalAdd => {
                self.post(state, call, arguments).and(DONE)
            }
            Rank | NumThreads | LocalStorage | Yield | Reschedule | Retrigger | Finish | Fatal
            | Log | Printf | Trace | TraceFlush => unreachable!("{call:?} needs no lock"),
        }
    }

    #[inline(always)]
    fn on_completion(
        &mut self,
        state: &mut State,
        call: Call,
        id: Id<crate::Completion>,
        operand: u64,
    ) -> Served {
        let completion = state.completions.started(id)?;
        self.check_selected(completion.owner)?;
        match call {
            Call::GetCompletion => {
                let Some((handle, element)) = completion.take(id) else {
                    return self.found_nothing(id.raw());
                };
                if let Some(trace) = &mut state.trace {
                    let arrow = (element.flow != 0).then_some((element.flow, false));
                    trace.mark(element.kind.name(), element.bytes.into(), self.context.site, arrow);
                }
                self.context.element = Some((handle, element));
                return self.give(operand, handle).map(|()| Some(1));
            }
            Call::Acknowledge => {
                self.context.element = None;
                completion.acknowledge(id, operand)?;
            }
            _ if let Some(thread) = completion.arm() => state.wake(thread),
            _ => {}
        }
        DONE
    }

    #[inline(never)]
    fn select(&mut self, state: &State, id: Id<Dpa>) -> Served {
        require!(
            InvalidValue,
            state.base_of(id)? == self.context.base,
            "{id} is neither this context nor an extension of it"
        )?;
        self.context.device = id;
        DONE
    }

    #[inline(never)]
    fn notify(&self, state: &mut State, arguments: &mut Arguments<'_>) -> Served {
        let notification = state.notifications.started(arguments.id()?)?;
        self.check_selected(notification.owner)?;
        let thread = notification.thread;
        match self.program.image.manifest().notifies {
            true => state.wake(thread),
            false => finding(format_args!(
                "{thread} was notified and stays asleep: the image's attributes lack `Generating_Empty_CQE: true`"
            )),
        }
        DONE
    }

    #[inline(never)]
    fn on_event(&mut self, state: &mut State, call: Call, arguments: &mut Arguments<'_>) -> Served {
        let (id, operand) = (arguments.id()?, arguments.next()?);
        let value = state.event_of(id, self.context.base)?.value;
        if let (Call::EventAdd | Call::EventSet, Origin::Launch(launch)) =
            (call, self.context.start.origin)
        {
            state.check_launch_order(launch, id);
        }
        match call {
            Call::EventAdd => state.event_update(id, Update::Add(operand)).and(DONE),
            Call::EventSet => state.event_update(id, Update::Set(operand)).and(DONE),
            Call::EventGet => self.give(operand, value).and_then(|()| self.found_nothing(id.raw())),
            _ => match Condition::Greater(operand, arguments.next()?) {
                condition if condition.holds(value) => DONE,
                condition => {
                    self.context.awaited = (id, condition);
                    self.pause(Stop::Wait)
                }
            },
        }
    }

    #[inline(never)]
    fn on_hash_table(
        &self,
        state: &mut State,
        call: Call,
        arguments: &mut Arguments<'_>,
    ) -> Served {
        let (id, key, operand) = (arguments.id()?, arguments.next()? as u32, arguments.next()?);
        let base = state.base_of(state.hash_tables.get(id)?.owner)?;
        require!(NotPermitted, base == self.context.base, "{id} belongs to another context")?;
        let table = state.hash_tables.get_mut(id)?;
        match call {
            Call::HashAdd => table.add(key, operand).and(DONE),
            Call::HashRemove => word(table.entries.remove(&key).is_some().into()),
            _ => table
                .entries
                .get(&key)
                .map_or(DONE, |&value| self.give(operand, value).and(word(1))),
        }
    }
}
