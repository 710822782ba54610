/* What a struct doca_dpa_app is on the software device. Only generated stubs need this. */
#ifndef DPA_RS_DPA_EMU_APP_H
#define DPA_RS_DPA_EMU_APP_H

#include <stddef.h>
#include <stdint.h>

#define DPA_EMU_APP_MAGIC 0x5050415352415044ULL /* "DPARSAPP" */
#define DPA_EMU_APP_VERSION 1

struct doca_dpa_app;

struct dpa_emu_entry {
	/* The host function whose address stands for the entry. */
	void (*key)(void);
	/* Takes the entry's arguments from a va_list, each into its own 64-bit words. */
	void (*pack)(void *list, uint64_t *words);
};

struct dpa_emu_app {
	uint64_t magic;
	uint32_t version;
	uint32_t entry_count;
	/* In the order of the image's manifest. */
	const struct dpa_emu_entry *entries;
	const uint8_t *image;
	size_t image_size;
};

#endif
