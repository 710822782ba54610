// A forgotten operation never ends, so memory that is only borrowed cannot be registered.
fn receive_on_the_stack(rdma: &doca::Rdma) {
    let mut bytes = [0u8; 8];
    let mut memory = doca::HostMemory::new(&mut bytes[..]);
    std::mem::forget(rdma.receive(memory.register_buf(rdma.device()).unwrap()));
}

fn main() {}
