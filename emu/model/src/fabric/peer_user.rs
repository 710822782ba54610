//! Finds the user at the other end of a TCP connection within this machine. TCP has no `SO_PEERCRED`.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr, TcpStream};

/// An address as `/proc/net/tcp` and `tcp6` write it. An IPv6 socket may have an IPv4 peer.
fn spellings(address: SocketAddr) -> Vec<String> {
    let spell = |octets: &[u8]| {
        let words =
            octets.as_chunks().0.iter().map(|word| format!("{:08X}", u32::from_ne_bytes(*word)));
        format!("{}:{:04X}", String::from_iter(words), address.port())
    };
    match address.ip().to_canonical() {
        IpAddr::V4(ip) => vec![spell(&ip.octets()), spell(&ip.to_ipv6_mapped().octets())],
        IpAddr::V6(ip) => vec![spell(&ip.octets())],
    }
}

/// The user who owns the established socket at `local` that is connected to `remote`.
fn owner(local: SocketAddr, remote: SocketAddr) -> Option<u32> {
    const ESTABLISHED: &str = "01";
    let (local, remote) = (spellings(local), spellings(remote));
    let is_among = |all: &[String], wanted: &str| all.iter().any(|spelling| spelling == wanted);
    let owner_in = |table| {
        // Line by line, since a busy server has tens of thousands of sockets.
        BufReader::new(File::open(table).ok()?).lines().map_while(Result::ok).find_map(|line| {
            match Vec::from_iter(line.split_whitespace())[..] {
                [_, from, to, ESTABLISHED, _, _, _, user, ..]
                    if is_among(&local, from) && is_among(&remote, to) =>
                {
                    user.parse().ok()
                }
                _ => None,
            }
        })
    };
    ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().find_map(owner_in)
}

/// Whether the system says that the other end of `stream` belongs to this process's user.
pub(super) fn is_own(stream: &TcpStream) -> bool {
    let ends = stream.peer_addr().ok().zip(stream.local_addr().ok());
    ends.and_then(|(theirs, ours)| owner(theirs, ours)) == Some(rustix::process::geteuid().as_raw())
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn only_an_established_socket_has_an_owner() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let client = TcpStream::connect(address).unwrap();
        let (server, client_address) = listener.accept().unwrap();
        assert!(is_own(&client) && is_own(&server));
        assert_eq!(owner(client_address, client_address), None);
        // The system lists a closed socket as root's.
        drop(client);
        assert!(!is_own(&server));
    }
}
