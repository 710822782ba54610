use std::time::Duration;

use doca::{Access, Buf, Device, Dpa, Lend, Rdma, RdmaOptions};
use kernels::{ADD_UP, APP, OPEN, Till};

fn main() -> doca::Result<()> {
    let device = Device::first_with_dpa()?;
    let dpa = Dpa::new(&device, APP)?;
    let thread = dpa.thread(ADD_UP, 0)?;
    let completion = thread.completion(8)?;
    let rdma = completion.rdma(RdmaOptions::default())?;
    let words = dpa.alloc::<u64>(2)?.register(Access::LOCAL)?;
    let till = Till {
        context: dpa.handle(),
        completion: thread.lend(&completion),
        rdma: thread.lend(&rdma),
        words: thread.lend(&words),
    };
    thread.run(&till)?;

    let peer = Rdma::new(&device, RdmaOptions::default())?;
    let (ours, theirs) = (peer.endpoint()?, rdma.endpoint()?);
    let connection = ours.connect(theirs.descriptor())?;
    theirs.connect(ours.descriptor())?;
    dpa.rpc(OPEN, (till,))?;

    let limit = Duration::from_secs(10);
    for number in [5u64, 7, 30] {
        let mut answer = peer.receive(Buf::new(&device, 8)?);
        connection.send(Buf::of(&device, &number)?).wait(limit)?;
        println!("total {}", answer.wait(limit)?.buf.value::<u64>()?);
    }
    Ok(())
}
