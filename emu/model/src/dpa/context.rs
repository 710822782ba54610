//! A DPA context: one image, loaded into one address space.

use std::collections::HashSet;
use std::sync::Arc;

use dpa_linker::layout::{DATA, TEXT};
use dpa_linker::{EntryKind, Image};
use dpa_rv64::{Code, Memory, Protection, Unwritten};
use parking_lot::Mutex;

use super::heap::Heap;
use crate::ErrorKind::{BadState, Driver, InvalidValue, NoMemory, NotPermitted};
use crate::exec::{Stacks, Window};
use crate::explain::is_strict;
use crate::mmap::Backing;
use crate::state::unused;
use crate::table::{Table, objects};
use crate::{Function, FunctionKind, Id, Output, Result, State, settings};

/// An image, as a program hands it to a context.
#[derive(Clone)]
pub struct App {
    /// The checked image.
    pub image: Arc<Image>,
    /// Whatever the caller needs to find it again.
    pub token: usize,
}

/// What a context's kernels share while they run outside the lock.
pub(crate) struct Program {
    pub memory: Memory,
    pub code: Code,
    pub image: Arc<Image>,
    /// The address of each of the image's entries.
    pub entries: Vec<u64>,
    pub output: Arc<Output>,
    /// In strict mode, the bytes of the heap that nobody has written.
    pub unwritten: Option<Mutex<Unwritten>>,
    /// The instructions that have drawn a finding, each with its caller.
    pub found: Mutex<HashSet<(u64, Option<u64>)>>,
}

/// What a base context has while it is started.
pub(crate) struct Process {
    pub program: Arc<Program>,
    pub heap: Heap,
    pub stacks: Stacks,
    /// The lines of host memory that earlier jobs have left in the cache.
    pub cached: Window,
    pub threads: usize,
    pub extensions: usize,
    pub instructions: u64,
    /// The report of the fault that ended it.
    pub fault: Option<String>,
}

/// A DPA context, base or extended.
pub struct Dpa {
    pub(crate) function: Function,
    /// For an extension, the context that it extends.
    pub(crate) base: Option<Id<Dpa>>,
    app: Option<App>,
    output: Arc<Output>,
    process: Option<Process>,
}

objects!(Dpa = "DPA context");

impl Dpa {
    /// The image that it was given.
    pub fn app(&self) -> Result<&App> {
        self.app.as_ref().ok_or_else(|| BadState.because("the DPA context has no app"))
    }

    /// Where its kernels' messages go.
    pub fn output(&self) -> &Output {
        &self.output
    }

    pub(crate) fn allocations(&self) -> usize {
        self.process.as_ref().map_or(0, |process| process.heap.len())
    }
}

impl Table<Dpa> {
    /// The process of a base context that is started.
    #[inline(always)]
    pub fn process_of(&mut self, base: Id<Dpa>) -> Option<&mut Process> {
        self.find_mut(base)?.process.as_mut()
    }
}

impl Program {
    fn load(image: Arc<Image>, output: Arc<Output>) -> Result<Self> {
        let memory = Memory::new().map_err(|error| {
            NoMemory.because(format!(
                "cannot reserve address space for a DPA context ({error}). Each takes {} MiB of it, \
                 though little real memory: raise `ulimit -v`, and keep vm.overcommit_memory below 2",
                Memory::RESERVATION >> 20
            ))
        })?;
        let executable = image.executable();
        memory.map(TEXT.start, executable.text.len, Protection::Read).write(&executable.text.bytes);
        memory
            .map(DATA.start, executable.data.len, Protection::ReadWrite)
            .write(&executable.data.bytes);
        let code = Code::new(TEXT.start, executable.code()).with_engine(settings()?.engine);
        let address = |name: &str| {
            let address = executable.address_of(name).filter(|&address| code.contains(address));
            address.ok_or_else(|| {
                InvalidValue.because(format!("the entry `{name}` is not at an instruction"))
            })
        };
        let entries = image
            .manifest()
            .entries
            .iter()
            .map(|entry| address(&entry.name))
            .collect::<Result<_>>()?;
        let unwritten = is_strict().then(Mutex::default);
        Ok(Self { memory, code, image, entries, output, unwritten, found: Mutex::default() })
    }
}

impl State {
    /// Makes a base context.
    pub fn dpa_create(&mut self, function: Function) -> Result<Id<Dpa>> {
        self.check_open(function)?;
        self.dpas.insert(Dpa {
            function,
            base: None,
            app: None,
            output: Arc::default(),
            process: None,
        })
    }

    /// A context, for its getters.
    pub fn dpa(&self, id: Id<Dpa>) -> Result<&Dpa> {
        self.dpas.get(id)
    }

    fn dpa_to_set_up(&mut self, id: Id<Dpa>) -> Result<&mut Dpa> {
        let dpa = self.dpas.get_mut(id)?;
        require!(NotPermitted, dpa.base.is_none(), "{id} is an extension: set up its base")?;
        require!(BadState, dpa.process.is_none(), "{id} is already started")?;
        Ok(dpa)
    }

    /// Gives it its image.
    pub fn dpa_set_app(&mut self, id: Id<Dpa>, app: App) -> Result<()> {
        self.dpa_to_set_up(id)?.app = Some(app);
        Ok(())
    }

    /// Its output, if it may still be changed.
    pub fn dpa_output_to_set_up(&mut self, id: Id<Dpa>) -> Result<&Output> {
        Ok(&self.dpa_to_set_up(id)?.output)
    }

