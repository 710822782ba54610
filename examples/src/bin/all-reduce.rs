//! Four processes sum their vectors over a ring of RDMA connections, which their DPAs drive.
//!
//! Each starts the next, and the last closes the ring. Each checks the sums against the host's.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use doca::{Access, Device, Dpa, Lend, Meeting, Offer, RdmaOptions};
use kernels::all_reduce::{ALL_REDUCE, Ring};

const MEMBERS: u16 = 4;
/// Not a multiple of the members, so that the parts differ.
const WORDS: usize = 100_003;
const LIMIT: Duration = Duration::from_secs(30);

fn vector_of(member: u16) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(member.into());
    (0..WORDS).map(|_| random.u64(..)).collect()
}

fn main() -> Result<()> {
    // Member 0 has no arguments. The others get their number, and the addresses of the previous
    // member and of member 0.
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let member: u16 = arguments.first().map_or(Ok(0), |number| number.parse())?;
    let mut listener = Meeting::host("127.0.0.1:0")?;
    let address = listener.address()?.to_string();
    let first = arguments.get(2).unwrap_or(&address);

    let dpa = Dpa::new(&Device::first_with_dpa()?, kernels::APP)?;
    let vector = dpa.upload(&vector_of(member))?.register(Access::LOCAL)?;
    let inbox = dpa.alloc(WORDS.div_ceil(MEMBERS.into()))?.register(Access::LOCAL)?;
    let completion = dpa.completion(4)?;
    let rdma = completion.rdma(RdmaOptions::default().connections(2))?;
    let meet = |meeting: &mut Meeting| rdma.meet(meeting, &Offer::default(), LIMIT);

    if member > 0 {
        meet(&mut Meeting::guest(arguments.get(1).context("an address is missing")?)?)?;
    }
    let mut child = None;
    let next = if member + 1 < MEMBERS {
        let arguments = [&(member + 1).to_string(), &address, first];
        child = Some(Command::new(std::env::current_exe()?).args(arguments).spawn()?);
        meet(&mut listener)?
    } else {
        meet(&mut Meeting::guest(first)?)?
    };
    if member == 0 {
        meet(&mut listener)?;
    }

    let launch = dpa.launch(ALL_REDUCE, 1);
    let ring = Ring {
        context: dpa.handle(),
        completion: launch.lend(&completion),
        rdma: launch.lend(&rdma),
        vector: launch.lend(&vector),
        inbox: launch.lend(&inbox),
        next: next.connection,
        member,
        members: MEMBERS,
    };
    let start = Instant::now();
    launch.start((ring,))?.wait(LIMIT)?;
    let time = start.elapsed();

    let add = |sums: Vec<u64>, words: Vec<u64>| {
        sums.iter().zip(words).map(|(a, b)| a.wrapping_add(b)).collect()
    };
    ensure!(
        Some(vector.to_vec()?) == (0..MEMBERS).map(vector_of).reduce(add),
        "member {member} has wrong sums"
    );
    if let Some(mut child) = child {
        ensure!(child.wait()?.success(), "member {} has failed", member + 1);
    }
    println!("member {member}: {WORDS} sums in {time:.1?}, as the host has them");
    Ok(())
}
