/* What only the software device can tell or do. NVIDIA's libraries have none of these. */
#ifndef DPA_RS_DPA_EMU_H
#define DPA_RS_DPA_EMU_H

#include <stddef.h>
#include <stdint.h>

#include <doca_error.h>

DOCA_BEGIN_C

struct doca_dpa;
struct doca_rdma_connection;

typedef void (*dpa_emu_log_callback_t)(uint32_t level, const char *text);

/* Why this thread's last failed call failed. The text lasts until its next failure. */
const char *dpa_emu_last_error(void);

/* The instructions that a context's kernels have executed. */
doca_error_t dpa_emu_instructions(const struct doca_dpa *dpa, uint64_t *count);

/* The objects that the program has made and not destroyed. */
doca_error_t dpa_emu_live_objects(size_t *count);

/* The report of the stall that the device is in, cut to fit, or an empty string. */
doca_error_t dpa_emu_stall_report(char *text, uint32_t size);

/* Tells the stall detector that the calling thread only serves other threads, so that a stall is
 * reported although this thread is awake. */
doca_error_t dpa_emu_mark_service_thread(void);

/* Tells the stall detector that the calling thread is about to sleep until a progress engine has an
 * event. NULL says that it is awake again. */
struct doca_pe;
doca_error_t dpa_emu_set_waiting(struct doca_pe *pe);

/* The nanoseconds for which GDB has stopped the device. Take them off a clock for time limits. */
uint64_t dpa_emu_time_stopped(void);

/* Gives kernels' messages to a function, on the device's threads. Call it before the start. */
doca_error_t dpa_emu_set_log_callback(struct doca_dpa *dpa, dpa_emu_log_callback_t callback);

/* Replaces the plan of DPA_EMU_FAULT, and starts its counts again. */
doca_error_t dpa_emu_inject(const char *plan);

/* Lets other machines connect by the interface that has this IP address, unless DPA_EMU_NET is
 * set. It must come before anything is exported or connected. */
doca_error_t dpa_emu_open_to(const char *address);

/* Fails, with the reason, if a connection could not be made or can do no more work. */
doca_error_t dpa_emu_connection_status(const struct doca_rdma_connection *connection);

/* Fails, with the reason, if a Comch connection has ended. */
struct doca_comch_connection;
doca_error_t dpa_emu_comch_connection_status(const struct doca_comch_connection *connection);

/* Whether an mmap was imported from a descriptor of doca_mmap_export_pci. */
struct doca_mmap;
doca_error_t dpa_emu_mmap_get_from_pci(const struct doca_mmap *mmap, uint8_t *is_from_pci);

/* What carries a connection: "process", or UCX's name for its transport. */
doca_error_t dpa_emu_connection_route(
	const struct doca_rdma_connection *connection, char *name, uint32_t size);

/* Has an idle UROM service use the one that listens at "host:port", as DPA_EMU_UROM does. */
struct doca_urom_service;
doca_error_t dpa_emu_urom_service_set_address(struct doca_urom_service *service, const char *address);

DOCA_END_C

#endif
