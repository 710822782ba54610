//! RPCs with which a test drives RDMA one step at a time.

use dpa_device::prelude::*;

#[derive(Clone, Copy, Debug, DeviceCopy)]
#[repr(C)]
pub struct Port {
    pub context: ContextHandle,
    pub rdma: RdmaHandle,
    pub completion: CompletionHandle,
    pub connection: ConnectionId,
    pub reserved: u32,
}

impl Port {
    pub(crate) fn open(self) -> dpa_device::Connection {
        self.context.select();
        self.rdma.connection(self.connection)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, DeviceCopy)]
#[repr(C)]
pub struct Seen {
    pub kind: u32,
    pub connection: u32,
    pub immediate: u32,
    pub work_index: u32,
}

/// Takes completions into `out`, and returns how many.
#[rpc]
pub fn take(port: Port, out: DevSlice<Seen>) -> u64 {
    port.context.select();
    let elements = (0..out.len()).map_while(|index| Some((index, port.completion.poll()?)));
    let taken = elements.map(|(index, element)| {
        let kind = element.kind();
        let has_immediate = matches!(
            kind,
            CompletionKind::RECEIVED_IMMEDIATE | CompletionKind::RECEIVED_WRITE_IMMEDIATE
        );
        let immediate = if has_immediate { element.immediate() } else { 0 };
        out.set(
            index,
            Seen {
                kind: kind.raw(),
                connection: element.connection().raw(),
                immediate,
                work_index: element.work_index(),
            },
        );
        if has_immediate || kind == CompletionKind::RECEIVED {
            port.rdma.acknowledge_receives(1);
        }
    });
    taken.fold(0, |count, ()| count + 1)
}

#[rpc]
pub fn post_receive(port: Port, to: Region<u64>) {
    port.context.select();
    port.rdma.receive(to);
}

/// Here and below, an immediate of 0 means none.
#[rpc]
pub fn post_send(port: Port, from: Region<u64, Host>, immediate: u32) {
    port.open().post(if immediate == 0 {
        Work::send(from)
    } else {
        Work::send_immediate(from, immediate)
    });
}

#[rpc]
pub fn post_write(port: Port, to: Region<u64, Remote>, from: Region<u64, Host>, immediate: u32) {
    port.open().post(if immediate == 0 {
        Work::write(to, from)
    } else {
        Work::write_immediate(to, from, immediate)
    });
}

#[rpc]
pub fn post_read(port: Port, to: Region<u64, Host>, from: Region<u64, Remote>) {
    port.open().post(Work::read(to, from));
}

/// Adds 1 to `count` to the word with one flush, and then signals.
#[rpc]
pub fn post_adds(port: Port, to: Region<u64, Remote>, count: u64, event: RemoteEventHandle) {
    let connection = port.open();
    connection.post_all((1..=count).map(|value| Work::fetch_add(to, value).unreported()));
    connection.signal_set(event, 10);
    connection.signal_add(event, 5);
}

/// Sends to `receiver` one message at a time, each when `count` says that the last has been taken.
#[kernel]
pub fn flood(
    port: Port,
    receiver: RdmaHandle,
    message: Region<u64>,
    count: EventHandle,
    messages: u64,
) {
    for sent in 0..messages {
        receiver.receive(message);
        port.open().post(Work::send(message).unreported());
        count.wait_gt(sent);
    }
}
