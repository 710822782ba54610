//! Validates worker addresses. UCX would abort on a malformed one, or read past its end.
//!
//! The layout is UCX's default one, version 1: a header, then devices, each with its transports.

use crate::{Error, Result, Version};

/// The flag in a length byte that marks the last device, or a device's last transport.
const LAST: u8 = 0x80;
/// UCX's `UCP_MAX_RESOURCES`. It indexes arrays of this size by a device's position, unchecked.
const MAX_DEVICES: usize = 128;
/// A transport reads as many bytes as it expects, whatever length the address states. The longest
/// such read is a path (`PATH_MAX`).
const PADDING: usize = 4096;

/// One transport of an address.
#[derive(Clone, Copy)]
struct Transport<'a> {
    /// The checksum of the transport's name.
    name: &'a [u8],
    device_address: &'a [u8],
    interface_address: &'a [u8],
}

fn take<'a>(rest: &mut &'a [u8], len: u8) -> Option<&'a [u8]> {
    rest.split_off(..usize::from(len))
}

fn byte(rest: &mut &[u8]) -> Option<u8> {
    rest.split_off_first().copied()
}

/// Parses one address from the front of `rest`, and advances `rest` past it.
fn parse<'a>(rest: &mut &'a [u8]) -> Option<Vec<Transport<'a>>> {
    // The low 4 bits are the version. The high 4 are flags for a name, a UUID and a client ID.
    let header = byte(rest).filter(|header| header & 0x4f == 0)?;
    take(rest, 8)?;
    if header & 0x10 != 0 {
        let name_len = byte(rest)?;
        take(rest, name_len)?;
    }
    let mut transports = Vec::new();
    for _ in 0..MAX_DEVICES {
        let (domain, device_len) = (byte(rest)?, byte(rest)?);
        // Two flags each add one optional byte: the number of paths, and the system device.
        take(rest, (device_len & 0x60).count_ones() as u8)?;
        let device_address = take(rest, device_len & 0x1f)?;
        let mut has_more = domain & 0x80 == 0;
        while has_more {
            let name = take(rest, 2)?;
            // Skip the transport's performance attributes and capability flags.
            take(rest, 16)?;
            // 0x40 would announce an endpoint's address, which a worker's never has.
            let len = byte(rest).filter(|len| len & 0x40 == 0)?;
            let interface_address = take(rest, len & 0x3f)?;
            transports.push(Transport { name, device_address, interface_address });
            has_more = len & LAST == 0;
        }
        if device_len & LAST != 0 {
            return Some(transports);
        }
    }
    None
}

fn is_address(mut bytes: &[u8]) -> bool {
    parse(&mut bytes).is_some() && bytes.is_empty()
}

/// Returns the zero-padded copy of a peer's address that is passed to UCX.
///
/// UCX passes a transport a null pointer for an empty device or interface address. So the peer's
/// may be empty only if the same transport's is empty in our `own` address too. UCX ignores the
/// transports that we do not have.
pub(crate) fn prepare(address: &[u8], own: &[u8]) -> Result<Vec<u8>> {
    let [theirs, ours] = [address, own].map(|mut bytes| parse(&mut bytes).unwrap_or_default());
    let is_incomplete = |theirs: &Transport| {
        ours.iter().filter(|ours| ours.name == theirs.name).any(|ours| {
            theirs.device_address.is_empty() && !ours.device_address.is_empty()
                || theirs.interface_address.is_empty() && !ours.interface_address.is_empty()
        })
    };
    if theirs.iter().any(is_incomplete) {
        return Err(Error(
            "the UCX address names a transport without its device or interface address".into(),
        ));
    }
    Ok([address, &[0; PADDING]].concat())
}

