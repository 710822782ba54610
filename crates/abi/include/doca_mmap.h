/* Registered memory. */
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

/* Makes a memory map. Its setters come before its start. */
doca_error_t doca_mmap_create(struct doca_mmap **mmap);

/* Makes a started map of the memory that a peer exported. The user data may be null. */
doca_error_t doca_mmap_create_from_export(
	const union doca_data *user_data, const void *descriptor, size_t size, struct doca_dev *dev,
	struct doca_mmap **mmap);

/* Sets who may do what, with flags of enum doca_access_flag. */
doca_error_t doca_mmap_set_permissions(struct doca_mmap *mmap, uint32_t access);

/* Gives it a range of the host's memory, which must stay valid until the stop. */
doca_error_t doca_mmap_set_memrange(struct doca_mmap *mmap, void *address, size_t size);

/* Gives it a range of a DPA's heap. Such a map takes no doca_mmap_add_dev. */
doca_error_t doca_mmap_set_dpa_memrange(
	struct doca_mmap *mmap, struct doca_dpa *dpa, uint64_t address, size_t size);

/* Its range. */
doca_error_t doca_mmap_get_memrange(const struct doca_mmap *mmap, void **address, size_t *size);

/* Lets a device use it. */
doca_error_t doca_mmap_add_dev(struct doca_mmap *mmap, struct doca_dev *dev);

/* Keeps a value of the program's with it. */
doca_error_t doca_mmap_set_user_data(struct doca_mmap *mmap, union doca_data user_data);

/* That value. */
doca_error_t doca_mmap_get_user_data(const struct doca_mmap *mmap, union doca_data *user_data);

/* Starts it. */
doca_error_t doca_mmap_start(struct doca_mmap *mmap);

/* The handle by which a kernel names it. */
doca_error_t doca_mmap_dev_get_dpa_handle(
	struct doca_mmap *mmap, const struct doca_dev *dev, doca_dpa_dev_mmap_t *handle);

/* The descriptor for peers. The map needs an RDMA permission, and owns the bytes until its stop. */
doca_error_t doca_mmap_export_rdma(
	struct doca_mmap *mmap, const struct doca_dev *dev, const void **descriptor, size_t *size);

/* Whether it has been exported. */
doca_error_t doca_mmap_get_exported(const struct doca_mmap *mmap, uint8_t *exported);

/* Whether it stands for a peer's memory. */
doca_error_t doca_mmap_get_from_export(const struct doca_mmap *mmap, uint8_t *imported);

/* Stops it. Nothing touches its memory afterwards, and its descriptor is dead. */
doca_error_t doca_mmap_stop(struct doca_mmap *mmap);

/* Stops and frees it. */
doca_error_t doca_mmap_destroy(struct doca_mmap *mmap);

/* The number of buffers that lie in it. */
doca_error_t doca_mmap_get_num_bufs(const struct doca_mmap *mmap, uint32_t *count);

DOCA_END_C

#endif
