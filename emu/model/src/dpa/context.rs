//! A DPA context: one image, loaded into one address space.

use std::sync::Arc;

use dpa_linker::layout::{DATA, TEXT};
use dpa_linker::{Entry, EntryKind, Image};
use dpa_rv64::{Code, Memory, Protection};

use super::heap::Heap;
use super::job::Stacks;
use super::profiling::Profiling;
use super::*;
use crate::base::observe;
use crate::memory::{Backing, Function, FunctionKind, Functions};

/// An image, as a program hands it to a context.
#[derive(Clone)]
pub struct App {
    /// The checked image.
    pub image: Arc<Image>,
    /// Whatever the caller needs to find it again.
    pub token: usize,
}

/// What a context's kernels share while they run outside the lock.
pub struct Program {
    pub memory: Arc<Memory>,
    pub code: Code,
    pub image: Arc<Image>,
    /// The address of each of the image's entries.
    pub entries: Vec<u64>,
    pub output: Arc<Output>,
    pub profiling: Option<Profiling>,
}

/// What a base context has while it is started.
pub(super) struct Process {
    pub program: Arc<Program>,
    pub heap: Heap,
    pub stacks: Stacks,
    pub launches: super::launch::LaunchQueue,
    /// The address space, as mmaps and the host's copies reach it.
    pub backing: Arc<Backing>,
    pub threads: usize,
    pub extensions: usize,
    pub instructions: u64,
    /// The report of the fault that ended the context.
    pub fault: Option<String>,
}

/// A DPA context, base or extended.
pub struct Dpa {
    pub(super) function: Function,
    /// For an extension, the context that it extends.
    pub(super) base: Option<Id<Dpa>>,
    app: Option<App>,
    output: Arc<Output>,
    pub(super) process: Option<Process>,
    /// Keeps the function, and the base of an extension, from being destroyed.
    _parents: Vec<Use>,
    users: Users,
}

objects!(Dpa = "DPA context");

impl Dpa {
    fn new(function: Function, _parents: Vec<Use>) -> Self {
        let (output, users) = Default::default();
        Self { function, base: None, app: None, output, process: None, _parents, users }
    }

    /// The image that the context was given.
    pub fn app(&self) -> Result<&App> {
        self.app.as_ref().ok_or_else(|| BadState.because("the DPA context has no app"))
    }

    /// Where the messages of the context's kernels go.
    pub fn output(&self) -> &Output {
        &self.output
    }
}

impl Table<Dpa> {
    /// The process of a base context that is started.
    #[inline(always)]
    pub(super) fn process_of(&mut self, base: Id<Dpa>) -> Option<&mut Process> {
        self.find_mut(base)?.process.as_mut()
    }
}

impl Program {
    fn load(image: Arc<Image>, output: Arc<Output>) -> Result<Self> {
        let memory = Memory::new().map_err(|error| {
            error!(NoMemory, "cannot reserve address space for a DPA context ({error}). Each takes {} MiB of it, \
                 though little real memory: raise `ulimit -v`, and keep vm.overcommit_memory below 2",
                Memory::RESERVATION >> 20)
        })?;
        let executable = image.executable();
        let (text, data) = (&executable.text, &executable.data);
        memory.map(TEXT.start, text.len, Protection::Read).write(&text.bytes);
        memory.map(DATA.start, data.len, Protection::ReadWrite).write(&data.bytes);
        let mut code = Code::new(TEXT.start, executable.code())
            .with_known_results(known_results::CALLS.map(|call| call as u16))
            .with_engine(settings()?.engine);
        let profiling = settings()?.profile.is_some().then(|| Profiling::new(&image, &code));
        if let Some(profiling) = &profiling {
            code = code.with_profile(profiling.profile.counts.clone());
        }
        let address_of = |Entry { name, .. }: &Entry| {
            let address = executable.address_of(name).filter(|&address| code.contains(address));
            address.ok_or(error!(InvalidValue, "the entry `{name}` is not at an instruction"))
        };
        let entries = image.manifest().entries.iter().map(address_of).collect::<Result<_>>()?;
        Ok(Self { memory: memory.into(), code, image, entries, output, profiling })
    }
}

