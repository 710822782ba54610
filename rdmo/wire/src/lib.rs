//! The messages of RDMO. `docs/rdmo.md` lists their layouts.
//!
//! [`Request`], [`Command`] and [`Notification`] have the layouts of NVIDIA's RDMO application. A
//! peer whose [`Address`] carries a [`Mark`] also supports [`Batch`] and [`Notice`].
#![forbid(unsafe_code)]

mod address;
mod batch;
mod command;
mod reason;
mod request;

pub use address::{Address, Mark};
pub use batch::{Batch, Notice, WINDOW, cost};
pub use command::{Command, Notification};
pub use reason::Reason;
pub use request::{Operation, Piece, Pieces, Request, flush_reply, parse_flush_reply};

/// The name under which a UROM service lists the worker.
pub const PLUGIN_NAME: &str = "worker_rdmo";
/// The plugin's version, which a target must match.
pub const PLUGIN_VERSION: u64 = 1;

/// The ID of the active message that carries one request, or the reply to a flush.
pub const PLAIN: u32 = 0;
/// The ID of the active message that carries a batch or a notice.
pub const EXTENDED: u32 = 1;

/// The maximum length of a record, and of the data of one scatter.
pub const MAX_DATA: usize = 16 << 20;
/// The maximum length of a message's payload, which includes the headers of a scatter's entries.
pub const MAX_PAYLOAD: usize = MAX_DATA + (1 << 20);

/// The interval of UCX's keepalive checks, for every party.
pub const KEEPALIVE: std::time::Duration = std::time::Duration::from_millis(400);

/// The version of batches, notices and marks.
const VERSION: u8 = 1;

/// Runs every parser on `bytes`, and asserts that what parses survives a round trip. For fuzzers.
#[doc(hidden)]
pub fn exercise(bytes: &[u8]) {
    let Some((&header_len, bytes)) = bytes.split_first() else { return };
    let (header, payload) = bytes.split_at(bytes.len().min(header_len.into()));
    let mut requests = vec![Request::parse(header, payload)];
    let mut rest = bytes;
    requests.extend(std::iter::from_fn(|| Batch::next_request(&mut rest)));
    for request in requests.into_iter().flatten() {
        let mut written = Vec::new();
        Batch::add(&mut written, &request);
        assert_eq!(Batch::next_request(&mut &written[..]), Some(Ok(request)));
    }
    if let Ok(batch) = Batch::parse(header) {
        assert_eq!(Batch::parse(&batch.header()), Ok(batch));
    }
    if let Some(notice) = Notice::parse(header) {
        assert_eq!(Notice::parse(&notice.to_bytes()), Some(notice));
    }
    if let Some(id) = parse_flush_reply(header) {
        assert_eq!(flush_reply(id), header);
    }
    if let Some(command) = Command::parse(bytes) {
        assert_eq!(Command::parse(&command.to_bytes()), Some(command));
    }
    if let Some(notification) = Notification::parse(bytes) {
        assert_eq!(Notification::parse(&notification.to_bytes()), Some(notification));
    }
    assert_eq!(Address::parse(bytes).to_bytes(), bytes);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn good_messages() -> Vec<Vec<u8>> {
        let mut entries = Vec::new();
        let count = Piece { address: 8, key: 9, data: b"piece" }.write(&mut entries);
        let mut batch = Vec::new();
        for operation in [
            Operation::Flush { id: 7 },
            Operation::Append { tail: 8, tail_key: 1, data_key: 2, record: b"record" },
            Operation::Scatter(Pieces::parse(count, &entries).unwrap()),
        ] {
            Batch::add(&mut batch, &Request { target: 3, fenced: true, operation });
        }
        vec![
            batch,
            Batch { first: 5, resumes: true }.header().into(),
            Notice { taken: 1, done: 2, refusal: Some(Reason::QueueFull) }.to_bytes().into(),
            Command::Register { address: 8, len: 64, packed_key: b"key" }.to_bytes(),
            Command::Init { target: 1, address: b"address" }.to_bytes(),
            Notification { kind: 0, value: 0, address: b"address" }.to_bytes(),
            Address { ucx: b"address", mark: Some(Mark { release: (1, 13), target: 2 }) }
                .to_bytes(),
        ]
    }

    proptest! {
        #![proptest_config(Config { cases: 20_000, rng_seed: RngSeed::Fixed(1), ..Config::default() })]
        #[test]
        fn damaged_messages_are_refused_or_read_back_as_they_parse(
            mut bytes in prop::sample::select(good_messages()),
            damage in prop::collection::vec(any::<(usize, u8)>(), 0..3),
            cut in 0..4usize,
            header in prop::sample::select(vec![0, 12, 16, 24, 40, 255u8]),
        ) {
            let len = bytes.len();
            for (at, byte) in damage {
                bytes[at % len] = byte;
            }
            exercise(&[&[header], &bytes[..len - cut / 2]].concat());
        }
    }
}
