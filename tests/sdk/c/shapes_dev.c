/* The kernels of shapes.c. */
#include <doca_dpa_dev.h>
#include <doca_dpa_dev_sync_event.h>

#include "shapes.h"

uint64_t twice(uint64_t value);

__dpa_rpc__ uint64_t show(struct floats a, struct mixed b, struct odd c, enum colour d, int8_t e, float f, const void *g)
{
	DOCA_DPA_DEV_LOG_INFO("%.1f %.1f|%g %d|%u %#lx %u|%d %d %.2f %p|%-4s|\n", a.x, a.y, b.real, b.small, c.tag, c.value,
			      c.rest[19], d, e, f, g, "ab");
	return twice(21);
}

/* As NVIDIA's samples do, it sleeps again with no acknowledgement and no arming. */
__dpa_global__ void count(uint64_t event)
{
	doca_dpa_dev_sync_event_update_add(event, 1);
	doca_dpa_dev_thread_reschedule();
}

__dpa_rpc__ uint64_t poke(doca_dpa_dev_notification_completion_t notification)
{
	doca_dpa_dev_thread_notify(notification);
	return 0;
}
