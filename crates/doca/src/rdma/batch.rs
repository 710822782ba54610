//! Work requests that are posted with one doorbell, and end with one result.

use super::completion::Completion;
use super::engine::{Destination, RdmaEngine};
use super::work::WorkRequest;
use crate::buf::Buffers;
use crate::error::ensure;
use crate::progress::Outcome;
use crate::{Error, Result, SgList};

pub(super) struct Batch {
    slot: usize,
    /// The memory of each work request, once that has ended.
    lists: Vec<SgList>,
    unfinished: usize,
    /// The failure of the earliest work request that has failed, and that one's place.
    failure: Option<(usize, Error)>,
}

impl Batch {
    pub fn is_last(&self, place: usize) -> bool {
        place + 1 == self.lists.len()
    }

    /// Fails once one of its work requests has, so that no later one is carried out.
    pub fn check(&self) -> Result<()> {
        self.failure.as_ref().map_or(Ok(()), |(_, error)| Err(error.clone()))
    }
}

fn concatenate(lists: impl IntoIterator<Item = SgList>) -> Buffers {
    Buffers::List(lists.into_iter().fold(SgList::default(), SgList::with))
}

impl RdmaEngine {
    /// Fails if `list` has more entries or bytes than the context takes.
    pub(super) fn check_list(&self, list: &SgList, is_for_receive: bool) -> Result<()> {
        let (len, longest) = (list.len(), self.context.longest_message);
        ensure(
            is_for_receive || len <= longest as usize,
            format_args!("a message has {len} bytes, and the device allows {longest}"),
        )?;
        let (entries, most) = (list.spans(is_for_receive).count(), self.options.list_len);
        ensure(
            entries <= most as usize,
            format_args!("a list has {entries} entries, and `RdmaOptions::list_len` is {most}"),
        )
    }

    /// Queues all of `requests`, or none if one is invalid. Returns the slot of the batch.
    pub(super) fn post_batch(&mut self, queue: usize, requests: Vec<WorkRequest>) -> usize {
        let count = requests.len();
        let (verbs, lists): (Vec<_>, Vec<_>) =
            requests.into_iter().map(|WorkRequest { verb, list }| (verb, list)).unzip();
        let verbs = verbs.into_iter().collect::<Result<Vec<_>>>().and_then(|verbs| {
            lists.iter().try_for_each(|list| self.check_list(list, false))?;
            self.check_room(queue, count).map(|()| verbs)
        });
        let verbs = match verbs {
            Ok(verbs) if count > 0 => verbs,
            empty_or_invalid => {
                return self.ended_slot(empty_or_invalid.map(drop), concatenate(lists));
            }
        };
        let slot = self.slots.reserve();
        let places = std::iter::repeat_with(SgList::default).take(count).collect();
        let key =
            self.batches.insert(Batch { slot, lists: places, unfinished: count, failure: None });
        for (place, (verb, list)) in verbs.into_iter().zip(lists).enumerate() {
            let destination = Destination::Batch { key, place };
            let operation = self.add_operation(queue, verb, Buffers::List(list), destination);
            self.enqueue(queue, operation);
        }
        self.submit_backlog(queue);
        slot
    }

    pub(super) fn complete_in_batch(
        &mut self,
        key: usize,
        place: usize,
        outcome: Outcome<Completion>,
    ) {
        let batch = &mut self.batches[key];
        batch.lists[place] = outcome.buffers.into_list();
        if let Err(error) = outcome.result
            && batch.failure.as_ref().is_none_or(|(earlier, _)| place < *earlier)
        {
            batch.failure = Some((place, *error));
        }
        batch.unfinished -= 1;
        if batch.unfinished == 0 {
            let Batch { slot, lists, failure, .. } = self.batches.remove(key);
            let result = failure.map_or(Ok(Completion::Sent { value: 0 }), |(_, error)| Err(error));
            self.slots.complete(slot, Outcome::new(result, concatenate(lists)));
        }
    }
}
