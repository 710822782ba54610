//! The Rust types in which C's arguments arrive, and its results leave.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{self, NonNull};

use dpa_abi::bindings as c;
use dpa_emu::ErrorKind::InvalidValue;
use dpa_emu::{Function, HostMemory, Id, Representor, Result};

/// A type with a form in C.
pub(crate) trait InC {
    type C;
}

/// A type that C can pass in.
pub(crate) trait Argument: InC + Sized {
    /// # Safety
    /// A pointer to the caller's own memory must be null or good for the whole call.
    unsafe fn from_c(value: Self::C, name: &str) -> Result<Self>;
}

/// A type that can be handed to C.
pub(crate) trait Answer: InC {
    fn to_c(self) -> Self::C;
}

/// A type as bindgen writes it, and the same without `const`, which the ABI does not know.
pub(crate) trait SameInC {
    type C;
}

impl<T: SameInC> SameInC for *const T {
    type C = *mut T::C;
}

impl<T: SameInC> SameInC for *mut T {
    type C = *mut T::C;
}

/// Types that are the same on both sides.
macro_rules! plain {
    ($($type:ty),* $(,)?) => {$(
        impl $crate::argument::SameInC for $type {
            type C = Self;
        }

        impl $crate::argument::InC for $type {
            type C = Self;
        }

        impl $crate::argument::Argument for $type {
            unsafe fn from_c(value: Self, _: &str) -> dpa_emu::Result<Self> {
                Ok(value)
            }
        }

        impl $crate::argument::Answer for $type {
            fn to_c(self) -> Self {
                self
            }
        }
    )*};
}
pub(crate) use plain;

plain!((), u8, i8, u16, u32, i32, u64, usize, c_void, c::doca_data, c::doca_dpa_func_t);
plain!(
    c::doca_devinfo,
    c::doca_dev,
    c::doca_devinfo_rep,
    c::doca_dev_rep,
    c::doca_dpa_app,
    c::FILE
);

impl<T> InC for *mut T {
    type C = Self;
}

impl<T> Argument for *mut T {
    unsafe fn from_c(value: Self, _: &str) -> Result<Self> {
        Ok(value)
    }
}

impl<T> Answer for *mut T {
    fn to_c(self) -> Self {
        self
    }
}

impl<T> InC for NonNull<T> {
    type C = *mut T;
}

impl<T> Argument for NonNull<T> {
    unsafe fn from_c(value: *mut T, name: &str) -> Result<Self> {
        Self::new(value).ok_or_else(|| InvalidValue.because(format_args!("`{name}` is null")))
    }
}

/// A pointer that may be null.
pub(crate) struct Maybe<T>(pub Option<T>);

impl<T: InC> InC for Maybe<T> {
    type C = T::C;
}

impl<P, T: Argument<C = *mut P>> Argument for Maybe<T> {
    unsafe fn from_c(value: *mut P, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        (!value.is_null()).then(|| unsafe { T::from_c(value, name) }).transpose().map(Self)
    }
}

/// Where the caller wants a result.
pub(crate) struct Out<T: InC>(NonNull<T::C>);

impl<T: InC> InC for Out<T> {
    type C = *mut T::C;
}

impl<T: InC> Argument for Out<T> {
    unsafe fn from_c(value: *mut T::C, name: &str) -> Result<Self> {
        // SAFETY: this only checks for null.
        unsafe { NonNull::from_c(value, name) }.map(Self)
    }
}

impl<T: Answer> Out<T> {
    pub fn set(&self, value: T) -> Result<()> {
        // SAFETY: the caller vouched for the pointer. It may lie in a packed struct.
        unsafe { self.0.write_unaligned(value.to_c()) };
        Ok(())
    }
}

/// A copy of a C string.
impl InC for String {
    type C = *mut c_char;
}

impl Argument for String {
    unsafe fn from_c(value: *mut c_char, name: &str) -> Result<Self> {
        // SAFETY: the caller vouches for the string.
        Ok(unsafe { CStr::from_ptr(NonNull::from_c(value, name)?.as_ptr()) }
            .to_string_lossy()
            .into())
    }
}

impl InC for &'static CStr {
    type C = *mut c_char;
}

impl Answer for &'static CStr {
    fn to_c(self) -> *mut c_char {
        self.as_ptr().cast_mut()
    }
}

/// The start of some of the caller's bytes, whose length is another argument.
pub(crate) struct Bytes<T = c_void>(*mut T);

impl<T> InC for Bytes<T> {
    type C = *mut T;
}

impl<T> Argument for Bytes<T> {
    unsafe fn from_c(value: *mut T, name: &str) -> Result<Self> {
        // SAFETY: this only checks for null.
        unsafe { NonNull::from_c(value, name) }.map(|start| Self(start.as_ptr()))
    }
}

