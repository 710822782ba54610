//! A client on tokio, which returns each message to its sender until the router has gone.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::Result;
use doca::{BufPool, Connection, Device, ErrorKind, Meeting, Offer, Rdma, RdmaOptions};
use kernels::{BUFFERS, MESSAGE_SIZE};

use crate::LIMIT;

#[tokio::main(flavor = "current_thread")]
pub async fn run(server: &str) -> Result<()> {
    let rdma = Rdma::new(&Device::first()?, RdmaOptions::default())?;
    let mut router =
        rdma.meet_async(&mut Meeting::guest(server)?, &Offer::default(), LIMIT).await?;
    let address = u32::from_le_bytes(router.channel.receive_async(LIMIT).await?[..].try_into()?);
    println!("echo: my address is {address}");

    let echoing = tokio::spawn(echo(rdma, router.connection));
    tokio::select! {
        left = router.channel.wait_closed_async(Duration::MAX) => Ok(left?),
        ended = echoing => match ended? {
            Err(error) if matches!(error.kind(), ErrorKind::Closed | ErrorKind::PeerLost) => Ok(()),
            ended => Ok(ended?),
        },
    }
}

async fn echo(rdma: Rdma, router: Connection) -> doca::Result<()> {
    let pool = BufPool::new(rdma.device(), BUFFERS, MESSAGE_SIZE)?;
    let mut receives = VecDeque::new();
    loop {
        // Each buffer that is not being sent is posted, so the router never waits for this client.
        receives.extend(std::iter::from_fn(|| pool.take()).map(|buf| rdma.receive(buf)));
        let next = receives.pop_front().expect("the last buffer has come back");
        let message = next.without_timeout().await?;
        // The router has put the sender's address in the header, which is where the reply goes.
        router.send(message.buf).await?;
    }
}
