/* Short names for the kernels of the wrong programs. */
#include <doca_dpa_dev.h>
#include <doca_dpa_dev_buf.h>
#include <doca_dpa_dev_rdma.h>
#include <doca_dpa_dev_sync_event.h>
#include <dpaintrin.h>

#include "rig.h"

#define FLUSH DOCA_DPA_DEV_SUBMIT_FLAG_FLUSH
#define QUIET DOCA_DPA_DEV_SUBMIT_FLAG_OPTIMIZE_REPORTS
#define SIDE(n) (rig->sides[n])
#define SEND(n, len, flags) doca_dpa_dev_rdma_post_send(SIDE(n).rdma, 0, SIDE(n).mmap, SIDE(n).buffer, len, flags)
#define RECEIVE(n, len) doca_dpa_dev_rdma_post_receive(SIDE(n).rdma, SIDE(n).mmap, SIDE(n).buffer, len)
#define SIGNAL(event) doca_dpa_dev_sync_event_update_add(rig->event, 1)
#define FENCE() __dpa_thread_memory_fence(__DPA_RW, __DPA_RW)
#define AWAIT(event) doca_dpa_dev_sync_event_wait_gt(rig->event, 0, UINT64_MAX)

/* Waits for an element, and returns its type. */
static inline int take(const struct side *side)
{
	doca_dpa_dev_completion_element_t element;

	while (!doca_dpa_dev_get_completion(side->completion, &element))
		;
	int type = doca_dpa_dev_get_completion_type(element);
	doca_dpa_dev_completion_ack(side->completion, 1);
	return type;
}

/* Lets other kernels run, and posted work be carried out. */
static inline void pause_a_moment(const struct rig *rig)
{
	uint64_t value;

	doca_dpa_dev_sync_event_get(rig->second, &value);
}

static inline volatile uint64_t *window(const struct rig *rig)
{
	return (volatile uint64_t *)doca_dpa_dev_mmap_get_external_ptr(rig->host_mmap, rig->host_address);
}
