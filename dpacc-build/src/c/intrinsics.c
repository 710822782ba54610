/* What Rust calls for the counters and fences, which only the DPA's own compiler can emit. */
#include <dpaintrin.h>
#include <stdint.h>

#define COUNTER(name, intrinsic) \
	uint64_t name(void); \
	uint64_t name(void) { return intrinsic; }
#define FENCE(name, intrinsic) \
	void name(void); \
	void name(void) { intrinsic; }

COUNTER(dpa_rs_cycles, __dpa_thread_cycles())
COUNTER(dpa_rs_time, __dpa_thread_time())
COUNTER(dpa_rs_instructions, __dpa_thread_inst_ret())
FENCE(dpa_rs_memory_writeback, __dpa_thread_memory_writeback())
FENCE(dpa_rs_memory_fence, __dpa_thread_memory_fence(__DPA_RW, __DPA_RW))
FENCE(dpa_rs_window_writeback, __dpa_thread_window_writeback())
FENCE(dpa_rs_window_invalidate, __dpa_thread_window_read_inv())
FENCE(dpa_rs_system_fence, __dpa_thread_system_fence())
