//! The heap, the stack, registered memory and windows.

use doca::comch::FromDpa;
use doca::{Error, Host, Lend, Mmap, Result};
use dpa_probe_kernels::memory::*;
use memmap2::{MmapMut, MmapOptions};

use super::{Experiment, Needs, ask};
use crate::raw::{self, SUCCESS};
use crate::rig::{LIMIT, Rig, answer, fault_after, host_memory, yes_or_no};

pub const ALL: &[Experiment] = &[
    ask("fresh-heap", "Is newly allocated heap memory zeroed?", "no", fresh_heap),
    ask("large-copy", "Does 1 MiB survive a copy to the heap and back?", "yes", large_copy),
    ask("misaligned-load", "What does a misaligned load give?", "a fault", misaligned_load),
    ask(
        "borrowed-sp",
        "What does setting sp below the stack give, if nothing uses it?",
        "no fault",
        borrowed_sp,
    ),
    ask("stack-overflow", "What does a store below the stack give?", "a fault", stack_overflow),
    ask("lr-sc", "Do load-reserved and store-conditional run?", "yes", lr_sc),
    ask(
        "sc-after-same-value",
        "Does a store-conditional succeed after another thread has stored the same value?",
        "yes",
        sc_after_same_value,
    ),
    ask(
        "return-without-write-back",
        "Does the host see the stores of an RPC that has not written them back?",
        "yes",
        return_without_write_back,
    ),
    ask(
        "register-unmapped",
        "What does starting an mmap of unmapped memory give?",
        "DOCA_ERROR_DRIVER",
        register_unmapped,
    ),
    ask(
        "register-read-only",
        "What does starting a writable mmap of read-only memory give?",
        "DOCA_ERROR_DRIVER",
        register_read_only,
    ),
    ask(
        "unmap-registered",
        "Can a kernel read memory that was unmapped while its mmap is started?",
        "the process crashes",
        unmap_registered,
    )
    .but_on_a_card("yes"),
    ask(
        "unstarted-inventory",
        "What does taking a buffer from an inventory that was never started give?",
        SUCCESS,
        unstarted_inventory,
    ),
    ask(
        "invalidate-over-store",
        "Does a pending store to the host survive an invalidation of the window?",
        "yes",
        invalidate_over_store,
    ),
    ask(
        "two-windows",
        "Does a pointer into one mmap work after one into another was taken?",
        "yes",
        two_windows,
    )
    .needs(Needs::WholeCard),
    ask(
        "large-window-reads",
        "Can 16 threads read 16 MiB of host memory through windows?",
        "yes",
        large_window_reads,
    )
    .needs(Needs::WholeCard),
    ask(
        "unaligned-comch-copy",
        "Does a Comch copy work between addresses that are no multiples of 64?",
        "yes",
        unaligned_comch_copy,
    )
    .needs(Needs::WholeCard),
];

const PAGE: usize = 4096;

fn fresh_heap(rig: &Rig) -> Result<String> {
    let (dpa, mut bytes) = (rig.dpa()?, [0u8; PAGE]);
    dpa.upload(&[0x5au8; PAGE])?.close()?;
    let address = call!(doca_dpa_mem_alloc(dpa.as_raw(), PAGE););
    call!(doca_dpa_d2h_memcpy(dpa.as_raw(), bytes.as_mut_ptr().cast(), address, PAGE));
    call!(doca_dpa_mem_free(dpa.as_raw(), address));
    Ok(yes_or_no(bytes == [0; PAGE]))
}

