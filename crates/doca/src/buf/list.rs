//! Scatter-gather lists, and the ranges of mmaps that they can hold beside buffers.

use std::ops::{Bound, RangeBounds};

use doca_sys as sys;

use super::Buf;
use crate::error::ensure;
use crate::resource::Resource;
use crate::{DeviceCopy, Host, Lend, Mmap, Place, Result};

/// Bytes of an mmap, as a `doca_buf` is made from them.
#[derive(Clone, Copy)]
pub(crate) struct Span<'a> {
    pub mmap: &'a Resource<sys::doca_mmap>,
    pub address: u64,
    pub len: usize,
}

impl Span<'_> {
    /// Its first `len` bytes, which it loses, as a range that keeps the mmap registered.
    pub fn take_front(&mut self, len: usize) -> MmapRange {
        let front =
            MmapRange { mmap: self.mmap.clone(), address: self.address, len, is_writable: true };
        (self.address, self.len) = (self.address + len as u64, self.len - len);
        front
    }
}

/// A part of an [`Mmap`] of host memory, as the source or the destination of an operation. It keeps
/// the mmap registered.
///
/// Peers and kernels may access the mmap too, so the range is no slice and does not exclude other
/// uses: the program must keep writers away from a range that is in flight.
#[derive(Clone, Debug)]
pub struct MmapRange {
    mmap: Resource<sys::doca_mmap>,
    address: u64,
    len: usize,
    is_writable: bool,
}

impl<T: DeviceCopy> Mmap<T, Host> {
    /// Some of the elements, for a [`WorkRequest`](crate::WorkRequest) or
    /// [`Rdma::receive_into`](crate::Rdma::receive_into). So what a peer or a kernel has written can
    /// be sent on with no copy.
    pub fn range(&self, elements: impl RangeBounds<usize>) -> Result<MmapRange> {
        let start = match elements.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match elements.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len(),
        };
        ensure(start <= end, format_args!("the range {start}..{end} ends before it begins"))?;
        MmapRange::new(self, start, (end - start).saturating_mul(size_of::<T>()))
    }
}

impl MmapRange {
    /// `len` bytes from element `start` on. Inside this crate, the mmap may be a peer's.
    #[inline(always)]
    pub(crate) fn new<T: DeviceCopy, P: Place>(
        mmap: &Mmap<T, P>,
        start: usize,
        len: usize,
    ) -> Result<Self> {
        let size = mmap.len() * size_of::<T>();
        let offset = start.saturating_mul(size_of::<T>());
        if offset > size || len > size - offset {
            return Err(crate::Error::Invalid(format!(
                "{len} bytes at element {start} lie outside a region of {size} bytes"
            )));
        }
        let address = mmap.handle().address() + offset as u64;
        Ok(Self { mmap: mmap.resource.clone(), address, len, is_writable: mmap.is_writable })
    }

    /// The number of bytes.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is no byte.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub(crate) fn span(&self) -> Span<'_> {
        Span { mmap: &self.mmap, address: self.address, len: self.len }
    }
}

#[derive(Debug)]
enum Entry {
    Buf(Buf),
    Range(MmapRange),
}

/// A scatter-gather list: the local memory of one operation, in order. Make one from a [`Buf`], an
/// [`MmapRange`], or an array, `Vec` or iterator of either.
///
/// A list of more than one entry needs [`RdmaOptions::list_len`](crate::RdmaOptions::list_len).
#[derive(Debug, Default)]
#[doc(alias("sg_list", "doca_buf_chain_list"))]
pub struct SgList(Vec<Entry>);

impl SgList {
    /// Appends a buffer, a range or another list.
    #[must_use]
    pub fn with(mut self, more: impl Into<Self>) -> Self {
        self.0.append(&mut more.into().0);
        self
    }

    /// The number of bytes, which is how many a send, write or read transfers.
    pub fn len(&self) -> usize {
        self.spans(false).map(|span| span.len).sum()
    }

    /// Whether there is no byte.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The list's buffers, in order. Its ranges are dropped.
    pub fn into_bufs(self) -> Vec<Buf> {
        let buf = |entry| if let Entry::Buf(buf) = entry { Some(buf) } else { None };
        self.0.into_iter().filter_map(buf).collect()
    }

    /// The bytes of each entry that has any.
    pub(crate) fn spans(&self, is_for_receive: bool) -> impl Iterator<Item = Span<'_>> {
        let spans = self.0.iter().map(move |entry| match entry {
            Entry::Buf(buf) => buf.span_for(is_for_receive),
            Entry::Range(range) => range.span(),
        });
        spans.filter(|span| span.len > 0)
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        let is_read_only =
            |entry: &Entry| matches!(entry, Entry::Range(range) if !range.is_writable);
        ensure(!self.0.iter().any(is_read_only), "a read-only mmap cannot be a destination")
    }

    /// Sets the length of each buffer to its share of a message of `len` bytes.
    pub(crate) fn set_received(&mut self, mut len: usize) {
        for entry in &mut self.0 {
            len -= match entry {
                Entry::Buf(buf) => {
                    buf.len = len.min(buf.capacity);
                    buf.len
                }
                Entry::Range(range) => len.min(range.len),
            };
        }
    }
}

macro_rules! lists_of {
    ($($type:ident as $variant:ident),*) => {$(
        impl FromIterator<$type> for SgList {
            fn from_iter<I: IntoIterator<Item = $type>>(entries: I) -> Self {
                Self(entries.into_iter().map(Entry::$variant).collect())
            }
        }

        impl From<$type> for SgList {
            fn from(entry: $type) -> Self {
                Self::from_iter([entry])
            }
        }

        impl From<Vec<$type>> for SgList {
            fn from(entries: Vec<$type>) -> Self {
                Self::from_iter(entries)
            }
        }

        impl<const N: usize> From<[$type; N]> for SgList {
            fn from(entries: [$type; N]) -> Self {
                Self::from_iter(entries)
            }
        }
    )*};
}
lists_of!(Buf as Buf, MmapRange as Range);

/// The local memory that an operation owns until it ends.
#[derive(Default)]
pub(crate) enum Buffers {
    #[default]
    None,
    One(Buf),
    List(SgList),
}

impl Buffers {
    /// The buffer of an operation that took one.
    #[inline]
    pub fn into_one(self) -> Buf {
        let Self::One(buf) = self else { unreachable!("the operation took one buffer") };
        buf
    }

    pub fn into_list(self) -> SgList {
        match self {
            Self::None => SgList::default(),
            Self::One(buf) => buf.into(),
            Self::List(list) => list,
        }
    }
}
