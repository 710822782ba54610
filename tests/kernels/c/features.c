/* What only C does: calling conventions, the C library, and buffer handles. */
#include <dpaintrin.h>
#include <stdlib.h>
#include <string.h>

#include "dpa_shared.h"

#define QUIET DOCA_DPA_DEV_SUBMIT_FLAG_OPTIMIZE_REPORTS

/* The pair is split between the last register and the stack, and the port goes by reference. */
__dpa_rpc__ uint64_t c_many(uint32_t a, int32_t b, struct Mixed mixed, double real, uint64_t c, uint64_t d, uint64_t e,
			    struct dpa_slice pair, struct Port port, uint32_t last)
{
	int64_t values[] = {a, b, mixed.wide, (int64_t)(mixed.half * real), mixed.bytes[3], c + d + e, port.rdma, last, BELOW_ZERO};

	memcpy((void *)pair.address, values, sizeof(values));
	__dpa_thread_memory_writeback();
	return pair.len;
}

/* Returns the line of the first check that fails. */
__dpa_rpc__ uint64_t c_library(void)
{
#define CHECK(fact) \
	if (!(fact)) \
	return __LINE__
	char text[8];
	volatile unsigned __int128 wide = (unsigned __int128)3 << 100;

	memset(text, 'x', sizeof(text));
	CHECK(strnlen(text, 5) == 5 && strlen(strcpy(text, "abc")) == 3);
	CHECK(strcmp(text, "abc") == 0 && strcmp(text, "abd") < 0 && strncmp(text, "abz", 2) == 0);
	CHECK(strchr(text, 'c') == text + 2 && !strchr(text, 'x') && memchr(text, 'x', 8) == text + 4);
	CHECK(memcmp(memmove(text + 1, text, 4), "abc", 4) == 0);
	CHECK(memcmp(strncpy(text, "q", 4), "q\0\0\0", 4) == 0);
	CHECK(abs(-3) == 3 && labs(-4) == 4 && wide / 3 >> 100 == 1);
	return 0;
}

__dpa_rpc__ uint64_t c_fixed_point(uint32_t which, int32_t x)
{
	return which == 0 ? __dpa_fxp_rcp(x) : which == 1 ? __dpa_fxp_log2(x) : __dpa_fxp_pow2(x);
}

/* Uses each verb once, on a connection to itself. */
__dpa_rpc__ uint64_t c_with_buffers(struct Port port, struct dpa_buf_array local, struct dpa_buf_array remote)
{
#define LOCAL(index) doca_dpa_dev_buf_array_get_buf(local.handle, index)
#define REMOTE(index) doca_dpa_dev_buf_array_get_buf(remote.handle, index)
	doca_dpa_dev_device_set(port.context);
	for (int index = 1; index <= 3; index++)
		doca_dpa_dev_rdma_post_buf_receive(port.rdma, LOCAL(index));
	doca_dpa_dev_rdma_post_buf_send(port.rdma, port.connection, LOCAL(0), QUIET);
	doca_dpa_dev_rdma_post_buf_send_imm(port.rdma, port.connection, LOCAL(0), 7, QUIET);
	doca_dpa_dev_rdma_post_buf_write(port.rdma, port.connection, REMOTE(0), LOCAL(0), QUIET);
	doca_dpa_dev_rdma_post_buf_write_imm(port.rdma, port.connection, REMOTE(1), LOCAL(0), 8, QUIET);
	doca_dpa_dev_rdma_post_buf_atomic_fetch_add(port.rdma, port.connection, REMOTE(2), 5, QUIET);
	doca_dpa_dev_rdma_post_buf_read(port.rdma, port.connection, LOCAL(4), REMOTE(3), DOCA_DPA_DEV_SUBMIT_FLAG_FLUSH);
	return doca_dpa_dev_buf_get_len(LOCAL(4));
}
