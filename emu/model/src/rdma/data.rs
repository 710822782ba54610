//! The memory on the side that posted, and copies to and from it.

use dpa_rv64::Shared;

use crate::mmap::Segment;
use crate::table::Table;
use crate::{Function, Id, Mmap, Permissions, Result};

#[derive(Clone, Debug)]
pub(crate) enum Local {
    Segment(Segment),
    List(Vec<Segment>),
    /// The data as it was when the work was flushed.
    Captured(Vec<u8>),
}

impl Local {
    pub const NONE: Self = Self::Segment(Segment { mmap: Id::NULL, address: 0, len: 0 });

    pub fn segments(&self) -> &[Segment] {
        match self {
            Self::Segment(segment) => std::slice::from_ref(segment),
            Self::List(list) => list,
            Self::Captured(_) => &[],
        }
    }

    pub fn ranges(&self) -> Vec<std::ops::Range<u64>> {
        self.segments().iter().map(|it| it.address..it.address.saturating_add(it.len)).collect()
    }

    #[inline(always)]
    pub fn len(&self) -> u64 {
        match self {
            Self::Segment(segment) => segment.len,
            Self::List(list) => list.iter().map(|segment| segment.len).fold(0, u64::saturating_add),
            Self::Captured(bytes) => bytes.len() as u64,
        }
    }
}

/// Where the bytes of a copy come from.
#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    Local(&'a Local, Function),
    Bytes(&'a [u8]),
    Shared(Shared<'a>),
}

impl Source<'_> {
    #[inline(always)]
    pub fn len(&self) -> u64 {
        match self {
            Self::Local(local, _) => local.len(),
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Shared(bytes) => bytes.len() as u64,
        }
    }
}

impl Table<Mmap> {
    /// Gives `visit` each piece of `len` bytes at `offset`, and its place among them.
    ///
    /// All of `local` is checked first, so that a failure changes no byte.
    #[inline(always)]
    pub(super) fn visit(
        &self,
        (local, function): (&Local, Function),
        needed: Permissions,
        (offset, len): (u64, u64),
        mut visit: impl FnMut(u64, Shared<'_>) -> Result<()>,
    ) -> Result<()> {
        let list = match local {
            &Local::Segment(segment) => {
                let part =
                    self.bytes(segment, function, needed)?.part(offset as usize, len as usize);
                return part.map_or(Ok(()), |part| visit(0, part));
            }
            Local::List(list) => list,
            Local::Captured(_) => return Ok(()),
        };
        let all = list.iter().map(|&segment| self.bytes(segment, function, needed));
        let mut start = 0;
        for bytes in all.collect::<Result<Vec<_>>>()? {
            let end = start + bytes.len() as u64;
            let (from, to) = (offset.clamp(start, end), (offset + len).clamp(start, end));
            if let Some(part) = bytes
                .part((from - start) as usize, (to - from) as usize)
                .filter(|it| !it.is_empty())
            {
                visit(from - offset, part)?;
            }
            start = end;
        }
        Ok(())
    }

    /// Fills `to` with the bytes of `source` from `offset` on.
    #[inline(always)]
    pub(super) fn fill(&self, to: Shared<'_>, source: Source<'_>, offset: u64) -> Result<()> {
        let (at, len) = (offset as usize, to.len());
        match source {
            Source::Local(Local::Captured(bytes), _) => to.write(&bytes[at..][..len]),
            Source::Bytes(bytes) => to.write(&bytes[at..][..len]),
            Source::Shared(bytes) => {
                bytes.part(at, len).into_iter().for_each(|from| to.copy_from(from))
            }
            Source::Local(local, function) => {
                return self.visit(
                    (local, function),
                    Permissions::READ,
                    (offset, len as u64),
                    |at, from| {
                        to.part(at as usize, from.len())
                            .into_iter()
                            .for_each(|to| to.copy_from(from));
                        Ok(())
                    },
                );
            }
        }
        Ok(())
    }

    /// Copies all of `source` to `offset` in `to`, which has room for it.
    #[inline(always)]
    pub(super) fn store(
        &self,
        to: (&Local, Function),
        offset: u64,
        source: Source<'_>,
    ) -> Result<()> {
        self.visit(to, Permissions::WRITE, (offset, source.len()), |at, to| {
            self.fill(to, source, at)
        })?;
        if let &Local::Segment(Segment { mmap, address, .. }) = to.0 {
            self.note_written(Segment { mmap, address: address + offset, len: source.len() });
        }
        Ok(())
    }

    /// Appends `len` bytes at `offset` in `from` to `bytes`.
    #[inline(always)]
    pub(super) fn append(
        &self,
        from: (&Local, Function),
        (offset, len): (u64, u64),
        bytes: &mut Vec<u8>,
    ) -> Result<()> {
        if let Local::Captured(captured) = from.0 {
            bytes.extend_from_slice(&captured[offset as usize..][..len as usize]);
        }
        self.visit(from, Permissions::READ, (offset, len), |_, part| {
            part.append_to(bytes);
            Ok(())
        })
    }
}
