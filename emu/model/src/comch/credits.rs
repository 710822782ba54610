//! Flow control of a connection's messages: a sender is held back while the peer's receive queue is full.

use std::collections::VecDeque;

/// The sending half. `T` is a message.
pub struct Sender<T> {
    credits: u32,
    held: VecDeque<T>,
}

impl<T> Default for Sender<T> {
    fn default() -> Self {
        Self { credits: 0, held: VecDeque::new() }
    }
}

impl<T> Sender<T> {
    pub fn push(&mut self, message: T) {
        self.held.push_back(message);
    }

    pub fn add_credits(&mut self, count: u32) {
        self.credits = self.credits.saturating_add(count);
    }

    /// The next message, if the peer has room for it.
    pub fn dispatch(&mut self) -> Option<T> {
        let left = self.credits.checked_sub(1)?;
        self.held.pop_front().inspect(|_| self.credits = left)
    }

    pub fn held(&self) -> usize {
        self.held.len()
    }

    pub fn take_held(&mut self) -> VecDeque<T> {
        std::mem::take(&mut self.held)
    }
}

/// The receiving half.
#[derive(Default)]
pub struct Receiver {
    unreturned: u32,
}

impl Receiver {
    /// Counts a message that has left a queue of `queue_size`. Returns credits, a quarter of a queue at a time.
    pub fn consume(&mut self, queue_size: u32) -> Option<u32> {
        self.unreturned += 1;
        (self.unreturned >= queue_size / 4).then(|| std::mem::take(&mut self.unreturned))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn the_queue_never_overflows_and_every_message_comes_in_order(
            size in 1..20u32,
            steps in prop::collection::vec(0..4u8, 0..200),
        ) {
            let (mut sender, mut receiver) = (Sender::default(), Receiver::default());
            sender.add_credits(size);
            let (mut queue, mut credits, mut sent, mut received) = (VecDeque::new(), VecDeque::new(), 0, 0);
            let drain = [1, 2, 3].into_iter().cycle().take(3 * steps.len());
            for step in steps.iter().copied().chain(drain) {
                match step {
                    0 => {
                        sender.push(sent);
                        sent += 1;
                    }
                    1 => queue.extend(sender.dispatch()),
                    2 if let Some(message) = queue.pop_front() => {
                        prop_assert_eq!(message, received);
                        received += 1;
                        credits.extend(receiver.consume(size));
                    }
                    _ => sender.add_credits(credits.pop_front().unwrap_or(0)),
                }
                prop_assert!(queue.len() <= size as usize);
            }
            prop_assert_eq!(received, sent);
        }
    }
}
