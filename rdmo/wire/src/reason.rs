//! The error codes of a notice.

macro_rules! reasons {
    ($($code:literal $name:ident: $text:literal,)*) => {
        /// Why a worker refused a request, or ended an initiator's connection.
        #[doc(alias = "status")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
        #[non_exhaustive]
        pub enum Reason {
            $(#[doc = $text] #[error($text)] $name = $code,)*
        }

        impl Reason {
            pub(crate) fn from_code(code: u8) -> Self {
                match code {
                    $($code => Self::$name,)*
                    _ => Self::Unknown,
                }
            }
        }
    };
}

reasons! {
    1 Malformed: "the request is truncated, or is of no known kind",
    2 ScatterCount: "the scatter's count does not match its entries",
    3 TooLarge: "the request is too large",
    4 UnknownKey: "the target has no region with that key",
    5 OutOfRange: "the range is outside its region",
    6 BadTail: "the tail word is not aligned, or points outside the queue",
    7 QueueFull: "the queue is full",
    8 NotAdmitted: "the target has not admitted this initiator",
    9 Missed: "a message was lost on its way to the worker",
    10 TargetLost: "the target has ended, or no longer answers",
    11 Dismissed: "the target has dismissed this initiator",
    12 Stranger: "no target has admitted this initiator",
    255 Unknown: "the worker gives a reason that this release does not know",
}

impl Reason {
    /// Whether the error is fatal: no further request of this initiator can reach the target.
    pub fn is_final(self) -> bool {
        match self {
            Self::TargetLost | Self::Dismissed | Self::Stranger => true,
            Self::Malformed
            | Self::ScatterCount
            | Self::TooLarge
            | Self::UnknownKey
            | Self::OutOfRange
            | Self::BadTail
            | Self::QueueFull
            | Self::NotAdmitted
            | Self::Missed
            | Self::Unknown => false,
        }
    }
}

impl From<bytes::TryGetError> for Reason {
    fn from(_: bytes::TryGetError) -> Self {
        Self::Malformed
    }
}