impl Accelerator {
    pub fn dpa_create(&mut self, functions: &Functions, function: Function) -> Result<Id<Dpa>> {
        let _parents = vec![functions.add_user(function, self.dpas.next_id())?];
        self.dpas.insert(Dpa::new(function, _parents))
    }

    pub fn dpa(&self, id: Id<Dpa>) -> Result<&Dpa> {
        self.dpas.get(id)
    }

    pub fn dpa_ids(&self) -> Vec<Id<Dpa>> {
        self.dpas.iter().map(|(id, _)| id).collect()
    }

    /// How many base contexts are started.
    pub fn process_count(&self) -> usize {
        self.dpas.iter().filter(|(_, dpa)| dpa.process.is_some()).count()
    }

    pub fn function(&self, id: Id<Dpa>) -> Result<Function> {
        Ok(self.dpas.get(id)?.function)
    }

    /// What the kernels of a started context run on.
    pub fn program(&self, id: Id<Dpa>) -> Result<&Arc<Program>> {
        Ok(&self.process(id)?.program)
    }

    /// Keeps a context from being stopped.
    pub fn add_user<T>(&self, id: Id<Dpa>, user: Id<T>) -> Result<Use> {
        Ok(self.dpas.get(id)?.users.add(user))
    }

    fn dpa_to_set_up(&mut self, id: Id<Dpa>) -> Result<&mut Dpa> {
        let dpa = self.dpas.get_mut(id)?;
        require!(NotPermitted, dpa.base.is_none(), "{id} is an extension: set up its base")?;
        require!(BadState, dpa.process.is_none(), "{id} is already started")?;
        Ok(dpa)
    }

    pub fn dpa_set_app(&mut self, id: Id<Dpa>, app: App) -> Result<()> {
        self.dpa_to_set_up(id)?.app = Some(app);
        Ok(())
    }

    /// The output of a context whose settings may still be changed.
    pub fn dpa_output_to_set_up(&mut self, id: Id<Dpa>) -> Result<&Output> {
        Ok(&self.dpa_to_set_up(id)?.output)
    }

    /// Loads a base context's image.
    pub fn dpa_start(&mut self, id: Id<Dpa>) -> Result<()> {
        let dpa = self.dpa_to_set_up(id)?;
        let (image, name) = (dpa.app()?.image.clone(), dpa.function.name());
        require!(
            Driver,
            dpa.function.kind() == FunctionKind::Physical,
            "{name} is a scalable function: make the context on a physical function, and extend it to {name}"
        )?;
        let reads_details = Details::are_read_by(&image);
        let program = Arc::new(Program::load(image, dpa.output.clone())?);
        dpa.process = Some(Process {
            backing: Arc::new(Backing::Heap { dpa: id.raw(), memory: program.memory.clone() }),
            program,
            heap: Heap::default(),
            stacks: Stacks::default(),
            launches: Default::default(),
            threads: 0,
            extensions: 0,
            instructions: 0,
            fault: None,
        });
        self.keeps_details |= reads_details;
        Ok(())
    }

    /// Makes a started context on another function, with the same kernels and heap.
    pub fn dpa_extend(
        &mut self,
        functions: &Functions,
        id: Id<Dpa>,
        function: Function,
    ) -> Result<Id<Dpa>> {
        let extension = self.dpas.next_id();
        let function_use = functions.add_user(function, extension)?;
        self.live_process(id)?;
        let base = self.dpas.get(id)?;
        require!(BadState, base.base.is_none(), "{id} is itself an extension")?;
        let name = function.name();
        require!(InvalidValue, base.function != function, "{id} is on {name} already")?;
        let dpa = Dpa::new(function, vec![function_use, base.users.add(extension)]);
        let (app, output) = (base.app.clone(), base.output.clone());
        self.dpas.insert(Dpa { base: Some(id), app, output, ..dpa })?;
        self.process_mut(id)?.extensions += 1;
        Ok(extension)
    }

