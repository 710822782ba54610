/* host ENTRY N [CALLS]: runs an RPC, and prints the device's count of instructions. */
#include <string.h>

#include <doca_mmap.h>
#include <dpa_emu.h>

#include "../../sdk/c/check.h"
#include "entries.h"

#define DECLARE(name) extern doca_dpa_func_t name;
ENTRIES(DECLARE)

static _Alignas(64) char host[2][4096];

int main(int argc, char **argv)
{
	struct doca_dev *device = open_device(0);
	struct doca_dpa *dpa = start_dpa(device);
	struct doca_mmap *mmaps[2];
	doca_dpa_func_t *entry = NULL;
	doca_dpa_dev_mmap_t handles[2];
	uint64_t heap, result, instructions;

#define FIND(name) \
	if (!strcmp(argv[1], #name)) \
		entry = name;
	ENTRIES(FIND)
	OK(doca_dpa_mem_alloc(dpa, 16 << 20, &heap));
	OK(doca_dpa_memset(dpa, heap, 0, 16 << 20));
	for (int index = 0; index < 2; index++) {
		OK(doca_mmap_create(&mmaps[index]));
		OK(doca_mmap_set_memrange(mmaps[index], host[index], sizeof(host[index])));
		OK(doca_mmap_add_dev(mmaps[index], device));
		OK(doca_mmap_start(mmaps[index]));
		OK(doca_mmap_dev_get_dpa_handle(mmaps[index], device, &handles[index]));
	}
	for (int calls = argc > 3 ? atoi(argv[3]) : 1; calls > 0; calls--)
		OK(doca_dpa_rpc(dpa, entry, &result, strtoull(argv[2], NULL, 10), heap, handles[0], (uint64_t)host[0],
				handles[1], (uint64_t)host[1]));
	OK(dpa_emu_instructions(dpa, &instructions));
	printf("%lu\n", instructions);
	OK(doca_mmap_destroy(mmaps[0]));
	OK(doca_mmap_destroy(mmaps[1]));
	OK(doca_dpa_mem_free(dpa, heap));
	OK(doca_dpa_destroy(dpa));
	OK(doca_dev_close(device));
}
