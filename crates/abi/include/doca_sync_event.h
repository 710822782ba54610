/* Sync events: counters that the host, kernels and peers update and wait on. */
#ifndef DPA_RS_DOCA_SYNC_EVENT_H
#define DPA_RS_DOCA_SYNC_EVENT_H

#include <stddef.h>
#include <stdint.h>

#include <doca_error.h>
#include <doca_types.h>
#include <dpa_emu_handles.h>
#include <dpa_emu_sync_event_tasks.h>

DOCA_BEGIN_C

struct doca_buf;
struct doca_dev;
struct doca_devinfo;
struct doca_dpa;
struct doca_dpa_sync_event;
struct doca_gpu;
struct doca_gpu_sync_event;
struct doca_sync_event;
struct doca_sync_event_remote_net;

typedef uint64_t doca_gpu_dev_sync_event_t;
typedef uint64_t doca_gpu_dev_sync_event_remote_net_t;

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

/* Succeeds if the device can export an event to the other side of the PCI bus. */
doca_error_t doca_sync_event_cap_is_export_to_remote_pci_supported(const struct doca_devinfo *info);

/* Succeeds if the device can import an event from the other side of the PCI bus. */
doca_error_t doca_sync_event_cap_is_create_from_export_supported(const struct doca_devinfo *info);

/* Succeeds if a GPU can use the device's events. */
doca_error_t doca_sync_event_cap_is_export_to_gpu_supported(const struct doca_devinfo *info);

/* Succeeds if a GPU can use the events of the device's peers. */
doca_error_t doca_sync_event_cap_remote_net_is_export_to_gpu_supported(const struct doca_devinfo *info);

/* Lets the other side of the PCI bus update the event. */
doca_error_t doca_sync_event_add_publisher_location_remote_pci(struct doca_sync_event *event);

/* Lets the other side of the PCI bus read and wait on the event. */
doca_error_t doca_sync_event_add_subscriber_location_remote_pci(struct doca_sync_event *event);

/* Returns the descriptor with which the other side of the PCI bus accesses the event. */
doca_error_t doca_sync_event_export_to_remote_pci(
	struct doca_sync_event *event, struct doca_dev *dev, const uint8_t **descriptor, size_t *size);

/* Creates an event from such a descriptor. */
doca_error_t doca_sync_event_create_from_export(
	struct doca_dev *dev, const uint8_t *descriptor, size_t size, struct doca_sync_event **event);

/* Not modelled. Keeps the event's value in the program's own memory. */
doca_error_t doca_sync_event_set_addr(struct doca_sync_event *event, uint64_t *address);

/* Not modelled. Keeps the event's value in a buffer. */
doca_error_t doca_sync_event_set_doca_buf(struct doca_sync_event *event, struct doca_buf *buf);

/* Not modelled. Lets a GPU update the event. */
doca_error_t doca_sync_event_add_publisher_location_gpu(struct doca_sync_event *event, struct doca_gpu *gpu);

/* Not modelled. Lets a GPU read and wait on the event. */
doca_error_t doca_sync_event_add_subscriber_location_gpu(struct doca_sync_event *event, struct doca_gpu *gpu);

/* Not modelled. Returns the handle that a GPU uses for the event. */
doca_error_t doca_sync_event_get_gpu_handle(
	struct doca_sync_event *event, struct doca_gpu *gpu, doca_gpu_dev_sync_event_t **handle);

/* Not modelled. Returns the handle that a GPU uses for a peer's event. */
doca_error_t doca_sync_event_remote_net_get_gpu_handle(
	struct doca_sync_event_remote_net *event, struct doca_gpu *gpu,
	doca_gpu_dev_sync_event_remote_net_t *handle);

DOCA_END_C

#endif