    /// Ends a context's kernels and frees its heap.
    pub fn dpa_stop(&mut self, id: Id<Dpa>) -> Result<()> {
        self.dpas.get(id)?.users.check_unused(id)?;
        self.end_kernels(id);
        let dpa = self.dpas.get_mut(id)?;
        if dpa.process.take().is_some() {
            dpa.output.flush_traces();
        }
        Ok(())
    }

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
    pub(super) fn process(&self, id: Id<Dpa>) -> Result<&Process> {
        let process = self.dpas.get(self.base_of(id)?)?.process.as_ref();
        process.ok_or_else(|| error!(BadState, "{id} is not started"))
    }

    #[inline(always)]
    pub(super) fn process_mut(&mut self, id: Id<Dpa>) -> Result<&mut Process> {
        let process = self.dpas.get_mut(self.base_of(id)?)?.process.as_mut();
        process.ok_or_else(|| error!(BadState, "{id} is not started"))
    }

    /// The process of a context that is started and has not faulted.
    pub(super) fn live_process(&mut self, id: Id<Dpa>) -> Result<&mut Process> {
        self.check_alive(id)?;
        self.process_mut(id)
    }

    /// For destroying a child: DOCA answers `BadState` if its context has gone before it.
    pub(super) fn check_parent(&self, id: Id<Dpa>) -> Result<()> {
        require!(BadState, self.dpas.get(id).is_ok(), "{id} was destroyed first")
    }

    /// Fails with the report of the fault, if one has ended the context.
    pub fn check_alive(&self, id: Id<Dpa>) -> Result<()> {
        let process = self.dpas.get(self.base_of(id)?)?.process.as_ref();
        let fault = process.and_then(|process| process.fault.as_ref());
        fault.map_or(Ok(()), |report| Err(BadState.because(report)))
    }

    /// Fails unless the context is started and has not faulted.
    pub fn check_running(&mut self, id: Id<Dpa>) -> Result<()> {
        self.live_process(id).map(drop)
    }

    /// Stops every kernel of a context for good, and reports the fault. Only the first cause is kept.
    #[cold]
    pub fn end_context(&mut self, dpa: Id<Dpa>, cause: String) {
        if self.end_context_silently(dpa, &cause).is_ok() {
            report::mistake("fault", &cause);
            observe::emit(|| observe::Event::Faulted);
        }
    }

    /// Stops every kernel of a context for good, for a cause that has been reported already.
    pub fn end_context_silently(&mut self, dpa: Id<Dpa>, cause: &str) -> Result<()> {
        self.live_process(dpa)?.fault = Some(cause.into());
        let base = self.base_of(dpa)?;
        self.end_kernels(base);
        self.notices.push_back(Notice::Faulted(base, cause.into()));
        Ok(())
    }

    /// The handle by which a kernel selects the context.
    pub fn dpa_handle(&self, id: Id<Dpa>) -> Result<u64> {
        self.process(id).map(|_| id.raw())
    }

    /// The instructions that the context's kernels have executed, up to their last time slice.
    pub fn dpa_instructions(&self, id: Id<Dpa>) -> Result<u64> {
        Ok(self.process(id)?.instructions)
    }

    pub(super) fn entry_name(&self, id: Id<Dpa>, entry: usize) -> Option<&str> {
        Some(&self.dpas.find(id)?.app.as_ref()?.image.manifest().entries.get(entry)?.name)
    }

    /// Checks that entry number `entry` of the context's image is of this kind.
    pub(super) fn check_entry(&self, id: Id<Dpa>, entry: usize, kind: EntryKind) -> Result<&Entry> {
        let found = self.dpas.get(id)?.app()?.image.manifest().entries.get(entry);
        let found = found.ok_or_else(|| InvalidValue.because("the image has no such entry"))?;
        let marker = if kind == EntryKind::Rpc { "__dpa_rpc__" } else { "__dpa_global__" };
        require!(InvalidValue, found.kind == kind, "`{}` is not marked {marker}", found.name)?;
        Ok(found)
    }
}
