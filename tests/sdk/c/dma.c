/* DMA tasks, buffer pools, graphs and cache invalidations. An argument names a mistake to make instead. */
#include <string.h>

#include <doca_buf.h>
#include <doca_buf_pool.h>
#include <doca_ctx.h>
#include <doca_dma.h>
#include <doca_graph.h>
#include <doca_mmap.h>
#include <doca_mmap_advise.h>
#include <doca_pe.h>
#include <dpa_emu.h>

#include "check.h"

enum { COUNT = 8, LEN = 60, STRIDE = 64 };

static _Alignas(STRIDE) char memory[COUNT * STRIDE];
static struct doca_pe *pe;
static struct doca_dma *dma;
static struct doca_ctx *ctx;
static struct doca_buf *bufs[COUNT];
/* A letter for each callback, in their order. */
static char seen[64];

static void note(char letter)
{
	seen[strlen(seen)] = letter;
}

/* Runs the callbacks that are due, and compares their letters. */
static int sees(const char *letters)
{
	while (doca_pe_progress(pe))
		;
	int is_same = strcmp(seen, letters) == 0;

	if (!is_same)
		fprintf(stderr, "seen: %s\n", seen);
	memset(seen, 0, sizeof seen);
	return is_same;
}

static void on_copy(struct doca_dma_task_memcpy *copy, union doca_data letter, union doca_data unused)
{
	struct doca_task *task = doca_dma_task_memcpy_as_task(copy);
	doca_error_t status = doca_task_get_status(task);

	(void)unused;
	note(status == DOCA_SUCCESS ? letter.u64 : status == DOCA_ERROR_IO_FAILED ? '!' : '-');
	doca_task_free(task);
}

static void on_state(union doca_data unused, struct doca_ctx *context, enum doca_ctx_states from, enum doca_ctx_states to)
{
	(void)unused, (void)context, (void)from;
	note("I?RS"[to]);
}

static struct doca_task *new_copy(int from, int to, char letter)
{
	struct doca_dma_task_memcpy *copy;

	OK(doca_dma_task_memcpy_alloc_init(dma, bufs[from], bufs[to], (union doca_data){ .u64 = letter }, &copy));
	return doca_dma_task_memcpy_as_task(copy);
}

static size_t data_len(int index)
{
	size_t len;

	OK(doca_buf_get_data_len(bufs[index], &len));
	return len;
}

static struct doca_buf_pool *take_bufs(struct doca_mmap *mmap)
{
	struct doca_buf_pool *pool;
	struct doca_buf *extra;
	uint32_t free_count;
	void *head;

	OK(doca_buf_pool_create(COUNT, LEN, mmap, &pool));
	CHECK(doca_buf_pool_start(pool) == DOCA_ERROR_BAD_STATE);
	OK(doca_mmap_start(mmap));
	CHECK(doca_buf_pool_set_element_alignment(pool, 48) == DOCA_ERROR_INVALID_VALUE);
	OK(doca_buf_pool_set_element_alignment(pool, 2 * STRIDE));
	CHECK(doca_buf_pool_start(pool) == DOCA_ERROR_INITIALIZATION);
	OK(doca_buf_pool_set_element_alignment(pool, STRIDE));
	OK(doca_buf_pool_start(pool));
	for (int index = 0; index < COUNT; index++) {
		OK(doca_buf_pool_buf_alloc(pool, &bufs[index]));
		OK(doca_buf_get_head(bufs[index], &head));
		CHECK(head == memory + index * STRIDE && data_len(index) == 0);
	}
	CHECK(doca_buf_pool_buf_alloc(pool, &extra) == DOCA_ERROR_EMPTY);
	CHECK(doca_buf_pool_stop(pool) == DOCA_ERROR_IN_USE && doca_buf_pool_destroy(pool) == DOCA_ERROR_IN_USE);
	OK(doca_buf_dec_refcount(bufs[3], NULL));
	OK(doca_buf_pool_get_num_free_elements(pool, &free_count));
	OK(doca_buf_pool_buf_alloc(pool, &bufs[3]));
	OK(doca_buf_get_head(bufs[3], &head));
	CHECK(free_count == 1 && head == memory + 3 * STRIDE);
	return pool;
}

static void copies_append_and_wait_for_a_flush_and_a_report(void)
{
	OK(doca_task_submit_ex(new_copy(0, 1, 'a'), DOCA_TASK_SUBMIT_FLAG_NONE));
	CHECK(sees("") && data_len(1) == 0);
	OK(doca_task_submit_ex(new_copy(0, 1, 'b'), DOCA_TASK_SUBMIT_FLAG_FLUSH | DOCA_TASK_SUBMIT_FLAG_OPTIMIZE_REPORTS));
	CHECK(sees("a"));
	OK(doca_task_submit(new_copy(0, 2, 'c')));
	CHECK(sees("bc") && strcmp(memory + 2 * STRIDE, "data") == 0);
	OK(doca_task_submit(new_copy(0, 2, 'd')));
	CHECK(sees("d") && strcmp(memory + 2 * STRIDE, "datadata") == 0 && data_len(2) == 8);
}

