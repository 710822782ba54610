//! Who may touch which bytes of registered memory, and when. These run under Miri too.

use doca::{Access, Buf, BufPool, Device, HostMemory};

fn device() -> Device {
    Device::first().unwrap()
}

#[test]
fn the_parts_of_a_buffer_can_be_written_at_once_and_rejoin_in_order() {
    // The bytes of an array lie inside the value that is moved around here.
    let mut memory = HostMemory::new([0u8; 10]);
    let whole = memory.register_buf(&device()).unwrap();
    let (mut moved, mut parts) = (Box::new(memory), Vec::from_iter(whole.into_chunks(4)));
    assert_eq!(Vec::from_iter(parts.iter().map(|part| part.len())), [4, 4, 2]);
    std::thread::scope(|scope| {
        for (part, number) in parts.iter_mut().zip(1..) {
            scope.spawn(move || part.fill(number));
        }
        assert!(moved.get_mut().is_none());
    });

    let [mut first, second, third] = parts.try_into().unwrap();
    let third = first.join(third).unwrap_err().buf.unwrap();
    first.join(Buf::new(&device(), 4).unwrap()).unwrap_err();
    first.join(second).and_then(|()| first.join(third)).unwrap();
    assert_eq!(*first, [1, 1, 1, 1, 2, 2, 2, 2, 3, 3]);
    drop(first);
    assert_eq!(moved.into_inner().unwrap(), [1, 1, 1, 1, 2, 2, 2, 2, 3, 3]);
}

#[test]
fn a_split_and_a_join_keep_the_length() {
    for (len, at) in [(0, 0), (3, 5), (5, 5), (7, 5), (8, 8)] {
        let mut buf = Buf::new(&device(), 8).unwrap();
        buf.set_len(len).unwrap();
        let rest = buf.split_off(at).unwrap();
        assert_eq!((buf.capacity(), buf.len() + rest.len()), (at, len));
        buf.join(rest).unwrap();
        assert_eq!((buf.capacity(), buf.len()), (8, len));
        assert!(buf.split_off(9).is_err());
    }
}

#[test]
fn a_buffer_outlives_the_holder_of_its_memory() {
    let mut buf = HostMemory::new(vec![1u16, 2]).register_buf(&device()).unwrap();
    buf[..2].copy_from_slice(&9u16.to_ne_bytes());
    assert_eq!(buf.value::<[u16; 2]>().unwrap(), [9, 2]);
    let mut empty = HostMemory::new(Vec::<u64>::new());
    assert!(empty.register_buf(&device()).unwrap().is_empty());
}

#[test]
fn memory_whose_user_is_forgotten_is_never_given_back() {
    let device = device();
    type Forget = fn(&mut HostMemory<Vec<u8>>, &Device);
    let forget: [Forget; 4] = [
        |memory, device| std::mem::forget(memory.register_buf(device).unwrap().split_off(1)),
        |memory, device| std::mem::forget(memory.register(device, Access::all()).unwrap()),
        |memory, device| {
            std::mem::forget(memory.register_read_only(device, Access::LOCAL).unwrap().range(1..))
        },
        |memory, device| {
            std::mem::forget(
                BufPool::from_buf(memory.register_buf(device).unwrap(), 1).unwrap().take(),
            )
        },
    ];
    for forget in forget {
        let mut memory = HostMemory::new(vec![0; 2]);
        forget(&mut memory, &device);
        assert!(memory.register_buf(&device).is_err() && memory.into_inner().is_err());
    }
}

#[test]
fn a_pool_lends_each_byte_to_one_buffer_at_a_time() {
    let mut memory = HostMemory::new(vec![0u8; 9]);
    let pool = BufPool::from_buf(memory.register_buf(&device()).unwrap(), 4).unwrap();
    let [mut first, mut second] = [(); 2].map(|()| pool.take().unwrap());
    assert!(pool.take().is_none());
    first.fill(1);
    second.fill(2);
    let second = first.join(second).unwrap_err().buf.unwrap();

    let mut tail = first.split_off(2).unwrap();
    drop(first);
    assert_eq!(pool.available(), 0);
    tail.fill(3);
    drop(tail);
    assert_eq!(*pool.take().unwrap(), [1, 1, 3, 3]);
    pool.close().unwrap();
    assert_eq!(*second, [2; 4]);
    drop(second);
    assert_eq!(memory.into_inner().unwrap(), [1, 1, 3, 3, 2, 2, 2, 2, 0]);
    assert!(
        BufPool::new(&device(), 0, 4).is_err() && BufPool::new(&device(), usize::MAX, 4).is_err()
    );
}

/// The functions of the C library that the software device calls and Miri lacks.
#[cfg(miri)]
#[allow(unsafe_code, reason = "it stands in for C")]
mod for_miri {
    use std::ffi::c_void;

    #[unsafe(no_mangle)]
    extern "C" fn getauxval(_: u64) -> u64 {
        0
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn memmove(to: *mut c_void, from: *const c_void, len: usize) -> *mut c_void {
        // SAFETY: the caller vouches for both ranges.
        unsafe { std::ptr::copy(from.cast::<u8>(), to.cast(), len) };
        to
    }

    #[unsafe(no_mangle)]
    extern "C" fn sigfillset(_: *mut c_void) -> i32 {
        0
    }

    #[unsafe(no_mangle)]
    extern "C" fn pthread_sigmask(_: i32, _: *const c_void, _: *mut c_void) -> i32 {
        0
    }
}
