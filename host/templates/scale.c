/* Each file in this folder is built for the DPA, with the types of src/shared.rs declared. */
#include <dpaintrin.h>

/* Multiplies each word, with the threads taking turns. */
__dpa_global__ void scale(struct Job job)
{
	uint64_t *words = (uint64_t *)job.words.address;

	for (uint64_t i = doca_dpa_dev_thread_rank(); i < job.words.len; i += doca_dpa_dev_num_threads())
		words[i] *= job.factor;
	/* Without this, a card may give the host's copy the old words. */
	__dpa_thread_memory_writeback();
}
