//! A place where a higher layer keeps a value whose type the lower layer must not know.

use std::any::{Any, TypeId};

/// The type is kept beside the value, since asking the value for it would be a virtual call in each
/// step of a kernel.
#[derive(Default)]
pub struct AnyCell(Option<(TypeId, Box<dyn Any + Send + Sync>)>);

impl AnyCell {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn get<T: Any>(&self) -> Option<&T> {
        self.0.as_ref()?.1.downcast_ref()
    }

    /// The first use makes the value.
    ///
    /// # Panics
    /// If the cell holds another type.
    #[inline(always)]
    #[allow(unsafe_code, reason = "see the type's documentation")]
    pub fn get_or_default<T: Any + Send + Sync + Default>(&mut self) -> &mut T {
        #[cold]
        fn new<T: Any + Send + Sync + Default>() -> (TypeId, Box<dyn Any + Send + Sync>) {
            (TypeId::of::<T>(), Box::<T>::default())
        }
        let (id, value) = self.0.get_or_insert_with(new::<T>);
        assert!(*id == TypeId::of::<T>(), "a cell has one type");
        // SAFETY: `id` is the type of the value.
        unsafe { &mut *std::ptr::from_mut(&mut **value).cast() }
    }
}
