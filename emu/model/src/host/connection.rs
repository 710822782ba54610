//! What a program sees of a connection. The library that has made it keeps it, with its own state.

use crate::base::prelude::*;

/// One end of a connection.
#[derive(Default)]
pub struct Connection {
    /// Its number in its context.
    pub number: u32,
    /// The program's user data.
    pub user_data: u64,
    pub(crate) descriptor: Box<[u8]>,
    pub(crate) failure: Option<Error>,
}

objects!(Connection = "connection");

impl Connection {
    /// What the peer needs to connect to it. The bytes stay in place until its context stops.
    pub fn descriptor(&self) -> &[u8] {
        &self.descriptor
    }

    /// Why it can do no more work, if that is so.
    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref()
    }
}

/// An event of the connection manager.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias = "rdma_cm_event_type")]
pub enum ConnectionNews {
    /// A peer asks to connect.
    Requested,
    /// The connection can be used.
    Established,
    /// It could not be made.
    Failed,
    /// The peer has closed it, or is lost.
    Disconnected,
}
