/* The C entries of the frozen image. */

__dpa_rpc__ uint64_t c_combine(int32_t negative, double real, struct Terms terms)
{
	return terms.first + terms.second * terms.third + (int64_t)(negative * real);
}

__dpa_global__ void c_squares(struct dpa_slice out)
{
	uint64_t rank = doca_dpa_dev_thread_rank();

	((uint64_t *)out.address)[rank] = rank * rank;
}

__dpa_rpc__ uint64_t c_notify(doca_dpa_dev_notification_completion_t notification)
{
	doca_dpa_dev_thread_notify(notification);
	return 0;
}
