//! The calls of each library.

use dpa_abi::bindings::doca_urom_service_plugin_info as PluginInfo;

use super::with;
use crate::base::checksum;
use crate::base::prelude::*;
use crate::comch::{
    self, ComchConnection, ComchEndpoint, ComchLibrary, ComchRole, ComchSettings,
    CompletionSettings, Consumer, ConsumerCompletion, MessageQueue, Producer, QueueSettings,
};
use crate::device::State;
use crate::dma::{Dma, DmaLibrary};
use crate::dpa::{Completion, Dpa, Event};
use crate::fabric::{self, Greeting};
use crate::graph::{
    Graph, GraphCallback, GraphInstance, GraphLibrary, GraphNode, NodeKind, submit_graph,
};
use crate::host::{Connection, Context, Engine, Task};
use crate::memory::{
    Descriptor, DescriptorKind, Function, HostMemory, Mmap, PciDescriptor, RemoteEvent,
};
use crate::mmap_advise::{AdviseLibrary, MmapAdvise};
use crate::rdma::{Address, AddressKind, Frame, Peer, Rdma, RdmaLibrary, RdmaSettings};
use crate::sync_event::SyncEventLibrary;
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
    forward!(&DmaLibrary {
        fn dma(id: Id<Dma>) -> &Dma;
    });
    forward!(&mut DmaLibrary {
        fn dma_create(function: Function) -> Id<Dma>;
        fn dma_set_ordered(id: Id<Dma>, is_ordered: bool) -> ();
        fn dma_destroy(id: Id<Dma>) -> ();
    });
    forward!(&AdviseLibrary {
        fn advise(id: Id<MmapAdvise>) -> &MmapAdvise;
    });
    forward!(&mut AdviseLibrary {
        fn advise_create(function: Function) -> Id<MmapAdvise>;
        fn advise_destroy(id: Id<MmapAdvise>) -> ();
    });
    forward!(&mut SyncEventLibrary {
        fn event_context(id: Id<Event>) -> Id<Context>;
        fn event_export_pci(id: Id<Event>) -> &[u8];
        fn event_import_pci(descriptor: &[u8], function: Function) -> Id<Event>;
        fn event_destroy(id: Id<Event>) -> ();
    });
    forward!(&mut GraphLibrary {
        fn graph_create(engine: Id<Engine>) -> Id<Graph>;
        fn graph(id: Id<Graph>) -> &mut Graph;
        fn graph_configure(id: Id<Graph>, callback: GraphCallback, instances: u32) -> ();
        fn graph_add_node(id: Id<Graph>, kind: NodeKind) -> Id<GraphNode>;
        fn graph_add_dependency(id: Id<Graph>, first: Id<GraphNode>, second: Id<GraphNode>) -> ();
        fn graph_start(id: Id<Graph>) -> ();
        fn graph_stop(id: Id<Graph>) -> ();
        fn graph_destroy(id: Id<Graph>) -> ();
        fn instance_create(graph: Id<Graph>) -> Id<GraphInstance>;
        fn instance(id: Id<GraphInstance>) -> &mut GraphInstance;
        fn instance_set_task(id: Id<GraphInstance>, node: Id<GraphNode>, task: Id<Task>) -> ();
        fn instance_set_argument(id: Id<GraphInstance>, node: Id<GraphNode>, argument: u64) -> ();
        fn instance_set_sub_graph(id: Id<GraphInstance>, node: Id<GraphNode>, inner: Id<GraphInstance>) -> ();
        fn instance_destroy(id: Id<GraphInstance>) -> ();
    });
    forward!(&ComchLibrary {
        fn comch_endpoint(id: Id<ComchEndpoint>) -> &ComchEndpoint;
        fn comch_client_connection(id: Id<ComchEndpoint>) -> Id<ComchConnection>;
        fn producer(id: Id<Producer>) -> &Producer;
        fn producer_handle(id: Id<Producer>) -> u64;
        fn consumer(id: Id<Consumer>) -> &Consumer;
        fn consumer_handle(id: Id<Consumer>) -> u64;
        fn consumer_completion(id: Id<ConsumerCompletion>) -> &ConsumerCompletion;
        fn consumer_completion_handle(id: Id<ConsumerCompletion>) -> u64;
    });
    forward!(&mut ComchLibrary {
        fn comch_create(function: Function, role: ComchRole, name: &str) -> Id<ComchEndpoint>;
        fn comch_configure(id: Id<ComchEndpoint>, change: impl FnOnce(&mut ComchSettings)) -> ();
        fn comch_connection(id: Id<ComchConnection>) -> &mut ComchConnection;
        fn comch_send_create(endpoint: Id<ComchEndpoint>, id: Id<ComchConnection>, message: HostMemory) -> Id<Task>;
        fn comch_disconnect(id: Id<ComchEndpoint>, connection: Id<ComchConnection>) -> ();
        fn comch_destroy(id: Id<ComchEndpoint>) -> ();
        fn producer_create(connection: Id<ComchConnection>) -> Id<Producer>;
        fn producer_set_queue_size(id: Id<Producer>, size: u32) -> ();
        fn producer_attach(id: Id<Producer>, completion: Id<Completion>) -> ();
        fn producer_destroy(id: Id<Producer>) -> ();
        fn consumer_create(connection: Id<ComchConnection>, mmap: Id<Mmap>) -> Id<Consumer>;
        fn consumer_set_immediate_len(id: Id<Consumer>, len: u32) -> ();
        fn consumer_set_queue_size(id: Id<Consumer>, size: u32) -> ();
        fn consumer_set_completion(id: Id<Consumer>, completion: Id<ConsumerCompletion>, user_data: u32) -> ();
        fn consumer_destroy(id: Id<Consumer>) -> ();
        fn queue_create(function: Function) -> Id<MessageQueue>;
        fn queue_configure(id: Id<MessageQueue>, change: impl FnOnce(&mut QueueSettings)) -> ();
        fn queue_start(id: Id<MessageQueue>) -> ();
        fn queue_producer_create(id: Id<MessageQueue>) -> Id<Producer>;
        fn queue_consumer_create(id: Id<MessageQueue>) -> Id<Consumer>;
        fn queue_stop(id: Id<MessageQueue>) -> ();
        fn queue_destroy(id: Id<MessageQueue>) -> ();
        fn consumer_completion_create() -> Id<ConsumerCompletion>;
        fn consumer_completion_configure(id: Id<ConsumerCompletion>, change: impl FnOnce(&mut CompletionSettings)) -> ();
        fn consumer_completion_start(id: Id<ConsumerCompletion>) -> ();
        fn consumer_completion_stop(id: Id<ConsumerCompletion>) -> ();
        fn consumer_completion_destroy(id: Id<ConsumerCompletion>) -> ();
    });

    /// Starts the roots of a graph's instance. Its user nodes and its callback run in progress calls.
    pub fn instance_submit(&mut self, id: Id<GraphInstance>) -> Result<()> {
        submit_graph(self, id)
    }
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
        if let Ok(descriptor) = PciDescriptor::parse(bytes, DescriptorKind::PciMemory) {
            let again = descriptor.to_bytes(DescriptorKind::PciMemory);
            assert_eq!(PciDescriptor::parse(&again, DescriptorKind::PciMemory), Ok(descriptor));
        }
        if let Ok(greeting) = Greeting::read(&mut &*bytes) {
            assert_eq!(Greeting::read(&mut &*greeting.to_bytes()), Ok(greeting));
        }
    }
    let mut stream = bytes::BytesMut::from(bytes);
    let frames = std::iter::from_fn(|| fabric::take_frame(&mut stream));
    for bytes in frames.chain([bytes::Bytes::copy_from_slice(bytes)]) {
        if let Ok(frame) = comch::Frame::decode(&bytes) {
            let mut again = bytes::BytesMut::new();
            frame.encode(&mut again);
            assert_eq!(again, bytes);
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
            super::fuzz_parsers(&[&[kind][..], &rest].concat());
        }
    }
}
