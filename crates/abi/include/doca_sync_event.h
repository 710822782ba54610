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

/* Makes a 64-bit counter with the value 0. It needs a publisher and a subscriber. */
doca_error_t doca_sync_event_create(struct doca_sync_event **event);

/* Says that the host updates it. */
doca_error_t doca_sync_event_add_publisher_location_cpu(struct doca_sync_event *event, struct doca_dev *dev);

/* Says that kernels update it. */
doca_error_t doca_sync_event_add_publisher_location_dpa(struct doca_sync_event *event, struct doca_dpa *dpa);

/* Says that peers update it. */
doca_error_t doca_sync_event_add_publisher_location_remote_net(struct doca_sync_event *event);

/* Says that the host waits on it. */
doca_error_t doca_sync_event_add_subscriber_location_cpu(struct doca_sync_event *event, struct doca_dev *dev);

/* Says that kernels wait on it. */
doca_error_t doca_sync_event_add_subscriber_location_dpa(struct doca_sync_event *event, struct doca_dpa *dpa);

/* Starts it. */
doca_error_t doca_sync_event_start(struct doca_sync_event *event);

/* Stops it. */
doca_error_t doca_sync_event_stop(struct doca_sync_event *event);

/* Stops and frees it. */
doca_error_t doca_sync_event_destroy(struct doca_sync_event *event);

/* The handle by which the kernels of a context name it. */
doca_error_t doca_sync_event_get_dpa_handle(
	struct doca_sync_event *event, struct doca_dpa *dpa, doca_dpa_dev_sync_event_t *handle);

/* Its value. */
doca_error_t doca_sync_event_get(struct doca_sync_event *event, uint64_t *value);

/* Sets it. */
doca_error_t doca_sync_event_update_set(struct doca_sync_event *event, uint64_t value);

/* Adds to it atomically, and gives the value from before. */
doca_error_t doca_sync_event_update_add(struct doca_sync_event *event, uint64_t value, uint64_t *before);

/* Waits until its masked value is greater. Each wait fails if a context that uses it faults. */
doca_error_t doca_sync_event_wait_gt(struct doca_sync_event *event, uint64_t value, uint64_t mask);

/* The same. The software device sleeps in every wait. */
doca_error_t doca_sync_event_wait_gt_yield(struct doca_sync_event *event, uint64_t value, uint64_t mask);

/* Waits until its masked value is this one. */
doca_error_t doca_sync_event_wait_eq(struct doca_sync_event *event, uint64_t value, uint64_t mask);

/* The same. */
doca_error_t doca_sync_event_wait_eq_yield(struct doca_sync_event *event, uint64_t value, uint64_t mask);

/* Waits until its masked value is not this one. */
doca_error_t doca_sync_event_wait_neq(struct doca_sync_event *event, uint64_t value, uint64_t mask);

/* The same. */
doca_error_t doca_sync_event_wait_neq_yield(struct doca_sync_event *event, uint64_t value, uint64_t mask);

/* The descriptor for peers. The event owns the bytes until its stop. */
doca_error_t doca_sync_event_export_to_remote_net(
	struct doca_sync_event *event, const uint8_t **descriptor, size_t *size);

/* Makes an object that stands for the event that a peer exported. */
doca_error_t doca_sync_event_remote_net_create_from_export(
	struct doca_dev *dev, const uint8_t *descriptor, size_t size,
	struct doca_sync_event_remote_net **event);

/* The handle by which the kernels of a context name it. */
doca_error_t doca_sync_event_remote_net_get_dpa_handle(
	struct doca_sync_event_remote_net *event, struct doca_dpa *dpa,
	doca_dpa_dev_sync_event_remote_net_t *handle);

/* Frees it. */
doca_error_t doca_sync_event_remote_net_destroy(struct doca_sync_event_remote_net *event);

DOCA_END_C

#endif
