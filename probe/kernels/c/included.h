/* An entry that is not in the file which the compiler is given. */

__dpa_rpc__ uint64_t in_included_file(void)
{
	return 42;
}
