//! Tells a data race from the accesses to a flag, which are unordered by design.

use dpa_rv64::Idiom;

use super::shadow::{Kind, Record};

/// One of two accesses that conflict.
pub struct Party {
    pub record: Record,
    pub idiom: Idiom,
    pub is_rpc: bool,
}

/// Whether `earlier` and `later` are how threads signal to each other. `is_known_flag` says that their
/// word has been used so before.
pub fn is_signalling(earlier: &Party, later: &Party, is_known_flag: bool) -> bool {
    let (load, store, is_test_of_flag) = match (earlier.record.writes(), later.record.writes()) {
        (true, true) => {
            let is_release = |store: &Party| store.idiom.is_atomic || store.idiom.is_fenced;
            let is_update = |store: &Party| store.record.kind == Kind::Update;
            return is_release(earlier)
                && is_release(later)
                && !(is_update(earlier) && is_update(later));
        }
        // A test that came too early has done no harm.
        (false, _) => (earlier, later, true),
        (true, false) => (later, earlier, is_known_flag || earlier.idiom.is_fenced),
    };
    let Idiom { is_atomic, is_fenced, decides_branch, is_spin, .. } = load.idiom;
    // An RPC is how the host reads a thread's counter.
    let is_for_host = load.is_rpc && (store.record.kind == Kind::Update || store.idiom.is_fenced);
    store.idiom.is_atomic
        || is_atomic
        || is_fenced
        || is_spin
        || decides_branch && is_test_of_flag
        || is_for_host
}