/// Checks that `bytes` are one well-formed worker address, from the UCX release that we have.
///
/// `release` is the peer's major and minor version, if known. Only the address's framing is
/// checked, not its values: see the [trust boundary](crate#trust-boundary).
pub fn check_address(bytes: &[u8], release: Option<(u8, u8)>) -> Result<()> {
    let ours = crate::version()?;
    match release.map(|(major, minor)| Version(major, minor)) {
        Some(theirs) if theirs != ours => {
            Err(Error(format!("the peer has UCX {theirs}, which does not work with our {ours}")))
        }
        _ if !is_address(bytes) => Err(Error(format!(
            "these {} bytes are not a UCX address in the default layout",
            bytes.len()
        ))),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{config, run_in_child};
    use crate::{EndpointOptions, Worker};

    const OPTIONS: EndpointOptions = EndpointOptions { err_handling: false, reply_ep: false };

    /// A well-framed address with one transport.
    fn address_of(transport: Transport) -> Vec<u8> {
        let Transport { name, device_address: device, interface_address: interface } = transport;
        // Overhead, bandwidth, latency and every capability, so that UCX goes on to test reachability.
        let attributes = [0, 1e9_f32.to_bits(), 0, u32::MAX].map(u32::to_ne_bytes).concat();
        let [device_len, interface_len] = [device, interface].map(|part| LAST | part.len() as u8);
        [
            &[0x20][..],
            &[7; 8],
            &[0, device_len],
            device,
            name,
            &attributes,
            &[interface_len],
            interface,
        ]
        .concat()
    }

    #[test]
    #[ignore = "needs UCX"]
    fn an_address_is_valid_and_no_prefix_of_one_is() {
        let worker = Worker::new(&config()).unwrap();
        for address in [worker.address(false).unwrap(), worker.address(true).unwrap()] {
            assert!(is_address(&address), "{address:02x?}");
            assert!((0..address.len()).all(|len| !is_address(&address[..len])));
        }
        assert!(
            !is_address(&[0; 300]) && !is_address(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        );
    }

    #[test]
    #[ignore = "needs UCX"]
    fn the_environment_cannot_change_the_layout() {
        for variable in [("UCX_ADDRESS_VERSION", "v2"), ("UCX_UNIFIED_MODE", "y")] {
            run_in_child(
                "address::tests::an_address_is_valid_and_no_prefix_of_one_is",
                &[variable],
            );
        }
    }

    #[test]
    fn more_devices_than_ucx_has_room_for_are_refused() {
        let with_devices =
            |count: usize| [&[0; 9][..], &[0x80, 0].repeat(count - 1), &[0x80, LAST]].concat();
        assert!(is_address(&with_devices(128)));
        assert!(!is_address(&with_devices(129)));
    }

    #[test]
    #[ignore = "needs UCX"]
    fn a_transport_without_its_address_is_refused() {
        let mut worker = Worker::new(&config()).unwrap();
        let own = worker.address(true).unwrap();
        let tcp = parse(&mut &own[..]).unwrap()[0];
        for broken in
            [Transport { device_address: &[], ..tcp }, Transport { interface_address: &[], ..tcp }]
        {
            let address = address_of(broken);
            check_address(&address, None).unwrap();
            // SAFETY: the address never reaches UCX.
            let error = unsafe { worker.create_endpoint(&address, OPTIONS) }.unwrap_err();
            assert!(error.0.contains("without its device or interface address"), "{error}");
        }
    }

    #[test]
    #[ignore = "needs UCX"]
    fn ucx_reads_nothing_behind_a_short_interface_address() {
        let mut worker = Worker::new(&config()).unwrap();
        let own = worker.address(false).unwrap();
        // The `self` transport has no device address. It reads 8 bytes, and only compares them.
        let transports = parse(&mut &own[..]).unwrap();
        let loopback =
            *transports.iter().find(|transport| transport.device_address.is_empty()).unwrap();
        let address = address_of(Transport { interface_address: &[1], ..loopback });
        check_address(&address, None).unwrap();

        const HALF: usize = 64 << 10;
        // SAFETY: the mapping is this test's. The address ends where its unreadable half begins.
        let outcome = unsafe {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            let pages = libc::mmap(std::ptr::null_mut(), 2 * HALF, libc::PROT_NONE, flags, -1, 0);
            assert_eq!(libc::mprotect(pages, HALF, libc::PROT_READ | libc::PROT_WRITE), 0);
            let start = pages.cast::<u8>().add(HALF - address.len());
            let guarded = std::slice::from_raw_parts_mut(start, address.len());
            guarded.copy_from_slice(&address);
            worker.create_endpoint(guarded, OPTIONS)
        };
        assert!(outcome.unwrap_err().0.contains("cannot reach the peer"));
    }
}
