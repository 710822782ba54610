//! Work requests of the host, whose local memory is a list.

use super::task::Verb;
use crate::{DeviceCopy, Error, Mmap, MmapRange, Remote, Result, SgList};

/// A send, write or read for [`Connection::post`](crate::Connection::post) or
/// [`post_all`](crate::Connection::post_all).
///
/// Its local memory is a [`Buf`](crate::Buf), a [range](Mmap::range) of an mmap, or an [`SgList`] of
/// them. If the request is invalid, posting it fails and gives its buffers back.
///
/// ```
/// # use doca::{Access, Buf, Device, Mmap, Rdma, RdmaOptions, SgList, WorkRequest};
/// # let (device, limit) = (Device::first()?, std::time::Duration::from_secs(10));
/// let new = || Rdma::new(&device, RdmaOptions::default().list_len(2));
/// let (sender, receiver) = (new()?, new()?);
/// let (connection, _other_end) = sender.connect_local(&receiver)?;
/// let mut arrival = receiver.receive(Buf::new(&device, 64)?);
///
/// // A header, and a part of memory that a peer may have written, as one message.
/// let shared = Mmap::<u8, _>::host(&device, 4096, Access::REMOTE_WRITE)?;
/// shared.write(100, b"body")?;
/// let list = SgList::from(Buf::copy_of(&device, b"head:")?).with(shared.range(100..104)?);
/// let bufs = connection.post(WorkRequest::send(list)).wait(limit)?;
///
/// assert_eq!(*bufs[0], *b"head:");
/// assert_eq!(*arrival.wait(limit)?.buf, *b"head:body");
/// # Ok::<(), doca::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "nothing happens until it is posted"]
#[doc(alias = "ibv_send_wr")]
pub struct WorkRequest {
    pub(super) verb: Result<Verb>,
    pub(super) list: SgList,
}

impl WorkRequest {
    /// A send of `from`, which consumes one of the peer's receives.
    pub fn send(from: impl Into<SgList>) -> Self {
        Self { verb: Ok(Verb::Send(None)), list: from.into() }
    }

    /// An RDMA write of `from` into the peer's memory, from element `start` on.
    pub fn write<T: DeviceCopy>(
        from: impl Into<SgList>,
        to: &Mmap<T, Remote>,
        start: usize,
    ) -> Self {
        let list = from.into();
        Self { verb: MmapRange::new(to, start, list.len()).map(|to| Verb::Write(to, None)), list }
    }

    /// An RDMA read that fills `to` from the peer's memory, from element `start` on.
    pub fn read<T: DeviceCopy>(
        to: impl Into<SgList>,
        from: &Mmap<T, Remote>,
        start: usize,
    ) -> Self {
        let list = to.into();
        let from = list.check_writable().and_then(|()| MmapRange::new(from, start, list.len()));
        Self { verb: from.map(Verb::Read), list }
    }

    /// Adds immediate data to a send or a write. A write then consumes one of the peer's receives.
    pub fn immediate(self, immediate: u32) -> Self {
        let verb = self.verb.and_then(|verb| match verb {
            Verb::Send(_) => Ok(Verb::Send(Some(immediate))),
            Verb::Write(to, _) => Ok(Verb::Write(to, Some(immediate))),
            verb => Err(Error::Invalid(format!("{} has no immediate data", verb.name()))),
        });
        Self { verb, ..self }
    }
}
