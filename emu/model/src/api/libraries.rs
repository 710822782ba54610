//! The calls of each library.

use dpa_abi::bindings::doca_urom_service_plugin_info as PluginInfo;

use super::with;
use crate::base::checksum;
use crate::base::prelude::*;
use crate::device::State;
use crate::dpa::{Completion, Dpa};
use crate::fabric::{self, Greeting};
use crate::host::Connection;
use crate::memory::{Descriptor, DescriptorKind, Function, RemoteEvent};
use crate::rdma::{Address, AddressKind, Frame, Peer, Rdma, RdmaLibrary, RdmaSettings};
use crate::urom::{UromCommand, UromDomain, UromLibrary, UromSearch, UromService, UromWorker};

/// Points a connection at the peer that made `descriptor`. Unless it is dynamic, the peer must do the same.
///
/// After a failure it can be tried again.
pub fn connect(rdma: Id<Rdma>, id: Id<Connection>, descriptor: &[u8]) -> Result<()> {
    with(|state| state.libraries.get_mut::<RdmaLibrary>().check_unconnected(rdma, id))?;
    let descriptor = Descriptor::parse(descriptor, DescriptorKind::Connection, ConnectionAborted)?;
    let (link, key) = (fabric::dial_descriptor(&descriptor)?, descriptor.key);
    with(|state| {
        let (library, core) = state.library::<RdmaLibrary>();
        library.check_unconnected(rdma, id)?;
        library.connect(core, id, Peer { link, id: key.id() }, key.secret)
    })
}

impl State {
    /// What carries a connection: `process`, or UCX's name for its transport.
    pub fn connection_route(&self, id: Id<Connection>) -> Result<&str> {
        self.libraries.get::<RdmaLibrary>().route(&self.core, id)
    }

    forward!(&RdmaLibrary {
        fn rdma(id: Id<Rdma>) -> &Rdma;
        fn rdma_receive_queue(id: Id<Rdma>) -> u32;
        fn address(id: Id<Address>) -> &Address;
        fn connection_address(id: Id<Connection>) -> Id<Address>;
    });
    forward!(&mut RdmaLibrary {
        fn rdma_create(function: Function) -> Id<Rdma>;
        fn rdma_configure(id: Id<Rdma>, change: impl FnOnce(&mut RdmaSettings)) -> ();
        fn rdma_set_receive_queue(id: Id<Rdma>, size: u32) -> ();
        fn rdma_set_retry_count(id: Id<Rdma>, count: u8) -> ();
        fn rdma_set_mtu(id: Id<Rdma>, bytes: u32) -> ();
        fn rdma_set_service_level(id: Id<Rdma>, level: u32) -> ();
        fn rdma_attach(id: Id<Rdma>, completion: Id<Completion>) -> ();
        fn rdma_handle(id: Id<Rdma>) -> u64;
        fn rdma_destroy(id: Id<Rdma>) -> ();
        fn rdma_export(rdma: Id<Rdma>) -> Id<Connection>;
        fn connection(id: Id<Connection>) -> &mut Connection;
        fn disconnect(id: Id<Connection>) -> ();
        fn rdma_listen(id: Id<Rdma>, port: u16) -> ();
        fn rdma_stop_listening(id: Id<Rdma>, port: u16) -> ();
        fn rdma_call(rdma: Id<Rdma>, address: Id<Address>, user_data: u64) -> ();
        fn connection_answer(id: Id<Connection>, accepted: bool) -> ();
        fn address_create(kind: AddressKind, text: &str, port: u16) -> Id<Address>;
        fn address_destroy(id: Id<Address>) -> ();
        fn remote_event_import(descriptor: &[u8], function: Function) -> Id<RemoteEvent>;
        fn remote_event_handle(id: Id<RemoteEvent>, dpa: Id<Dpa>) -> u64;
        fn remote_event_destroy(id: Id<RemoteEvent>) -> ();
    });
    forward!(&UromLibrary {
        fn urom_service(id: Id<UromService>) -> &UromService;
        fn urom_plugins(id: Id<UromService>) -> &[PluginInfo];
        fn urom_worker(id: Id<UromWorker>) -> &UromWorker;
        fn urom_domain(id: Id<UromDomain>) -> &UromDomain;
    });
    forward!(&mut UromLibrary {
        fn urom_service_create() -> Id<UromService>;
        fn idle_urom_service(id: Id<UromService>) -> &mut UromService;
        fn urom_service_set_device(id: Id<UromService>, function: Function) -> ();
        fn urom_service_set_max_workers(id: Id<UromService>, count: u32) -> ();
        fn urom_service_destroy(id: Id<UromService>) -> ();
        fn urom_worker_create() -> Id<UromWorker>;
        fn idle_urom_worker(id: Id<UromWorker>) -> &mut UromWorker;
        fn urom_worker_set_service(id: Id<UromWorker>, service: Id<UromService>) -> ();
        fn urom_worker_set_max_tasks(id: Id<UromWorker>, count: u32) -> ();
        fn urom_worker_destroy(id: Id<UromWorker>) -> ();
        fn urom_command_create(id: Id<UromWorker>, plugin: u64) -> Id<UromCommand>;
        fn urom_command(id: Id<UromCommand>) -> &mut UromCommand;
        fn urom_command_create_blank(id: Id<UromWorker>) -> Id<UromCommand>;
        fn urom_search_create(id: Id<UromService>) -> Id<UromSearch>;
        fn urom_search(id: Id<UromSearch>) -> &mut UromSearch;
        fn urom_domain_create() -> Id<UromDomain>;
        fn idle_urom_domain(id: Id<UromDomain>) -> &mut UromDomain;
        fn urom_domain_destroy(id: Id<UromDomain>) -> ();
    });
}

#[doc(hidden)]
#[deprecated = "no call takes or gives one"]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Rdma(Id<Rdma>),
    UromService(Id<UromService>),
    UromWorker(Id<UromWorker>),
}

#[allow(deprecated, reason = "programs written for 0.1.0 may name it")]
impl std::fmt::Display for Owner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Rdma(id) => id.fmt(f),
            Self::UromService(id) => id.fmt(f),
            Self::UromWorker(id) => id.fmt(f),
        }
    }
}

/// Gives `bytes` to each parser of what a peer sends, and checks that what it takes can be written again.
#[doc(hidden)]
pub fn fuzz_parsers(bytes: &[u8]) {
    let mut checksummed = bytes.to_vec();
    checksum::append(&mut checksummed);
    for bytes in [bytes, &checksummed] {
        if let Ok(descriptor) = Descriptor::parse(bytes, DescriptorKind::Memory, InvalidValue) {
            assert_eq!(descriptor.to_bytes(DescriptorKind::Memory)[..68], bytes[..68]);
        }
        if let Ok(greeting) = Greeting::read(&mut &*bytes) {
            assert_eq!(Greeting::read(&mut &*greeting.to_bytes()), Ok(greeting));
        }
    }
    let encode_again = |bytes: &[u8]| {
        let mut again = Vec::new();
        Frame::decode(bytes).map(|frame| frame.encode(&mut again)).map(|()| again)
    };
    if let Ok(again) = encode_again(bytes) {
        assert_eq!(encode_again(&again), Ok(again));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn no_bytes_upset_a_parser(
            kind in 0..12u8,
            rest in prop::collection::vec(prop_oneof![4 => Just(0), 2 => 0..8u8, 1 => any::<u8>()], 0..120),
        ) {
            super::fuzz_parsers(&[&[1; 12], &[kind][..], &rest].concat());
        }
    }
}
