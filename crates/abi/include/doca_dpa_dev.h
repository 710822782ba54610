/* For kernels: threads, completions, logging and hash tables. */
#ifndef DPA_RS_DOCA_DPA_DEV_H
#define DPA_RS_DOCA_DPA_DEV_H

#ifndef DOCA_DPA_DEVICE
#define DOCA_DPA_DEVICE
#endif

#include <stddef.h>
#include <stdint.h>

#include <doca_compat.h>
#include <dpa_emu_handles.h>

DOCA_BEGIN_C

typedef enum {
	DOCA_DPA_DEV_COMP_SEND = 0,
	DOCA_DPA_DEV_COMP_RECV_RDMA_WRITE_IMM = 1,
	DOCA_DPA_DEV_COMP_RECV_SEND = 2,
	DOCA_DPA_DEV_COMP_RECV_SEND_IMM = 3,
	DOCA_DPA_DEV_COMP_SEND_ERR = 13,
	DOCA_DPA_DEV_COMP_RECV_ERR = 14,
} doca_dpa_dev_completion_type_t;

/* Work waits for a post with FLUSH. With OPTIMIZE_REPORTS it gives a completion only if it fails. */
enum doca_dpa_dev_submit_flag {
	DOCA_DPA_DEV_SUBMIT_FLAG_NONE = 0,
	DOCA_DPA_DEV_SUBMIT_FLAG_FLUSH = 1,
	DOCA_DPA_DEV_SUBMIT_FLAG_OPTIMIZE_REPORTS = 2,
};

#ifndef __always_inline
#define __always_inline inline __attribute__((__always_inline__))
#endif
#ifndef __forceinline
#define __forceinline static inline __attribute__((__always_inline__))
#endif

/* Chooses whose queues the kernel uses. Once a context is extended, each entry must call this first. */
void doca_dpa_dev_device_set(doca_dpa_dev_t context);

/* The caller's place in its launch or thread group, from 0. */
unsigned int doca_dpa_dev_thread_rank(void);

/* The number of threads in its launch or thread group. */
unsigned int doca_dpa_dev_num_threads(void);

/* For launched kernels: lets others run. */
void doca_dpa_dev_yield(void);

/* For threads: the address that the host gave. */
doca_dpa_dev_uintptr_t doca_dpa_dev_thread_get_local_storage(void);

/* For threads: sleeps until the next wake-up, which enters the function anew. It does not return. */
void doca_dpa_dev_thread_reschedule(void);

/* For threads: enters the function anew at once. DOCA 3.0 lacks this call. */
void doca_dpa_dev_thread_retrigger(void);

/* For threads: never wakes again. It does not return. */
void doca_dpa_dev_thread_finish(void);

/* Wakes a thread without giving it a completion. */
void doca_dpa_dev_thread_notify(doca_dpa_dev_notification_completion_t notification);

/* Takes the next element and returns 1, or returns 0. */
int doca_dpa_dev_get_completion(
	doca_dpa_dev_completion_t completion, doca_dpa_dev_completion_element_t *element);

/* What an element reports. It can be read until it is acknowledged. */
doca_dpa_dev_completion_type_t doca_dpa_dev_get_completion_type(doca_dpa_dev_completion_element_t element);

/* Its RDMA connection, or the user data of its asynchronous queue. */
uint32_t doca_dpa_dev_get_completion_user_data(doca_dpa_dev_completion_element_t element);

/* The immediate that came with the message. */
uint32_t doca_dpa_dev_get_completion_immediate(doca_dpa_dev_completion_element_t element);

/* The length of the message. DOCA 3.0 lacks this call. */
uint32_t doca_dpa_dev_completion_element_get_received_bytes(doca_dpa_dev_completion_element_t element);

/* Why the work failed, for an error element only. DOCA 3.0 lacks this call. */
uint32_t doca_dpa_dev_completion_element_get_error_syndrome(doca_dpa_dev_completion_element_t element);

/* The NIC's own detail of that error, which is 0 on the software device. DOCA 3.0 lacks this call. */
uint32_t doca_dpa_dev_completion_element_get_vendor_error_syndrome(doca_dpa_dev_completion_element_t element);

/* The number of the queue pair that did the work, or 0. DOCA 3.0 lacks this call and the next four. */
uint32_t doca_dpa_dev_completion_element_get_qpn(doca_dpa_dev_completion_element_t element);

/* The number of the shared receive queue, or 0 if the work was no receive. */
uint32_t doca_dpa_dev_completion_element_get_srqn(doca_dpa_dev_completion_element_t element);

/* The mlx5 opcode of the work request, or 0 if the work was not of an RDMA send queue. */
uint32_t doca_dpa_dev_completion_element_get_swqe_opcode(doca_dpa_dev_completion_element_t element);

/* The low 16 bits of a send's position in its queue, or the index of a receive. */
uint32_t doca_dpa_dev_completion_element_get_wqe_counter(doca_dpa_dev_completion_element_t element);

/* When the element was made, in nanoseconds on the clock of __dpa_thread_time. */
uint64_t doca_dpa_dev_completion_element_get_timestamp(doca_dpa_dev_completion_element_t element);

/* Frees the slots of the oldest elements that were taken. */
void doca_dpa_dev_completion_ack(doca_dpa_dev_completion_t completion, uint64_t count);

/* Arms the queue to wake its thread once: at once, if an element is waiting. */
void doca_dpa_dev_completion_request_notification(doca_dpa_dev_completion_t completion);

/* Maps a key to a value. A new key must fit. */
void doca_dpa_dev_hash_table_add(doca_dpa_dev_hash_table_t table, uint32_t key, uint64_t value);

/* Gives a key's value and returns 1, or returns 0. */
int doca_dpa_dev_hash_table_find(doca_dpa_dev_hash_table_t table, uint32_t key, uint64_t *value);

/* Forgets a key. */
void doca_dpa_dev_hash_table_remove(doca_dpa_dev_hash_table_t table, uint32_t key);

/* Records five numbers for the host. */
void doca_dpa_dev_trace(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e);

/* Sends what has been recorded. */
void doca_dpa_dev_trace_flush(void);

/* Sends a message to the host. */
void doca_dpa_dev_log(doca_dpa_dev_log_level_t level, const char *format, ...) DOCA_PRINTF(2, 3);

#define DOCA_DPA_DEV_LOG_ERR(...) doca_dpa_dev_log(DOCA_DPA_DEV_LOG_LEVEL_ERROR, __VA_ARGS__)
#define DOCA_DPA_DEV_LOG_WARN(...) doca_dpa_dev_log(DOCA_DPA_DEV_LOG_LEVEL_WARNING, __VA_ARGS__)
#define DOCA_DPA_DEV_LOG_INFO(...) doca_dpa_dev_log(DOCA_DPA_DEV_LOG_LEVEL_INFO, __VA_ARGS__)
#define DOCA_DPA_DEV_LOG_DBG(...) doca_dpa_dev_log(DOCA_DPA_DEV_LOG_LEVEL_DEBUG, __VA_ARGS__)

DOCA_END_C

#endif
