//! The likely causes of failed calls on a card, which gives only a code.

use std::ffi::CStr;

use doca_sys as sys;

use super::Code;

/// Firmware syndromes whose cause BlueField users have reported.
const SYNDROMES: [(&str, &str); 3] = [
    ("0x775dd0", "a base context cannot be on a scalable function: use the physical function"),
    ("0x269a7e", "the card has too many DPA processes"),
    ("0x8f333", "the card accepts only signed images"),
];

/// Stands in for the name of a call when a connection's peer has left.
pub(crate) const DISCONNECTED: &str = "an operation";

const START_CAUSES: &str = "in DPU mode, an x86 host needs a partition of execution units, or the card in \
    NIC mode. A base context needs a physical function";

/// The likely cause of a failure on a card, from the call and from what DOCA has logged about it.
pub(super) fn cause_on_card(call: &str, code: Code, sdk_log: &str) -> String {
    let lower_case = sdk_log.to_lowercase();
    let syndrome = SYNDROMES.into_iter().find(|(syndrome, _)| lower_case.contains(syndrome));
    let known = syndrome.map(|(_, cause)| cause).or_else(|| known_cause(call, code));
    // SAFETY: DOCA returns a static string for any code.
    let meaning = unsafe { CStr::from_ptr(sys::doca_error_get_descr(code.0)) }.to_string_lossy();
    let cause = known.unwrap_or(&meaning);
    match sdk_log.trim_end() {
        "" => cause.into(),
        lines => format!("{cause}. DOCA's log says:\n{lines}"),
    }
}

/// What is known to cause a failure on a card.
fn known_cause(call: &str, code: Code) -> Option<&'static str> {
    Some(match (call, code) {
        ("doca_dpa_create", Code::NOT_SUPPORTED) => {
            "the device has no DPA, or its firmware has it turned off"
        }
        ("doca_dpa_create" | "doca_dpa_start", _) => START_CAUSES,
        ("doca_dpa_rpc", _) => {
            "the host gives up on an RPC after about 6 seconds, while the kernel runs on"
        }
        ("doca_dpa_mem_alloc", _) => "the DPA's heap, of 1 GiB, may be full",
        ("doca_rdma_connect", _) => {
            "the descriptor may be damaged, or the GID index may be wrong for this network"
        }
        (DISCONNECTED, _) => "the peer has closed the connection, or is lost",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_start_on_a_card_is_explained_by_the_syndrome_that_was_logged() {
        let log = "[DOCA][ERR][create] failed, syndrome 0x269A7E\n";
        assert_eq!(
            cause_on_card("doca_dpa_start", Code::DRIVER, log),
            format!("the card has too many DPA processes. DOCA's log says:\n{}", log.trim_end())
        );
        let unknown = cause_on_card("doca_dpa_start", Code::DRIVER, "syndrome 0x1234");
        assert!(unknown.contains("partition") && unknown.ends_with("0x1234"), "{unknown}");
        let other_call = cause_on_card("doca_mmap_start", Code::DRIVER, "");
        assert!(!other_call.contains("partition") && !other_call.contains("log"), "{other_call}");
    }
}
