use doca::{Buf, BufPool, Connection, HostMemory, Rdma, WorkRequest};

fn part_after_its_send(connection: &Connection, mut whole: Buf) {
    let mut part = whole.split_off(4).unwrap();
    let _sending = connection.send(part);
    whole[0] = 1;
    part[0] = 1;
}

fn slice_across_a_receive(rdma: &Rdma, pool: &BufPool) {
    let buf = pool.take().unwrap();
    let bytes: &[u8] = &buf;
    let _receiving = rdma.receive(buf);
    println!("{bytes:?}");
}

fn entry_of_a_batch(connection: &Connection, head: Buf, mut body: Buf) {
    std::mem::forget(connection.post_all([WorkRequest::send([head, body])]));
    body.fill(0);
}

fn slice_across_a_split(mut whole: Buf) {
    let bytes: &mut [u8] = &mut whole;
    let _part = whole.split_off(4);
    bytes[5] = 1;
}

fn vec_across_its_registration(rdma: &Rdma, mut memory: HostMemory<Vec<u8>>) {
    let bytes = memory.get_mut().unwrap();
    let _receiving = rdma.receive(memory.register_buf(rdma.device()).unwrap());
    bytes[0] = 1;
}

fn main() {}
