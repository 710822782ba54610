//! The names of 0.1.0, which forward to the current ones.
#![allow(deprecated, reason = "the old items refer to each other")]

use crate::{EndpointOptions, Memory, Message, Peer, RemoteKey, Rendezvous, Result, Worker};

#[doc(hidden)]
#[deprecated = "use `EndpointOptions`"]
#[derive(Clone, Copy, Debug)]
pub struct Manner {
    pub watched: bool,
    pub signed: bool,
}

impl From<Manner> for EndpointOptions {
    fn from(Manner { watched, signed }: Manner) -> Self {
        Self { err_handling: watched, reply_ep: signed }
    }
}

#[doc(hidden)]
#[deprecated = "use `Rendezvous`"]
pub type Offer = Rendezvous;

impl Message<'_> {
    #[doc(hidden)]
    #[deprecated = "use `rendezvous_len`"]
    pub fn announced(&self) -> Option<usize> {
        self.rendezvous_len()
    }

    #[doc(hidden)]
    #[deprecated = "use `reject_unknown_sender`"]
    pub fn turn_away(&self, answer: Option<(u32, &'static [u8])>) {
        self.reject_unknown_sender(answer);
    }
}

impl Worker {
    /// # Safety
    /// See [`create_endpoint`](Self::create_endpoint).
    #[doc(hidden)]
    #[deprecated = "use `create_endpoint`"]
    pub unsafe fn connect(&mut self, address: &[u8], manner: Manner) -> Result<Peer> {
        // SAFETY: the two functions have the same contract.
        unsafe { self.create_endpoint(address, manner.into()) }
    }

    #[doc(hidden)]
    #[deprecated = "use `ucx_version`"]
    pub fn release(&self) -> (u8, u8) {
        self.ucx_version()
    }

    #[doc(hidden)]
    #[deprecated = "use `take_rejected`"]
    pub fn take_stranger(&mut self, peer: Peer) -> bool {
        self.take_rejected(peer)
    }

    #[doc(hidden)]
    #[deprecated = "use `alloc_registered`"]
    pub fn expose(&mut self, len: usize) -> Result<Memory> {
        self.alloc_registered(len)
    }

    /// # Safety
    /// See [`deregister`](Self::deregister).
    #[doc(hidden)]
    #[deprecated = "use `deregister`"]
    pub unsafe fn withdraw(&mut self, memory: &Memory) {
        // SAFETY: the two functions have the same contract.
        unsafe { self.deregister(memory) }
    }

    /// # Safety
    /// See [`destroy_key`](Self::destroy_key).
    #[doc(hidden)]
    #[deprecated = "use `destroy_key`"]
    pub unsafe fn forget_key(&mut self, key: RemoteKey) {
        // SAFETY: the two functions have the same contract.
        unsafe { self.destroy_key(key) }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{config, eventually};
    use crate::{Config, EndpointOptions, Manner, Offer, Worker};

    #[test]
    fn each_old_option_becomes_its_new_one() {
        for (watched, signed) in [(true, false), (false, true)] {
            let options = EndpointOptions::from(Manner { watched, signed });
            assert_eq!((options.err_handling, options.reply_ep), (watched, signed));
        }
    }

    #[test]
    #[ignore = "needs UCX"]
    fn a_program_with_the_old_names_still_works() {
        let mut worker = Worker::new(&Config { rendezvous: true, ..config() }).unwrap();
        let address = worker.address(false).unwrap();
        crate::check_address(&address, Some(worker.release())).unwrap();
        // SAFETY: the address is a live worker's.
        let peer =
            unsafe { worker.connect(&address, Manner { watched: false, signed: true }) }.unwrap();

        worker.send(peer, 0, 0, vec![7; 4 << 20]).unwrap();
        let mut kept = None;
        let offer: Offer = eventually(|| {
            worker.progress(&mut |message| {
                assert_eq!(message.announced(), Some(4 << 20));
                message.turn_away(None);
                kept = message.keep();
            });
            kept.take()
        });
        worker.decline(offer);
        assert!(worker.take_stranger(peer));

        let memory = worker.expose(8).unwrap();
        // SAFETY: the key is this worker's own, and no operation is ever started with it.
        let key = unsafe {
            let key = worker.unpack_key(peer, memory.packed_key()).unwrap();
            worker.forget_key(key);
            worker.withdraw(&memory);
            key
        };
        assert!(worker.get(key, memory.address(), 8).unwrap_err().0.contains("has been freed"));
        assert!(worker.mapped.is_empty());
    }
}
