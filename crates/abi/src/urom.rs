//! Operations on the intrusive lists (`ucs_list_link_t`) that a UROM worker and its plugins
//! exchange.
#![allow(unsafe_code, reason = "the lists are C's")]

use crate::bindings::ucs_list_link_t as Link;

/// The longest command or notification, with its envelope.
pub const MAX_MESSAGE: usize = 4096;

/// Appends `link` to the circular list whose sentinel is `head`.
///
/// # Safety
/// `head` must be the sentinel of a valid list, and `link` must stay valid while it is on the list.
pub unsafe fn push(head: *mut Link, link: *mut Link) {
    // SAFETY: the caller guarantees that every link of the list is valid.
    unsafe {
        *link = Link { prev: (*head).prev, next: head };
        (*(*head).prev).next = link;
        (*head).prev = link;
    }
}

/// Takes the first link off a list.
///
/// # Safety
/// `head` must be the sentinel of a valid list.
pub unsafe fn pop(head: *mut Link) -> Option<*mut Link> {
    // SAFETY: the caller guarantees that every link of the list is valid.
    unsafe {
        let first = Some((*head).next).filter(|&first| first != head)?;
        (*head).next = (*first).next;
        (*(*first).next).prev = head;
        Some(first)
    }
}
