//! A message router on the DPA, whose clients come and go. `docs/servers.md` is its guide.

mod client;
mod demo;
mod echo;
mod server;

use std::time::Duration;

use anyhow::{Result, bail};
use doca::{Device, Meeting};

/// The limit of each wait for something that should come at once.
const LIMIT: Duration = Duration::from_secs(30);

const USAGE: &str = "usage:
  router [CLIENTS]                   serve that many client processes, and kill every tenth
  router serve HOST:PORT             the server
  router echo HOST:PORT              a client on tokio, which returns each message to its sender
  router client HOST:PORT TO COUNT   a client that checks COUNT messages to the echo client TO";

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [] => demo::run(50),
        [clients] if let Ok(clients) = clients.parse() => demo::run(clients),
        ["serve", address] => {
            let mut server =
                server::Server::start(&Device::first_with_dpa()?, Meeting::host(address)?)?;
            loop {
                server.step()?;
            }
        }
        ["echo", server] => echo::run(server),
        ["client", server, to, count] => client::run(server, to.parse()?, count.parse()?),
        _ => bail!(USAGE),
    }
}