fn large_copy(rig: &Rig) -> Result<String> {
    let words =
        Vec::from_iter((0..1u64 << 17).map(|index| index.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    answer(rig.dpa()?.upload(&words).and_then(|buffer| Ok(buffer.to_vec()? == words)))
}

fn misaligned_load(rig: &Rig) -> Result<String> {
    let dpa = rig.dpa()?;
    let words = dpa.alloc::<u64>(2)?;
    fault_after(&dpa, dpa.rpc(LOAD_WORD, (words.as_raw() + 1,)))
}

fn borrowed_sp(rig: &Rig) -> Result<String> {
    rig.dpa().and_then(|dpa| fault_after(&dpa, dpa.rpc(LOWER_SP, (0,))))
}

fn stack_overflow(rig: &Rig) -> Result<String> {
    rig.dpa().and_then(|dpa| fault_after(&dpa, dpa.rpc(LOWER_SP, (1,))))
}

fn lr_sc(rig: &Rig) -> Result<String> {
    let dpa = rig.dpa()?;
    let word = dpa.alloc(1)?;
    answer(dpa.rpc(INCREMENT_RESERVED, (word.handle(),)).map(|failed| failed == 0))
}

fn sc_after_same_value(rig: &Rig) -> Result<String> {
    let dpa = rig.dpa()?;
    let result_of_sc = |stores| -> Result<u64> {
        let (words, launch) = (dpa.alloc(32)?, dpa.launch(STORE_BETWEEN_LR_AND_SC, 2));
        launch.start((launch.lend(&words), stores))?.wait(LIMIT)?;
        Ok(words.to_vec()?[24])
    };
    match result_of_sc(0).and_then(|control| Ok([control, result_of_sc(1)?])) {
        Ok([u64::MAX, _] | [_, u64::MAX]) => Ok("the two threads do not run at once".into()),
        Ok([1..=u64::MAX, _]) => Ok("it fails after a wait, even with no such store".into()),
        results => answer(results.map(|[_, result]| result == 0)),
    }
}

fn return_without_write_back(rig: &Rig) -> Result<String> {
    let dpa = rig.dpa()?;
    let word = dpa.alloc(1)?;
    for value in 1..=20 {
        dpa.rpc(STORE_WORD, (word.handle(), value))?;
        if word.to_vec()? != [value] {
            return Ok("no".into());
        }
    }
    Ok("yes".into())
}

/// Only its first page is used. Linux fills a hole from the top, so that page stays unmapped after a drop.
fn page() -> Result<MmapMut> {
    MmapOptions::new()
        .len(1 << 30)
        .no_reserve_swap()
        .map_anon()
        .map_err(|error| Error::Invalid(error.to_string()))
}

fn register_unmapped(rig: &Rig) -> Result<String> {
    let (device, page) = (rig.device()?, page()?);
    let mmap = raw::mmap(&device, page.as_ptr(), PAGE)?;
    drop(page);
    Ok(code!(doca_mmap_start(mmap)).to_string())
}

fn register_read_only(rig: &Rig) -> Result<String> {
    let page = page()?.make_read_only().map_err(|error| Error::Invalid(error.to_string()))?;
    let mmap = raw::mmap(&rig.device()?, page.as_ptr(), PAGE)?;
    Ok(code!(doca_mmap_start(mmap)).to_string())
}

#[allow(unsafe_code, reason = "the experiment breaks a rule on purpose")]
fn unmap_registered(rig: &Rig) -> Result<String> {
    let (dpa, mut page) = (rig.dpa()?, page()?);
    page[0] = 7;
    let (mmap, address) =
        (raw::mmap(dpa.device(), page.as_ptr(), PAGE)?, page.as_ptr().expose_provenance());
    call!(doca_mmap_start(mmap));
    // SAFETY: the mmap covers the page. Only a kernel reads that once it is gone, and this process is there to crash.
    let memory = unsafe { Mmap::<u64, Host>::from_raw(mmap, dpa.device(), address as u64, 1) }?;
    drop(page);
    answer(dpa.rpc(LOAD_FROM_HOST, (memory.handle(),)).map(|word| word == 7))
}

fn unstarted_inventory(rig: &Rig) -> Result<String> {
    let memory = host_memory(&rig.device()?, &[0u8; 8])?;
    let (inventory, mut buf) = (call!(doca_buf_inventory_create(1);), std::ptr::null_mut());
    let (mmap, start) = (
        memory.as_raw(),
        std::ptr::with_exposed_provenance_mut(memory.handle().address() as usize),
    );
    std::mem::forget(memory);
    Ok(code!(doca_buf_inventory_buf_get_by_args(inventory, mmap, start, 8, start, 0, &mut buf))
        .to_string())
}

fn invalidate_over_store(rig: &Rig) -> Result<String> {
    let dpa = rig.dpa()?;
    let memory = host_memory(dpa.device(), &[0u64; 8])?;
    answer(
        dpa.rpc(INVALIDATE_OVER_STORE, (memory.handle(),))
            .and_then(|_| Ok(memory.to_vec()?[0] == 7)),
    )
}

fn two_windows(rig: &Rig) -> Result<String> {
    let dpa = rig.dpa()?;
    let (first, second) =
        (host_memory(dpa.device(), &[40u64; 8])?, host_memory(dpa.device(), &[2u64; 8])?);
    answer(dpa.rpc(LOAD_FROM_TWO_WINDOWS, (first.handle(), second.handle())).map(|sum| sum == 42))
}

fn large_window_reads(rig: &Rig) -> Result<String> {
    let (dpa, words) = (rig.dpa()?, Vec::from_iter(0..1u64 << 21));
    let (memory, sums) = (host_memory(dpa.device(), &words)?, dpa.alloc(16)?);
    let launch = dpa.launch(SUM_HOST_MEMORY, 16);
    let ended = launch.start((launch.lend(&memory), launch.lend(&sums)))?.wait(2 * LIMIT);
    answer(ended.and_then(|()| Ok(sums.to_vec()?.iter().sum::<u64>() == words.iter().sum::<u64>())))
}

fn unaligned_comch_copy(rig: &Rig) -> Result<String> {
    let (dpa, bytes) = (rig.dpa()?, Vec::from_iter(0..=255u8));
    let (to, from) = (host_memory(dpa.device(), &[0u8; 256])?, host_memory(dpa.device(), &bytes)?);
    let queue = FromDpa::new(&dpa, 4)?;
    dpa.rpc(COPY_AND_TELL, (queue.handle(), to.handle().slice(5..), from.handle().slice(3..131)))?;
    let told = queue.receive().wait(LIMIT).map_err(Error::from);
    answer(told.and_then(|_| Ok(to.to_vec()?[5..133] == bytes[3..131])))
}
