//! Data that may cross between host and device.
#![allow(unsafe_code, reason = "the trait is a promise about layout")]

/// How C spells a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CType {
    pub(crate) name: &'static str,
    /// The number of elements, or `None` when it is no array.
    pub(crate) count: Option<usize>,
}

impl CType {
    /// The type that C calls `name`.
    pub const fn named(name: &'static str) -> Self {
        Self { name, count: None }
    }

    /// An array of integers with the size and alignment of `T`, for a type that C has no name for.
    #[doc(hidden)]
    pub const fn opaque<T>() -> Self {
        let (name, width) = match align_of::<T>() {
            1 => ("uint8_t", 1),
            2 => ("uint16_t", 2),
            4 => ("uint32_t", 4),
            _ => ("uint64_t", 8),
        };
        Self { name, count: Some(size_of::<T>() / width) }
    }
}

/// Plain data, which means the same on the host and on the DPA. Derive it.
///
/// # Safety
/// The type must have the layout of its [`C_TYPE`](Self::C_TYPE), no padding and no reference, and
/// every bit pattern must be one of its values.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot cross between host and device",
    note = "use fixed-width numbers, handles, arrays, and structs that derive `DeviceCopy`"
)]
pub unsafe trait DeviceCopy: Copy + Send + Sync + 'static {
    /// The type's name in the header that C kernels get.
    const C_TYPE: CType;

    /// The value whose bytes are all zero.
    fn zeroed() -> Self {
        // SAFETY: every bit pattern is a value.
        unsafe { core::mem::zeroed() }
    }
}

/// Stops the build if `T` has padding. The derive cannot check a generic struct until it is used, so
/// each function that exposes the bytes of a `T` calls this.
#[doc(hidden)]
#[inline(always)]
pub const fn assert_device_copy<T: DeviceCopy>() {
    const { _ = T::C_TYPE };
}

macro_rules! scalars {
    ($($rust:ty = $c:literal),*) => {$(
        // SAFETY: a number has no padding and no invalid value.
        unsafe impl DeviceCopy for $rust {
            const C_TYPE: CType = CType::named($c);
        }
    )*};
}

scalars!(u8 = "uint8_t", u16 = "uint16_t", u32 = "uint32_t", u64 = "uint64_t");
scalars!(i8 = "int8_t", i16 = "int16_t", i32 = "int32_t", i64 = "int64_t");
scalars!(f32 = "float", f64 = "double", () = "void");

// SAFETY: an array adds no padding to its elements.
unsafe impl<T: DeviceCopy, const N: usize> DeviceCopy for [T; N] {
    // An array of arrays is one flat array in C.
    const C_TYPE: CType = match T::C_TYPE {
        CType { name, count: Some(inner) } => CType { name, count: Some(inner * N) },
        CType { name, count: None } => CType { name, count: Some(N) },
    };
}

// SAFETY: it has no bytes.
unsafe impl<T: Send + Sync + 'static> DeviceCopy for core::marker::PhantomData<T> {
    const C_TYPE: CType = CType::named("void");
}
