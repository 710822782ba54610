/* What the host programs of these tests share. */
#include <stdio.h>
#include <stdlib.h>

#include <doca_dev.h>
#include <doca_dpa.h>

#define CHECK(fact) \
	do { \
		if (!(fact)) { \
			fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #fact); \
			exit(1); \
		} \
	} while (0)
#define OK(call) CHECK((call) == DOCA_SUCCESS)

extern struct doca_dpa_app *test_app;

static inline struct doca_dev *open_device(unsigned index)
{
	struct doca_devinfo **list;
	struct doca_dev *device;
	uint32_t count;

	OK(doca_devinfo_create_list(&list, &count));
	OK(doca_dev_open(list[index], &device));
	OK(doca_devinfo_destroy_list(list));
	return device;
}

static inline struct doca_dpa *start_dpa(struct doca_dev *device)
{
	struct doca_dpa *dpa;

	OK(doca_dpa_create(device, &dpa));
	OK(doca_dpa_set_app(dpa, test_app));
	OK(doca_dpa_start(dpa));
	return dpa;
}
