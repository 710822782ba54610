/* For kernels: sync events. */
#ifndef DPA_RS_DOCA_DPA_DEV_SYNC_EVENT_H
#define DPA_RS_DOCA_DPA_DEV_SYNC_EVENT_H

#include <doca_dpa_dev.h>

DOCA_BEGIN_C

/* Reads the value. */
void doca_dpa_dev_sync_event_get(doca_dpa_dev_sync_event_t event, uint64_t *value);

/* Sets it. */
void doca_dpa_dev_sync_event_update_set(doca_dpa_dev_sync_event_t event, uint64_t value);

/* Adds to it atomically. */
void doca_dpa_dev_sync_event_update_add(doca_dpa_dev_sync_event_t event, uint64_t value);

/* Waits until the masked value is greater. */
void doca_dpa_dev_sync_event_wait_gt(doca_dpa_dev_sync_event_t event, uint64_t threshold, uint64_t mask);

/* Posts a wait that completes when the value is greater. Neither may be above 254. */
void doca_dpa_dev_sync_event_post_wait_gt(
	doca_dpa_dev_async_ops_t queue, doca_dpa_dev_sync_event_t event, uint64_t threshold);

/* Posts a wait that completes when the value is another. */
void doca_dpa_dev_sync_event_post_wait_ne(
	doca_dpa_dev_async_ops_t queue, doca_dpa_dev_sync_event_t event, uint64_t value);

DOCA_END_C

#endif
