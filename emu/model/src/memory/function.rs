//! The card's PCI functions, which DOCA calls devices.

use crate::base::prelude::*;

/// One of the card's three functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Function(usize);

objects!(Function = "device");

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
        ["0000:ee:00.0", "0000:ee:00.1"][self.0 % 2]
    }
}

/// How often each function is open, and what has been made on it.
#[derive(Default)]
pub struct Functions {
    opened: [usize; Function::ALL.len()],
    users: [Users; Function::ALL.len()],
}

impl Functions {
    pub fn open(&mut self, function: Function) {
        self.opened[function.0] += 1;
    }

    pub fn check_open(&self, function: Function) -> Result<()> {
        require!(InvalidValue, self.opened[function.0] > 0, "{} is not open", function.name())
    }

    /// Keeps an open function from being closed for the last time.
    pub fn add_user<T>(&self, function: Function, user: Id<T>) -> Result<Use> {
        self.check_open(function).map(|()| self.users[function.0].add(user))
    }

    /// Undoes one [`open`](Self::open).
    pub fn close(&mut self, function: Function) -> Result<()> {
        self.check_open(function)?;
        if self.opened[function.0] == 1 {
            self.users[function.0].check_unused(function.name())?;
        }
        self.opened[function.0] -= 1;
        Ok(())
    }

    pub fn census(&self) -> (&'static str, usize) {
        ("open device", self.opened.iter().sum())
    }
}
