//! What a UROM worker and its plugins both do with the lists that they pass.
#![allow(unsafe_code, reason = "the lists are C's")]

use crate::bindings::ucs_list_link_t as Link;

/// The longest command or notification, with its envelope.
pub const MAX_MESSAGE: usize = 4096;

/// Adds `link` to the end of the ring that `head` closes.
///
/// # Safety
/// `head` must be a sound list, and `link` must stay valid while it is on it.
pub unsafe fn push(head: *mut Link, link: *mut Link) {
    // SAFETY: the caller's promise.
    unsafe {
        *link = Link { prev: (*head).prev, next: head };
        (*(*head).prev).next = link;
        (*head).prev = link;
    }
}

/// Takes the first link off a list.
///
/// # Safety
/// `head` must be a sound list.
pub unsafe fn pop(head: *mut Link) -> Option<*mut Link> {
    // SAFETY: the caller's promise.
    unsafe {
        let first = Some((*head).next).filter(|&first| first != head)?;
        (*head).next = (*first).next;
        (*(*first).next).prev = head;
        Some(first)
    }
}
