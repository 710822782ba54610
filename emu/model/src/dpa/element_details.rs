//! The fields of a completion element that few kernels read.
//!
//! Keeping them costs a reading of the clock for each element, so they are kept only once an image
//! that reads them has been loaded.

use dpa_linker::{DeviceCall, Image};

/// The calls that read [`Details`].
const CALLS: [DeviceCall; 5] = [
    DeviceCall::ElementQpn,
    DeviceCall::ElementSrqn,
    DeviceCall::ElementOpcode,
    DeviceCall::ElementWqeCounter,
    DeviceCall::ElementTimestamp,
];

/// A field that does not apply to the work is 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Details {
    pub qpn: u32,
    pub srqn: u32,
    pub opcode: u8,
    pub wqe_counter: u16,
    pub timestamp: u64,
}

impl Details {
    /// Whether an image has one of the calls. The linker drops those that are not used.
    pub fn are_read_by(image: &Image) -> bool {
        let instructions = CALLS.map(|call| call.instruction().to_le_bytes());
        image.section(".text").array_windows().step_by(2).any(|word| instructions.contains(word))
    }

    pub fn field(self, call: DeviceCall) -> u64 {
        match call {
            DeviceCall::ElementQpn => self.qpn.into(),
            DeviceCall::ElementSrqn => self.srqn.into(),
            DeviceCall::ElementOpcode => self.opcode.into(),
            DeviceCall::ElementWqeCounter => self.wqe_counter.into(),
            _ => self.timestamp,
        }
    }
}
