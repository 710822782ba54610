//! The card's PCI functions, which DOCA calls devices.

use std::fmt::Display;

use crate::base::prelude::*;
use crate::base::{Side, full_pci_address};

/// One of the card's three functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Function(usize);

/// How the DPU sees one of the host's physical functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Representor(usize);

objects!(Function = "device", Representor = "representor");

const PORTS: usize = 2;

fn pci_address(side: Side, port: usize) -> &'static str {
    settings().map_or("?", |settings| settings.pci_address(side, port))
}

/// What a function is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    /// It can hold a DPA context.
    Physical,
    /// A DPA context can only be extended to it.
    Scalable,
}

impl Function {
    /// All of them, in the order in which they are listed.
    pub const ALL: [Self; 3] = [Self(0), Self(1), Self(2)];

    /// Its handle, whether or not it is open.
    pub fn id(self) -> Id<Self> {
        Id::new(self.0, 0)
    }

    /// The function that a handle names.
    pub fn from_id(id: Id<Self>) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|function| function.id() == id);
        found.ok_or_else(|| error!(InvalidValue, "{id:?} is no device"))
    }

    /// Its place in [`ALL`](Self::ALL).
    pub fn index(self) -> usize {
        self.0
    }

    /// Its InfiniBand name.
    pub fn name(self) -> &'static str {
        settings().map_or("?", |settings| &settings.names[self.0])
    }

    /// What it is.
    pub fn kind(self) -> FunctionKind {
        if self.0 < 2 { FunctionKind::Physical } else { FunctionKind::Scalable }
    }

    /// Its PCI address. A scalable function has that of its physical function.
    pub fn pci_address(self) -> &'static str {
        pci_address(settings().map_or(Side::Host, |settings| settings.side), self.port())
    }

    /// Whether it has this PCI address, with or without the domain. The bus `ee` is an alias of its own.
    pub fn has_pci_address(self, address: &str) -> bool {
        let alias = format!("0000:ee:00.{}", self.port());
        full_pci_address(address).is_some_and(|full| full == self.pci_address() || full == alias)
    }

    pub(crate) fn port(self) -> usize {
        self.0 % PORTS
    }

    /// The representor of the host's function on its port. Only the DPU has one.
    pub fn representor(self) -> Result<Representor> {
        let why = "only the DPU has representors: set DPA_EMU_SIDE=dpu";
        NotSupported.unless(settings()?.side == Side::Dpu, why).map(|()| Representor(self.port()))
    }
}

impl Representor {
    /// Its handle, whether or not it is open.
    pub fn id(self) -> Id<Self> {
        Id::new(self.0, 0)
    }

    /// The representor that a handle names.
    pub fn from_id(id: Id<Self>) -> Result<Self> {
        let found = (0..PORTS).map(Self).find(|representor| representor.id() == id);
        found.ok_or_else(|| error!(InvalidValue, "{id:?} is no representor"))
    }

    /// The number of its port, from 0.
    pub fn port(self) -> usize {
        self.0
    }

    /// The address of the host's function.
    pub fn pci_address(self) -> &'static str {
        pci_address(Side::Host, self.0)
    }

    /// Whether it has this PCI address, with or without the domain.
    pub fn has_pci_address(self, address: &str) -> bool {
        full_pci_address(address).is_some_and(|full| full == self.pci_address())
    }
}

/// How often a function or a representor is open, and what has been made on it.
#[derive(Default)]
struct Opened {
    count: usize,
    users: Users,
}

impl Opened {
    fn check(&self, name: impl Display) -> Result<&Self> {
        require!(InvalidValue, self.count > 0, "{name} is not open").map(|()| self)
    }

    fn close(&mut self, name: impl Display) -> Result<()> {
        if self.check(&name)?.count == 1 {
            self.users.check_unused(name)?;
        }
        self.count -= 1;
        Ok(())
    }
}

#[derive(Default)]
pub struct Functions {
    functions: [Opened; Function::ALL.len()],
    representors: [Opened; PORTS],
}

impl Functions {
    pub fn open(&mut self, function: Function) {
        self.functions[function.0].count += 1;
    }

    pub fn check_open(&self, function: Function) -> Result<()> {
        self.functions[function.0].check(function.name()).map(drop)
    }

    /// Keeps an open function from being closed for the last time.
    pub fn add_user<T>(&self, function: Function, user: Id<T>) -> Result<Use> {
        Ok(self.functions[function.0].check(function.name())?.users.add(user))
    }

    /// Undoes one [`open`](Self::open).
    pub fn close(&mut self, function: Function) -> Result<()> {
        self.functions[function.0].close(function.name())
    }

    pub fn representor_open(&mut self, representor: Representor) -> Result<()> {
        Function(representor.0).representor()?;
        self.representors[representor.0].count += 1;
        Ok(())
    }

    pub fn add_representor_user<T>(&self, representor: Representor, user: Id<T>) -> Result<Use> {
        Ok(self.representors[representor.0].check(representor.id())?.users.add(user))
    }

    pub fn representor_close(&mut self, representor: Representor) -> Result<()> {
        self.representors[representor.0].close(representor.id())
    }

    pub fn census(&self) -> [(&'static str, usize); 2] {
        let sum = |all: &[Opened]| all.iter().map(|opened| opened.count).sum();
        [("open device", sum(&self.functions)), ("open representor", sum(&self.representors))]
    }
}
