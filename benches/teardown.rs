//! Shows whether teardown is linear: ten times the objects should take about ten times as long.
//!
//! Each measurement sets up `count` objects, and returns the milliseconds that their teardown
//! takes.
#![allow(unsafe_code, reason = "connections are closed through the C ABI")]

use std::ptr::null_mut;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use doca::RdmaOptions;
use doca_sys::*;
use dpa_test_kernels::mistakes::PEEK_WHEN_WOKEN;

use crate::c_api::{connect, create, ok, open_device, start_rdma};
use crate::run::{figure, part};
use crate::scale::dpa;
use crate::table::{Table, Target};

fn milliseconds(teardown: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    teardown()?;
    Ok(start.elapsed().as_secs_f64() * 1e3)
}

/// Disconnects each connection of one RDMA context, and stops the context.
///
/// The other ends belong to a second context of this process, which is left running.
pub fn connections(count: u64) -> Result<f64> {
    let count = u16::try_from(count).context("an RDMA context has at most 65535 connections")?;
    let device = open_device()?;
    // SAFETY: each object is made before it is used, and none is destroyed.
    unsafe {
        let engine = create!(doca_pe_create());
        let requester = start_rdma(device, engine, count)?;
        let responder = start_rdma(device, engine, count)?;
        let connections =
            (0..count).map(|_| connect(requester, responder)).collect::<Result<Vec<_>>>()?;
        milliseconds(|| {
            for connection in connections {
                ok!(doca_rdma_connection_disconnect(connection));
            }
            ok!(doca_ctx_stop(doca_rdma_as_ctx(requester)));
            Ok(())
        })
    }
}

/// Stops and destroys RDMA contexts whose data path is on the DPA.
///
/// The contexts are connected in pairs, and each has a completion queue that is destroyed with it.
pub fn contexts(count: u64) -> Result<f64> {
    let dpa = dpa()?;
    let mut contexts = Vec::new();
    for _ in 0..count {
        let completion = dpa.completion(4)?;
        contexts.push((completion.rdma(RdmaOptions::default())?, completion));
    }
    for [(requester, _), (responder, _)] in contexts.as_chunks().0 {
        requester.connect(responder)?;
    }
    milliseconds(|| {
        for (rdma, completion) in contexts {
            rdma.close()?;
            completion.close()?;
        }
        Ok(())
    })
}

/// Stops and destroys idle DPA threads, each with a completion queue attached.
pub fn threads(count: u64) -> Result<f64> {
    let dpa = dpa()?;
    let mut threads = Vec::new();
    for _ in 0..count {
        let thread = dpa.thread(PEEK_WHEN_WOKEN, ())?;
        let completion = thread.completion(64)?;
        thread.run(&0)?;
        threads.push((thread, completion));
    }
    milliseconds(|| {
        for (thread, completion) in threads {
            thread.stop()?;
            completion.close()?;
            thread.close()?;
        }
        Ok(())
    })
}

pub fn rows(table: &mut Table) -> Result<()> {
    for (work, name, count) in [
        ("Teardown of 20,000 connections, against 2,000", "teardown-connections", 20_000),
        ("Teardown of 40,000 RDMA contexts, against 4,000", "teardown-contexts", 40_000),
        ("Teardown of 16,000 DPA threads, against 1,600", "teardown-threads", 16_000),
    ] {
        let measure = |count| move || figure(part(name, &[count]));
        table.compare(work, "ms", Target::AtMost(15.0), measure(count), measure(count / 10))?;
    }
    Ok(())
}
