/* The settings and queries of devices, mmaps, buffers and logs, and what is not modelled. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <doca_buf.h>
#include <doca_buf_inventory.h>
#include <doca_ctx.h>
#include <doca_log.h>
#include <doca_mmap.h>
#include <doca_pe.h>
#include <doca_rdma.h>
#include <doca_sync_event.h>

#include "check.h"

DOCA_LOG_REGISTER(SETTINGS)

static struct doca_dev *device;
static int calls;

static void describe_device(void)
{
	struct doca_devinfo *info = doca_dev_as_devinfo(device);
	uint8_t bytes[16], is_dpu;
	uint64_t rate;
	uint16_t number;

	OK(doca_devinfo_get_ipv4_addr(info, bytes, 4));
	CHECK(memcmp(bytes, "\177\0\0\1", 4) == 0);
	CHECK(doca_devinfo_get_ipv6_addr(info, bytes, 15) == DOCA_ERROR_INVALID_VALUE);
	OK(doca_devinfo_get_mac_addr(info, bytes, 6));
	CHECK(bytes[0] == 2);
	OK(doca_devinfo_get_active_rate(info, &rate));
	CHECK(rate == 200000000000);
	CHECK(doca_devinfo_get_lid(info, &number) == DOCA_ERROR_NOT_SUPPORTED);
	CHECK(doca_sync_event_cap_is_export_to_gpu_supported(info) == DOCA_ERROR_NOT_SUPPORTED);
	OK(doca_devinfo_rep_cap_is_filter_net_supported(info, &is_dpu));
#ifdef DOCA_ARCH_DPU
	printf("built for the DPU, and on the %s\n", is_dpu ? "DPU" : "host");
#elif defined(DOCA_ARCH_HOST)
	printf("built for the host, and on the %s\n", is_dpu ? "DPU" : "host");
#endif
}

static void free_range(void *start, size_t len, void *user)
{
	CHECK(len == 64 && user == &calls);
	calls++;
	free(start);
}

static void use_mmap(void)
{
	struct doca_dev *other = open_device(1);
	struct doca_dpa *dpa = start_dpa(device);
	char *memory = calloc(1, 64);
	struct doca_buf_inventory *inventory;
	struct doca_mmap *map;
	struct doca_buf *buf;
	uint64_t heap;
	uint32_t count;

	OK(doca_mmap_create(&map));
	OK(doca_mmap_set_max_num_devices(map, 1));
	OK(doca_mmap_get_max_num_devices(map, &count));
	CHECK(count == 1);
	OK(doca_mmap_add_dev(map, other));
	CHECK(doca_mmap_add_dev(map, device) == DOCA_ERROR_NO_MEMORY);
	CHECK(doca_mmap_rm_dev(map, device) == DOCA_ERROR_NOT_FOUND);
	OK(doca_mmap_rm_dev(map, other));
	OK(doca_dev_close(other));
	OK(doca_mmap_add_dev(map, device));
	OK(doca_mmap_set_memrange(map, strcpy(memory, "there and back"), 64));
	OK(doca_mmap_set_free_cb(map, free_range, &calls));
	OK(doca_mmap_enable_thread_safety(map));
	OK(doca_mmap_start(map));

	OK(doca_buf_inventory_create(1, &inventory));
	OK(doca_buf_inventory_start(inventory));
	OK(doca_buf_inventory_buf_get_by_data(inventory, map, memory, 16, &buf));
	OK(doca_dpa_mem_alloc(dpa, 32, &heap));
	CHECK(doca_dpa_h2d_buf_memcpy(dpa, heap, buf, 17) == DOCA_ERROR_INVALID_VALUE);
	OK(doca_dpa_h2d_buf_memcpy(dpa, heap, buf, 16));
	CHECK(doca_buf_inventory_buf_reuse_by_addr(buf, memory + 49, 16) == DOCA_ERROR_INVALID_VALUE);
	OK(doca_buf_inventory_buf_reuse_by_addr(buf, memory + 48, 16));
	OK(doca_dpa_d2h_buf_memcpy(dpa, buf, heap, 16));
	CHECK(strcmp(memory + 48, "there and back") == 0);

	OK(doca_mmap_destroy(map));
	CHECK(calls == 1);
	OK(doca_buf_dec_refcount(buf, NULL));
	OK(doca_buf_inventory_destroy(inventory));
	OK(doca_dpa_mem_free(dpa, heap));
	OK(doca_dpa_destroy(dpa));
}

static doca_error_t try_to_register(void *start, size_t len, uint32_t access, bool keeps)
{
	struct doca_mmap *map;

	OK(doca_mmap_create(&map));
	OK(doca_mmap_set_memrange(map, start, len));
	OK(doca_mmap_set_permissions(map, access));
	doca_error_t result = doca_mmap_start(map);
	if (!keeps)
		OK(doca_mmap_destroy(map));
	return result;
}

static char *map_pages(size_t len)
{
	return mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void refuse_bad_memory(size_t len)
{
	char *memory = map_pages(len), *last = memory + len - getpagesize();

	OK(try_to_register(memory + 1, len - 1, DOCA_ACCESS_FLAG_LOCAL_READ_WRITE, false));
	mprotect(last, getpagesize(), PROT_READ);
	CHECK(try_to_register(memory, len, DOCA_ACCESS_FLAG_LOCAL_READ_WRITE, false) == DOCA_ERROR_DRIVER);
	CHECK(try_to_register(memory, len, DOCA_ACCESS_FLAG_RDMA_WRITE, false) == DOCA_ERROR_DRIVER);
	OK(try_to_register(memory, len, DOCA_ACCESS_FLAG_RDMA_READ, false));
	munmap(last, getpagesize());
	CHECK(try_to_register(memory, len, DOCA_ACCESS_FLAG_RDMA_READ, false) == DOCA_ERROR_DRIVER);
}

static void on_fault(int signal)
{
	_exit(signal + 30);
}

static void touch_unmapped(bool has_handler)
{
	char *memory = map_pages(4096);

	if (has_handler)
		signal(SIGSEGV, on_fault);
	OK(try_to_register(memory, 4096, DOCA_ACCESS_FLAG_LOCAL_READ_WRITE, true));
	munmap(memory, 4096);
	*(volatile char *)memory = 1;
}

static void on_message(char *message)
{
	calls += strstr(message, "[INF]") && strlen(message) == 79;
}

static void log_to_buffer(void)
{
	static char buffer[80];
	struct doca_log_backend *backend;

	calls = 0;
	OK(doca_log_backend_create_with_buf(buffer, sizeof(buffer), on_message, &backend));
	DOCA_LOG_INFO("%100d", 1);
	DOCA_LOG_DBG("below the level");
	CHECK(calls == 1);
}

static void set_up_rdma(void)
{
	struct doca_rdma *rdma;
	uint32_t level;

	OK(doca_rdma_create(device, &rdma));
	CHECK(doca_rdma_set_sl(rdma, 16) == DOCA_ERROR_INVALID_VALUE);
	OK(doca_rdma_set_sl(rdma, 3));
	OK(doca_rdma_get_sl(rdma, &level));
	CHECK(level == 3);
	OK(doca_ctx_set_completion_vector(doca_rdma_as_ctx(rdma), 0));
	for (int round = 0; round < 2; round++)
		CHECK(doca_ctx_set_datapath_on_gpu(doca_rdma_as_ctx(rdma), NULL) == DOCA_ERROR_NOT_SUPPORTED);
	CHECK(doca_task_batch_get_ctx(NULL) == NULL);
	OK(doca_rdma_destroy(rdma));
}

int main(int argc, char **argv)
{
	device = open_device(0);
	if (argc > 1)
		touch_unmapped(strcmp(argv[1], "own-handler") == 0);
	describe_device();
	use_mmap();
	refuse_bad_memory(1 << 17);
	refuse_bad_memory(1 << 24);
	log_to_buffer();
	set_up_rdma();
	OK(doca_dev_close(device));
	return 0;
}
