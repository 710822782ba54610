/* Sync events: counters that the host, kernels and peers update and wait on. */
#ifndef DPA_RS_DOCA_SYNC_EVENT_H
#define DPA_RS_DOCA_SYNC_EVENT_H

#include <stddef.h>
#include <stdint.h>

#include <doca_error.h>
#include <doca_types.h>
#include <dpa_emu_handles.h>

DOCA_BEGIN_C

struct doca_dev;
struct doca_devinfo;
struct doca_dpa;
struct doca_sync_event;
struct doca_sync_event_remote_net;

/* Succeeds if kernels can use the device's events. */
doca_error_t doca_sync_event_cap_is_export_to_dpa_supported(const struct doca_devinfo *info);

/* Succeeds if peers can use the device's events. */
doca_error_t doca_sync_event_cap_is_export_to_remote_net_supported(const struct doca_devinfo *info);

/* Succeeds if the device can use a peer's events. */
doca_error_t doca_sync_event_cap_remote_net_is_create_from_export_supported(const struct doca_devinfo *info);

/* Succeeds if kernels can use a peer's events. */
doca_error_t doca_sync_event_cap_remote_net_is_export_to_dpa_supported(const struct doca_devinfo *info);

/* Creates a 64-bit counter with the value 0. Add a publisher and a subscriber before starting it. */
doca_error_t doca_sync_event_create(struct doca_sync_event **event);

/* Declares that the host updates the event. */
doca_error_t doca_sync_event_add_publisher_location_cpu(struct doca_sync_event *event, struct doca_dev *dev);

/* Declares that kernels update the event. */
doca_error_t doca_sync_event_add_publisher_location_dpa(struct doca_sync_event *event, struct doca_dpa *dpa);

/* Declares that peers update the event over RDMA. */
doca_error_t doca_sync_event_add_publisher_location_remote_net(struct doca_sync_event *event);

/* Declares that the host waits on the event. */
doca_error_t doca_sync_event_add_subscriber_location_cpu(struct doca_sync_event *event, struct doca_dev *dev);

/* Declares that kernels wait on the event. */
doca_error_t doca_sync_event_add_subscriber_location_dpa(struct doca_sync_event *event, struct doca_dpa *dpa);

/* Starts the event. */
doca_error_t doca_sync_event_start(struct doca_sync_event *event);

/* Stops the event. */
doca_error_t doca_sync_event_stop(struct doca_sync_event *event);

/* Stops and frees the event. */
doca_error_t doca_sync_event_destroy(struct doca_sync_event *event);

/* Returns the handle that the kernels of `dpa` use for the event. */
doca_error_t doca_sync_event_get_dpa_handle(
	struct doca_sync_event *event, struct doca_dpa *dpa, doca_dpa_dev_sync_event_t *handle);

/* Reads the event's counter. */
doca_error_t doca_sync_event_get(struct doca_sync_event *event, uint64_t *value);

/* Overwrites the event's counter. */
doca_error_t doca_sync_event_update_set(struct doca_sync_event *event, uint64_t value);

/* Adds to the event's counter atomically. `before` receives the previous value. */
doca_error_t doca_sync_event_update_add(struct doca_sync_event *event, uint64_t value, uint64_t *before);

/* Waits until (counter & mask) > value. Every wait fails if a DPA context that uses the event faults. */
doca_error_t doca_sync_event_wait_gt(struct doca_sync_event *event, uint64_t value, uint64_t mask);

/* Like doca_sync_event_wait_gt. On the software device both calls sleep. */
doca_error_t doca_sync_event_wait_gt_yield(struct doca_sync_event *event, uint64_t value, uint64_t mask);

/* Waits until (counter & mask) == value. */
doca_error_t doca_sync_event_wait_eq(struct doca_sync_event *event, uint64_t value, uint64_t mask);

/* Like doca_sync_event_wait_eq. On the software device both calls sleep. */
doca_error_t doca_sync_event_wait_eq_yield(struct doca_sync_event *event, uint64_t value, uint64_t mask);

/* Waits until (counter & mask) != value. */
doca_error_t doca_sync_event_wait_neq(struct doca_sync_event *event, uint64_t value, uint64_t mask);

/* Like doca_sync_event_wait_neq. On the software device both calls sleep. */
doca_error_t doca_sync_event_wait_neq_yield(struct doca_sync_event *event, uint64_t value, uint64_t mask);

/* Returns the descriptor with which a peer accesses the event. The event owns the bytes until it stops. */
doca_error_t doca_sync_event_export_to_remote_net(
	struct doca_sync_event *event, const uint8_t **descriptor, size_t *size);

/* Creates a local proxy for the event that a peer exported. */
doca_error_t doca_sync_event_remote_net_create_from_export(
	struct doca_dev *dev, const uint8_t *descriptor, size_t size,
	struct doca_sync_event_remote_net **event);

/* Returns the handle that the kernels of `dpa` use for the peer's event. */
doca_error_t doca_sync_event_remote_net_get_dpa_handle(
	struct doca_sync_event_remote_net *event, struct doca_dpa *dpa,
	doca_dpa_dev_sync_event_remote_net_t *handle);

/* Frees the proxy for a peer's event. */
doca_error_t doca_sync_event_remote_net_destroy(struct doca_sync_event_remote_net *event);

DOCA_END_C

#endif
