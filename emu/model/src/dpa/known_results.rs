//! The device calls that only read a job's own state, whose results compiled code is given ahead.
//!
//! The interpreter makes the calls, and the device's tests run under both engines.

use dpa_linker::DeviceCall as Call;
use dpa_rv64::{KnownResult, Registers};

use super::{JobContext, JobKind};
use crate::base::inject;

pub(super) const CALLS: [Call; KnownResult::PLACES] =
    [Call::DeviceSet, Call::LocalStorage, Call::ElementKind];
const DEVICE_SET: usize = 0;
const LOCAL_STORAGE: usize = 1;
const ELEMENT_KIND: usize = 2;

impl JobContext {
    /// For a job that has just been entered.
    #[inline(always)]
    pub(super) fn set_known_results(&self, registers: &mut Registers) {
        self.update_known_results(Call::DeviceSet, registers);
        if matches!(self.start.kind, JobKind::Thread(_)) && !inject::is_planned() {
            registers
                .set_known_result(LOCAL_STORAGE, KnownResult::Always(self.start.local_storage));
        }
    }

    /// Follows a call that the job has made.
    #[inline(always)]
    pub fn update_known_results(&self, call: Call, registers: &mut Registers) {
        let (place, known) = match call {
            Call::DeviceSet => {
                (DEVICE_SET, (self.device == self.base).then_some((self.base.raw(), 0)))
            }
            Call::GetCompletion | Call::Acknowledge => (
                ELEMENT_KIND,
                self.element.as_ref().map(|(handle, element)| (*handle, element.kind as u64)),
            ),
            _ => return,
        };
        let known = known
            .map_or(KnownResult::None, |(argument, result)| KnownResult::For { argument, result });
        registers.set_known_result(place, known);
    }
}