static void a_failed_copy_stops_its_context(void)
{
	struct doca_task *empty = new_copy(7, 3, 'x');
	struct doca_dma_task_memcpy *refused;

	CHECK(doca_task_try_submit(empty) == DOCA_ERROR_INVALID_VALUE);
	OK(doca_task_submit(new_copy(0, 3, 'a')));
	OK(doca_task_submit(empty));
	OK(doca_task_submit(new_copy(0, 4, 'b')));
	CHECK(sees("aS!-I") && data_len(4) == 0);
	CHECK(doca_dma_task_memcpy_alloc_init(dma, bufs[0], bufs[4], (union doca_data){ 0 }, &refused) == DOCA_ERROR_BAD_STATE);
	CHECK(strstr(dpa_emu_last_error(), "has stopped itself") && strstr(dpa_emu_last_error(), "its source has no data"));
	OK(doca_ctx_start(ctx));
	OK(doca_task_submit(new_copy(0, 4, 'c')));
	CHECK(sees("Rc"));
}

/* Its cookie is a letter. A capital fails. */
static doca_error_t on_node(void *cookie)
{
	note((uintptr_t)cookie);
	return (uintptr_t)cookie >= 'a' ? DOCA_SUCCESS : DOCA_ERROR_UNKNOWN;
}

static void on_graph_done(struct doca_graph_instance *instance, union doca_data letter, union doca_data unused)
{
	(void)instance, (void)unused;
	note(letter.u64);
}

static void on_graph_failed(struct doca_graph_instance *instance, union doca_data letter, union doca_data unused)
{
	(void)instance, (void)letter, (void)unused;
	note('!');
}

/* The outer graph is a function, then the inner graph, then a copy. The inner one is a copy, then a function. */
static void graphs_run_in_order(void)
{
	struct doca_graph *outer, *inner;
	struct doca_graph_node *first, *middle, *last, *inner_copy, *inner_function;
	struct doca_graph_instance *whole, *part, *extra;
	struct doca_task *tasks[] = { new_copy(0, 5, 'x'), new_copy(5, 6, 'x') };

	OK(doca_graph_create(pe, &inner));
	OK(doca_graph_create(pe, &outer));
	OK(doca_graph_set_conf(inner, on_graph_done, on_graph_failed, 1));
	OK(doca_graph_set_conf(outer, on_graph_done, on_graph_failed, 1));
	OK(doca_graph_node_create_from_user(inner, on_node, &inner_function));
	CHECK(doca_graph_start(inner) == DOCA_ERROR_BAD_STATE);
	OK(doca_graph_node_create_from_ctx(inner, ctx, &inner_copy));
	OK(doca_graph_add_dependency(inner, inner_copy, inner_function));
	CHECK(doca_graph_node_create_from_graph(outer, inner, &middle) == DOCA_ERROR_BAD_STATE);
	OK(doca_graph_start(inner));
	OK(doca_graph_node_create_from_ctx(outer, ctx, &last));
	OK(doca_graph_node_create_from_graph(outer, inner, &middle));
	OK(doca_graph_node_create_from_user(outer, on_node, &first));
	OK(doca_graph_add_dependency(outer, first, middle));
	OK(doca_graph_add_dependency(outer, middle, last));
	CHECK(doca_graph_add_dependency(outer, last, first) == DOCA_ERROR_NOT_PERMITTED);
	OK(doca_graph_start(outer));

	OK(doca_graph_instance_create(inner, &part));
	OK(doca_graph_instance_create(outer, &whole));
	CHECK(doca_graph_instance_create(outer, &extra) == DOCA_ERROR_NO_MEMORY);
	CHECK(doca_graph_instance_set_ctx_node_data(whole, first, tasks[0]) == DOCA_ERROR_NOT_PERMITTED);
	OK(doca_graph_instance_set_ctx_node_data(part, inner_copy, tasks[0]));
	OK(doca_graph_instance_set_user_node_data(part, inner_function, (void *)'b'));
	OK(doca_graph_instance_set_user_node_data(whole, first, (void *)'a'));
	OK(doca_graph_instance_set_sub_graph_node_data(whole, middle, part));
	OK(doca_graph_instance_set_ctx_node_data(whole, last, tasks[1]));
	OK(doca_graph_instance_set_user_data(whole, (union doca_data){ .u64 = '.' }));
	OK(doca_graph_instance_submit(whole));
	CHECK(doca_graph_instance_submit(whole) == DOCA_ERROR_IN_USE && doca_graph_instance_destroy(whole) == DOCA_ERROR_IN_USE);
	CHECK(sees("ab.") && strcmp(memory + 6 * STRIDE, "data") == 0);
	OK(doca_graph_instance_set_user_node_data(part, inner_function, (void *)'B'));
	OK(doca_graph_instance_submit(whole));
	CHECK(sees("aB!") && data_len(5) == 8 && data_len(6) == 4);

	CHECK(doca_graph_stop(outer) == DOCA_ERROR_IN_USE && doca_graph_destroy(outer) == DOCA_ERROR_BAD_STATE);
	OK(doca_graph_instance_destroy(whole));
	OK(doca_graph_instance_destroy(part));
	OK(doca_graph_stop(outer));
	OK(doca_graph_stop(inner));
	CHECK(doca_graph_destroy(inner) == DOCA_ERROR_IN_USE);
	OK(doca_graph_destroy(outer));
	OK(doca_graph_destroy(inner));
	doca_task_free(tasks[0]);
	doca_task_free(tasks[1]);
}