// In each of these, `len` must be the length that the caller gave with the pointer.
impl<T> Bytes<T> {
    pub fn shared(&self, len: usize) -> Result<dpa_emu::Shared<'_>> {
        dpa_emu::require!(InvalidValue, len <= isize::MAX as usize, "{len} is no length")?;
        // SAFETY: the caller vouched for this many bytes.
        Ok(unsafe { dpa_emu::Shared::from_raw(self.0.cast(), len) })
    }

    /// A copy of a descriptor.
    pub fn descriptor(&self, len: usize) -> Result<Vec<u8>> {
        // No descriptor is this long, and the parser will say so.
        Ok(self.shared(len.min(1 << 16))?.to_vec())
    }

    /// Writes `text` as a C string.
    pub fn set_text(&self, len: u32, text: &str) -> Result<()> {
        let needed = text.len() + 1;
        dpa_emu::require!(
            InvalidValue,
            needed <= len as usize,
            "the buffer has {len} bytes, and {needed} are needed"
        )?;
        self.shared(needed)?.write(&[text.as_bytes(), &[0]].concat());
        Ok(())
    }
}

/// `len` of the caller's bytes, which may be null if there are none. DOCA's contract for the call says
/// how long they stay valid.
pub(crate) fn host_memory<T>(start: *mut T, len: usize, name: &str) -> Result<HostMemory> {
    dpa_emu::require!(InvalidValue, len == 0 || !start.is_null(), "`{name}` is null")?;
    let start = if len == 0 { ptr::dangling_mut() } else { start.cast() };
    // SAFETY: the caller vouches for the range.
    Ok(unsafe { HostMemory::new(start, len) })
}

/// A callback that the program must give.
pub(crate) fn required<F>(callback: Option<F>) -> Result<F> {
    callback.ok_or_else(|| InvalidValue.because("a callback is null"))
}

/// The handle in a pointer to any of DOCA's structs.
pub(crate) fn handle<T, C>(pointer: *mut C) -> Id<T> {
    Id::from_raw(pointer.addr() as u64)
}

/// A handle, as a pointer to any of DOCA's structs.
pub(crate) fn pointer<T, C>(id: Id<T>) -> *mut C {
    ptr::without_provenance_mut(id.raw() as usize)
}

/// Hands out bytes that the device keeps in place.
pub(crate) fn lend<T>(bytes: &[u8], start: &Out<*mut T>, len: &Out<usize>) -> Result<()> {
    start.set(bytes.as_ptr().cast_mut().cast())?;
    len.set(bytes.len())
}

/// The device's object behind one of DOCA's opaque structs.
pub(crate) trait Opaque {
    type Struct;
}

macro_rules! opaque {
    ($($object:ty = $c:ident),* $(,)?) => {$(
        impl $crate::argument::Opaque for $object {
            type Struct = dpa_abi::bindings::$c;
        }

        impl $crate::argument::SameInC for dpa_abi::bindings::$c {
            type C = Self;
        }
    )*};
}
pub(crate) use opaque;

impl<T: Opaque> InC for Id<T> {
    type C = *mut T::Struct;
}

impl<T: Opaque> Argument for Id<T> {
    unsafe fn from_c(value: Self::C, _: &str) -> Result<Self> {
        Ok(handle(value))
    }
}

impl<T: Opaque> Answer for Id<T> {
    fn to_c(self) -> Self::C {
        pointer(self)
    }
}

/// A function or a representor, as one of the two structs that DOCA has for each.
macro_rules! functions {
    ($($name:ident($inner:ty) = $c:ident),*) => {$(
        pub(crate) struct $name(pub $inner);

        impl InC for $name {
            type C = *mut c::$c;
        }

        impl Argument for $name {
            unsafe fn from_c(value: Self::C, _: &str) -> Result<Self> {
                <$inner>::from_id(handle(value)).map(Self)
            }
        }

        impl Answer for $name {
            fn to_c(self) -> Self::C {
                pointer(self.0.id())
            }
        }
    )*};
}
functions!(Dev(Function) = doca_dev, Info(Function) = doca_devinfo);
functions!(Rep(Representor) = doca_dev_rep, RepInfo(Representor) = doca_devinfo_rep);

/// A `union doca_data`, which the device keeps as a number.
pub(crate) struct UserData(pub u64);

impl InC for UserData {
    type C = c::doca_data;
}

impl Argument for UserData {
    unsafe fn from_c(value: c::doca_data, _: &str) -> Result<Self> {
        // SAFETY: both members fill the union.
        Ok(Self(unsafe { value.u64_ }))
    }
}

impl Answer for UserData {
    fn to_c(self) -> c::doca_data {
        c::doca_data { u64_: self.0 }
    }
}
