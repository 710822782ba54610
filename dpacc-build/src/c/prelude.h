#include <stddef.h>
#include <stdint.h>

#include <doca_dpa_dev.h>
#include <doca_dpa_dev_buf.h>
#include <doca_dpa_dev_rdma.h>
#include <doca_dpa_dev_sync_event.h>

#define DPA_AS_IN_RUST(fact) _Static_assert(fact, "C and Rust must agree on the layout")

/* Rust's DevSlice. Each len here counts elements, not bytes. */
struct dpa_slice {
	doca_dpa_dev_uintptr_t address;
	uint64_t len;
} __dpa_global__;

/* Rust's Region. */
struct dpa_region {
	uint64_t address;
	uint64_t len;
	doca_dpa_dev_mmap_t mmap;
	uint32_t reserved;
} __dpa_global__;

/* Rust's BufArrayHandle. */
struct dpa_buf_array {
	doca_dpa_dev_buf_arr_t handle;
	uint64_t len;
} __dpa_global__;

/* Rust's ConsumerHandle. Both fields are handles for the calls of doca_dpa_dev_comch_msgq.h. */
struct dpa_comch_consumer {
	uint64_t consumer;
	uint64_t completion;
} __dpa_global__;

/* Rust's ProducerHandle. */
struct dpa_comch_producer {
	uint64_t producer;
	doca_dpa_dev_completion_t completion;
	uint32_t consumer_id;
	uint32_t reserved;
} __dpa_global__;
