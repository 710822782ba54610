//! Executes RV64IMAC code with Zba, Zbb and Zbs.
//!
//! [`Code`] is decoded once and shared. Each [`Hart`] runs it against a [`Memory`] that many host
//! threads may use at once, with true atomics and bounds that are exact to the byte. Whatever lies
//! outside the instruction set reaches the embedder through [`Env`].
//!
//! ```
//! use dpa_rv64::{Code, Counter, Env, Exit, Flow, Hart, Memory, Registers, host_call};
//!
//! struct Doubler;
//!
//! impl Env for Doubler {
//!     fn call(&mut self, _number: u16, _site: u64, registers: &mut Registers) -> Flow {
//!         registers.arguments()[0] *= 2;
//!         Flow::Continue
//!     }
//!
//!     fn counter(&mut self, _: Counter) -> u64 {
//!         0
//!     }
//! }
//!
//! // li a0, 21; a host call; ret
//! let code = Code::new(0x1000, &[0x0150_0513, host_call(0), 0x8067].map(u32::to_le_bytes).concat());
//! let mut hart = Hart::default();
//! hart.enter(&code, 0x1000, 0..0).unwrap();
//! assert_eq!(hart.run(&code, &Memory::new()?, &mut Doubler, 100), Exit::Returned);
//! assert_eq!(hart.registers.arguments()[0], 42);
//! # Ok::<(), std::io::Error>(())
//! ```

mod code;
mod compressed;
mod decode;
mod hart;
mod idiom;
mod interpret;
#[cfg(feature = "jit")]
mod jit;
mod known_result;
mod memory;
mod op;
mod profile;
mod shared;
mod spin;
mod stack;
mod unwritten;

pub use code::{Code, Engine};
pub use decode::host_call;
pub use hart::{
    Access, CachedLine, Counter, Effect, Env, Exit, Flow, Hart, Observation, Registers, Trap,
};
pub use idiom::{Idiom, Ordering};
pub use known_result::KnownResult;
pub use memory::{GRANULE, Memory, Protection};
pub use profile::{
    CallingContext, Class, Dependence, EnvCounters, EnvEvents, InstructionCounts, Profile,
    RecordedAccess,
};
pub use shared::Shared;
pub use spin::{SpinDetector, Verdict};
pub use stack::{Certainty, Reach, StackUse};
pub use unwritten::{Taint, Unwritten, Use};
