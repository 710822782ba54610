//! Why a work request failed.

use core::fmt;

/// The cause of an error completion, as `ibv_wc_status` is in verbs.
///
/// DOCA does not list the values. The constants are those of mlx5 NICs, which a BlueField is.
#[derive(Clone, Copy, PartialEq, Eq)]
#[doc(alias = "ibv_wc_status")]
pub struct Syndrome(u32);

macro_rules! syndromes {
    ($($(#[$doc:meta])* $name:ident = $value:literal,)*) => {
        impl Syndrome {
            $($(#[$doc])* pub const $name: Self = Self($value);)*
        }

        impl fmt::Debug for Syndrome {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match *self {
                    $(Self::$name => f.write_str(stringify!($name)),)*
                    Self(other) => write!(f, "Syndrome({other:#x})"),
                }
            }
        }
    };
}

syndromes! {
    /// The message was longer than the receive's buffer.
    LOCAL_LENGTH = 0x01,
    /// The local buffer is not registered for this access.
    LOCAL_PROTECTION = 0x04,
    /// The work was not carried out, because its connection had failed or been closed.
    FLUSHED = 0x05,
    /// The peer found the request invalid, such as a send that is longer than its receive.
    REMOTE_INVALID_REQUEST = 0x12,
    /// The peer's memory is not registered for this access.
    REMOTE_ACCESS = 0x13,
    /// The peer could not carry the request out.
    REMOTE_OPERATION = 0x14,
    /// The peer does not answer.
    RETRY_EXCEEDED = 0x15,
    /// The peer posted no receive in time.
    RNR_RETRY_EXCEEDED = 0x16,
}

impl Syndrome {
    /// Wraps DOCA's number.
    pub const fn from_raw(raw: u32) -> Self {
        Self(raw)
    }

    /// DOCA's number.
    pub const fn raw(self) -> u32 {
        self.0
    }
}