static void on_invalidated(struct doca_mmap_advise_task_invalidate_cache *own, union doca_data letter, union doca_data unused)
{
	struct doca_task *task = doca_mmap_advise_task_invalidate_cache_as_doca_task(own);

	(void)unused;
	note(doca_task_get_status(task) == DOCA_SUCCESS ? letter.u64 : '!');
	doca_task_free(task);
}

static void an_invalidation_needs_a_buffer(struct doca_dev *device)
{
	struct doca_mmap_advise_task_invalidate_cache *task;
	struct doca_mmap_advise *advise;

	OK(doca_mmap_advise_create(device, &advise));
	OK(doca_mmap_advise_task_invalidate_cache_set_conf(advise, on_invalidated, on_invalidated, 2));
	OK(doca_pe_connect_ctx(pe, doca_mmap_advise_as_ctx(advise)));
	OK(doca_ctx_start(doca_mmap_advise_as_ctx(advise)));
	for (int index = 0; index < 2; index++) {
		OK(doca_mmap_advise_task_invalidate_cache_alloc_init(advise, index ? NULL : bufs[0], (union doca_data){ .u64 = 'i' }, &task));
		OK(doca_task_submit(doca_mmap_advise_task_invalidate_cache_as_doca_task(task)));
	}
	CHECK(sees("i!") && strcmp(memory, "data") == 0);
	OK(doca_ctx_stop(doca_mmap_advise_as_ctx(advise)));
	OK(doca_mmap_advise_destroy(advise));
}

static void make_mistake(const char *name)
{
	if (strcmp(name, "unreported") == 0) {
		OK(doca_task_submit_ex(new_copy(0, 1, 'a'), DOCA_TASK_SUBMIT_FLAG_FLUSH | DOCA_TASK_SUBMIT_FLAG_OPTIMIZE_REPORTS));
		while (!doca_pe_progress(pe))
			;
	}
	for (int index = 1; index < COUNT; index++)
		OK(doca_task_submit(new_copy(0, index, '0' + index)));
	if (strcmp(name, "changed") == 0)
		memory[0]++;
	while (doca_pe_progress(pe))
		;
	puts(seen);
	memset(seen, 0, sizeof seen);
}

int main(int argc, char **argv)
{
	struct doca_dev *device = open_device(0);
	struct doca_buf_pool *pool;
	struct doca_mmap *mmap;

	OK(doca_mmap_create(&mmap));
	OK(doca_mmap_set_memrange(mmap, memory, sizeof memory));
	OK(doca_mmap_add_dev(mmap, device));
	pool = take_bufs(mmap);
	OK(doca_buf_set_data(bufs[0], strcpy(memory, "data"), 4));
	OK(doca_pe_create(&pe));
	OK(doca_dma_create(device, &dma));
	ctx = doca_dma_as_ctx(dma);
	OK(doca_dma_task_memcpy_set_conf(dma, on_copy, on_copy, COUNT));
	OK(doca_dma_set_ordered_completions(dma, argc > 2));
	OK(doca_ctx_set_state_changed_cb(ctx, on_state));
	OK(doca_pe_connect_ctx(pe, ctx));
	OK(doca_ctx_start(ctx));
	CHECK(sees("R"));

	if (argc > 1) {
		make_mistake(argv[1]);
	} else {
		copies_append_and_wait_for_a_flush_and_a_report();
		a_failed_copy_stops_its_context();
		graphs_run_in_order();
		an_invalidation_needs_a_buffer(device);
	}

	OK(doca_ctx_stop(ctx));
	OK(doca_dma_destroy(dma));
	OK(doca_pe_destroy(pe));
	for (int index = 0; index < COUNT; index++)
		OK(doca_buf_dec_refcount(bufs[index], NULL));
	OK(doca_buf_pool_destroy(pool));
	OK(doca_mmap_destroy(mmap));
	OK(doca_dev_close(device));
	OK(doca_dev_close(NULL));
	return 0;
}