    /// Loads its image.
    pub fn dpa_start(&mut self, id: Id<Dpa>) -> Result<()> {
        self.scheduler.start()?;
        let dpa = self.dpa_to_set_up(id)?;
        let (image, name) = (dpa.app()?.image.clone(), dpa.function.name());
        require!(
            Driver,
            dpa.function.kind() == FunctionKind::Physical,
            "{name} is a scalable function: make the context on a physical function, and extend it to {name}"
        )?;
        let program = Arc::new(Program::load(image.clone(), dpa.output.clone())?);
        if let Some(port) = settings()?.gdb.filter(|_| self.debugger.is_none()) {
            self.serve_gdb(port, image)?;
        }
        self.dpas.get_mut(id)?.process = Some(Process {
            program,
            heap: Heap::default(),
            stacks: Stacks::default(),
            cached: Window::default(),
            threads: 0,
            extensions: 0,
            instructions: 0,
            fault: None,
        });
        Ok(())
    }

    /// Makes a started context on another function, with the same kernels and heap.
    pub fn dpa_extend(&mut self, id: Id<Dpa>, function: Function) -> Result<Id<Dpa>> {
        self.check_open(function)?;
        self.live_process(id)?;
        let base = self.dpas.get(id)?;
        require!(BadState, base.base.is_none(), "{id} is itself an extension")?;
        require!(
            InvalidValue,
            base.function != function,
            "{id} is on {} already",
            function.name()
        )?;
        let (app, output) = (base.app.clone(), base.output.clone());
        let extension =
            self.dpas.insert(Dpa { function, base: Some(id), app, output, process: None })?;
        self.process_mut(id)?.extensions += 1;
        Ok(extension)
    }

    /// Ends its kernels and frees its heap.
    pub fn dpa_stop(&mut self, id: Id<Dpa>) -> Result<()> {
        self.dpas.get(id)?;
        let user = (self.dpas.name_of(|dpa| dpa.base == Some(id)))
            .or_else(|| self.threads.name_of(|thread| thread.owner == id))
            .or_else(|| self.completions.name_of(|completion| completion.owner == id))
            .or_else(|| self.notifications.name_of(|notification| notification.owner == id))
            .or_else(|| self.rdmas.name_of(|rdma| rdma.dpa == Some(id)))
            .or_else(|| self.events.name_of(|event| event.dpas.contains(&id)))
            .or_else(|| {
                self.mmaps
                    .name_of(|mmap| matches!(mmap.backing, Backing::Heap(dpa, _) if dpa == id))
            });
        unused(id, user)?;
        self.end_kernels(id);
        let dpa = self.dpas.get_mut(id)?;
        if dpa.process.take().is_some() {
            dpa.output.flush_traces();
        }
        Ok(())
    }

    /// Stops and forgets it.
    pub fn dpa_destroy(&mut self, id: Id<Dpa>) -> Result<()> {
        self.dpa_stop(id)?;
        if let Some(base) = self.dpas.remove(id)?.base {
            self.process_mut(base)?.extensions -= 1;
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn base_of(&self, id: Id<Dpa>) -> Result<Id<Dpa>> {
        Ok(self.dpas.get(id)?.base.unwrap_or(id))
    }

    #[inline(always)]
    pub(crate) fn process(&self, id: Id<Dpa>) -> Result<&Process> {
        let process = self.dpas.get(self.base_of(id)?)?.process.as_ref();
        process.ok_or_else(|| BadState.because(format_args!("{id} is not started")))
    }

    #[inline(always)]
    pub(crate) fn process_mut(&mut self, id: Id<Dpa>) -> Result<&mut Process> {
        let process = self.dpas.get_mut(self.base_of(id)?)?.process.as_mut();
        process.ok_or_else(|| BadState.because(format_args!("{id} is not started")))
    }

    /// The process of a context that is started and has not faulted.
    pub(crate) fn live_process(&mut self, id: Id<Dpa>) -> Result<&mut Process> {
        self.check_alive(id)?;
        self.process_mut(id)
    }

    /// For destroying a child: DOCA answers `BadState` if its context has gone before it.
    pub(crate) fn check_parent(&self, id: Id<Dpa>) -> Result<()> {
        require!(BadState, self.dpas.get(id).is_ok(), "{id} was destroyed first")
    }

    /// Fails with the report of the fault, if one has ended the context.
    pub fn check_alive(&self, id: Id<Dpa>) -> Result<()> {
        let process = self.dpas.get(self.base_of(id)?)?.process.as_ref();
        process
            .and_then(|process| process.fault.as_ref())
            .map_or(Ok(()), |report| Err(BadState.because(report)))
    }

    /// The handle by which a kernel selects it.
    pub fn dpa_handle(&self, id: Id<Dpa>) -> Result<u64> {
        self.process(id).map(|_| id.raw())
    }

    /// The instructions that its kernels have executed, up to their last time slice.
    pub fn dpa_instructions(&self, id: Id<Dpa>) -> Result<u64> {
        Ok(self.process(id)?.instructions)
    }

    pub(crate) fn entry_name(&self, id: Id<Dpa>, entry: usize) -> Option<&str> {
        Some(&self.dpas.get(id).ok()?.app.as_ref()?.image.manifest().entries.get(entry)?.name)
    }

    /// Checks that entry number `entry` of its image is of this kind.
    pub(crate) fn check_entry(
        &self,
        id: Id<Dpa>,
        entry: usize,
        kind: EntryKind,
    ) -> Result<&dpa_linker::Entry> {
        let found = self.dpas.get(id)?.app()?.image.manifest().entries.get(entry);
        let found = found.ok_or_else(|| InvalidValue.because("the image has no such entry"))?;
        let marker = if kind == EntryKind::Rpc { "__dpa_rpc__" } else { "__dpa_global__" };
        require!(InvalidValue, found.kind == kind, "`{}` is not marked {marker}", found.name)?;
        Ok(found)
    }
}
