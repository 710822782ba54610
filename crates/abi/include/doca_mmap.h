/* Registered memory. An mmap corresponds to a memory region (MR) in verbs. */
#ifndef DPA_RS_DOCA_MMAP_H
#define DPA_RS_DOCA_MMAP_H

#include <stddef.h>
#include <stdint.h>

#include <doca_error.h>
#include <doca_types.h>
#include <dpa_emu_handles.h>

DOCA_BEGIN_C

struct doca_dev;
struct doca_devinfo;
struct doca_dpa;
struct doca_mmap;

typedef void doca_mmap_memrange_free_cb_t(void *address, size_t size, void *user);

/* Creates an mmap. Call its setters before doca_mmap_start. */
doca_error_t doca_mmap_create(struct doca_mmap **mmap);

/*
 * Creates a started mmap from a peer's descriptor, for access to that peer's memory. `user_data` may be null.
 */
doca_error_t doca_mmap_create_from_export(
	const union doca_data *user_data, const void *descriptor, size_t size, struct doca_dev *dev,
	struct doca_mmap **mmap);

/* Sets the local and remote access rights, as flags of enum doca_access_flag. */
doca_error_t doca_mmap_set_permissions(struct doca_mmap *mmap, uint32_t access);

/* Makes the mmap cover a range of host memory, which must stay valid until doca_mmap_stop. */
doca_error_t doca_mmap_set_memrange(struct doca_mmap *mmap, void *address, size_t size);

/* Makes the mmap cover a range of a DPA's heap. Do not call doca_mmap_add_dev for such an mmap. */
doca_error_t doca_mmap_set_dpa_memrange(
	struct doca_mmap *mmap, struct doca_dpa *dpa, uint64_t address, size_t size);

/* Returns the range that the mmap covers. */
doca_error_t doca_mmap_get_memrange(const struct doca_mmap *mmap, void **address, size_t *size);

/* Lets a device access the mmap. */
doca_error_t doca_mmap_add_dev(struct doca_mmap *mmap, struct doca_dev *dev);

/* Stores a value of the program's choice in the mmap. */
doca_error_t doca_mmap_set_user_data(struct doca_mmap *mmap, union doca_data user_data);

/* Returns the value that the program stored in the mmap. */
doca_error_t doca_mmap_get_user_data(const struct doca_mmap *mmap, union doca_data *user_data);

/* Starts the mmap, which registers its memory. That must be mapped, and writable if anyone may write. */
doca_error_t doca_mmap_start(struct doca_mmap *mmap);

/* Returns the handle that kernels use for the mmap. */
doca_error_t doca_mmap_dev_get_dpa_handle(
	struct doca_mmap *mmap, const struct doca_dev *dev, doca_dpa_dev_mmap_t *handle);

/*
 * Returns the descriptor with which a peer accesses the mmap. The mmap needs an RDMA permission, and owns the
 * descriptor's bytes until doca_mmap_stop.
 */
doca_error_t doca_mmap_export_rdma(
	struct doca_mmap *mmap, const struct doca_dev *dev, const void **descriptor, size_t *size);

/* Tells whether the mmap has been exported. */
doca_error_t doca_mmap_get_exported(const struct doca_mmap *mmap, uint8_t *exported);

/* Tells whether the mmap was created from a peer's descriptor. */
doca_error_t doca_mmap_get_from_export(const struct doca_mmap *mmap, uint8_t *imported);

/* Stops the mmap. No device accesses its memory afterwards, and its descriptor is no longer valid. */
doca_error_t doca_mmap_stop(struct doca_mmap *mmap);

/* Stops and frees the mmap. */
doca_error_t doca_mmap_destroy(struct doca_mmap *mmap);

/* Counts the buffers that refer to the mmap. */
doca_error_t doca_mmap_get_num_bufs(const struct doca_mmap *mmap, uint32_t *count);

/* Undoes doca_mmap_add_dev, on an mmap that is not started. */
doca_error_t doca_mmap_rm_dev(struct doca_mmap *mmap, struct doca_dev *dev);

/* Limits how many devices can be added. Call it before the first start. */
doca_error_t doca_mmap_set_max_num_devices(struct doca_mmap *mmap, uint32_t count);

/* Returns how many devices can be added. */
doca_error_t doca_mmap_get_max_num_devices(const struct doca_mmap *mmap, uint32_t *count);

/* Sets a function that doca_mmap_destroy calls with the range, if the mmap has been started since. */
doca_error_t doca_mmap_set_free_cb(
	struct doca_mmap *mmap, doca_mmap_memrange_free_cb_t *callback, void *user);

/* Stops the count of the mmap's buffers, so that it can be destroyed while some remain. */
doca_error_t doca_mmap_enable_thread_safety(struct doca_mmap *mmap);

/* Tells whether the device can export an mmap to the other side of the PCI bus. */
doca_error_t doca_mmap_cap_is_export_pci_supported(const struct doca_devinfo *info, uint8_t *supported);

/* Tells whether the device can import an mmap from the other side of the PCI bus. */
doca_error_t doca_mmap_cap_is_create_from_export_pci_supported(
	const struct doca_devinfo *info, uint8_t *supported);

/* Returns the descriptor for the other side of the PCI bus. The mmap needs one of the two PCI permissions. */
doca_error_t doca_mmap_export_pci(
	struct doca_mmap *mmap, const struct doca_dev *dev, const void **descriptor, size_t *size);

/* Not modelled. Makes the mmap cover a range of a dma-buf. */
doca_error_t doca_mmap_set_dmabuf_memrange(
	struct doca_mmap *mmap, int fd, void *address, size_t offset, size_t size);

DOCA_END_C

#endif
