/* Finding and opening devices. */
#ifndef DPA_RS_DOCA_DEV_H
#define DPA_RS_DOCA_DEV_H

#include <stdint.h>

#include <doca_error.h>
#include <doca_types.h>

DOCA_BEGIN_C

struct doca_dev;
struct doca_dev_rep;
struct doca_devinfo;
struct doca_devinfo_rep;

enum doca_devinfo_rep_filter {
	DOCA_DEVINFO_REP_FILTER_ALL = 0,
	DOCA_DEVINFO_REP_FILTER_NET = 2,
	DOCA_DEVINFO_REP_FILTER_EMULATED = 4,
};

#define DOCA_DEVINFO_VUID_SIZE 128
#define DOCA_DEVINFO_IPV4_ADDR_SIZE 4
#define DOCA_DEVINFO_IPV6_ADDR_SIZE 16
#define DOCA_DEVINFO_MAC_ADDR_SIZE 6
#define DOCA_DEVINFO_IFACE_NAME_SIZE 256
#define DOCA_DEVINFO_IBDEV_NAME_SIZE 64
#define DOCA_DEVINFO_PCI_ADDR_SIZE 13
#define DOCA_DEVINFO_PCI_BDF_SIZE 8
#define DOCA_DEVINFO_REP_VUID_SIZE 128
#define DOCA_DEVINFO_REP_PCI_ADDR_SIZE 13
#define DOCA_DEVINFO_REP_PCI_BDF_SIZE 8

/* Lists the devices. */
doca_error_t doca_devinfo_create_list(struct doca_devinfo ***list, uint32_t *count);

/* Frees a list. Devices that were opened from it stay open. */
doca_error_t doca_devinfo_destroy_list(struct doca_devinfo **list);

/* Copies the device's InfiniBand name to `name`. */
doca_error_t doca_devinfo_get_ibdev_name(const struct doca_devinfo *info, char *name, uint32_t size);

/* Copies the name of the device's network interface to `name`. */
doca_error_t doca_devinfo_get_iface_name(const struct doca_devinfo *info, char *name, uint32_t size);

/* Copies the device's PCI address to `address`, which must hold DOCA_DEVINFO_PCI_ADDR_SIZE bytes. */
doca_error_t doca_devinfo_get_pci_addr_str(const struct doca_devinfo *info, char *address);

/* Tells whether the device has this PCI address, written with or without the domain. */
doca_error_t doca_devinfo_is_equal_pci_addr(
	const struct doca_devinfo *info, const char *address, uint8_t *equal);

/* Tells whether the device is a physical, virtual or scalable function. DOCA 3.0 lacks this call. */
doca_error_t doca_devinfo_get_pci_func_type(const struct doca_devinfo *info, enum doca_pci_func_type *kind);

/* Returns the number of a scalable function. DOCA 3.0 lacks this call. */
doca_error_t doca_devinfo_get_sf_index(const struct doca_devinfo *info, uint32_t *index);

/* Tells whether the device can list network representors. That distinguishes a DPU from a host. */
doca_error_t doca_devinfo_rep_cap_is_filter_net_supported(
	const struct doca_devinfo *info, uint8_t *supported);

/* Opens a device. Each open needs its own close. */
doca_error_t doca_dev_open(struct doca_devinfo *info, struct doca_dev **dev);

/* Closes a device. The last close fails while any object still uses the device. */
doca_error_t doca_dev_close(struct doca_dev *dev);

/* Returns the description of an open device. */
struct doca_devinfo *doca_dev_as_devinfo(const struct doca_dev *dev);

/* Lists a device's representors. On the DPU, each device has one: that of the host's function on its port. */
doca_error_t doca_devinfo_rep_create_list(
	struct doca_dev *dev, int filter, struct doca_devinfo_rep ***list, uint32_t *count);

/* Frees a list of representors. */
doca_error_t doca_devinfo_rep_destroy_list(struct doca_devinfo_rep **list);

/* Copies a representor's unique ID to `vuid`. */
doca_error_t doca_devinfo_rep_get_vuid(const struct doca_devinfo_rep *info, char *vuid, uint32_t size);

/* Tells whether the representor has this PCI address. */
doca_error_t doca_devinfo_rep_is_equal_pci_addr(
	const struct doca_devinfo_rep *info, const char *address, uint8_t *equal);

/* Opens a representor. */
doca_error_t doca_dev_rep_open(struct doca_devinfo_rep *info, struct doca_dev_rep **rep);

/* Copies the IPv4 address at which peers reach the device, in network byte order. */
doca_error_t doca_devinfo_get_ipv4_addr(const struct doca_devinfo *info, uint8_t *address, uint32_t size);

/* Copies the IPv6 address at which peers reach the device, if it has one. */
doca_error_t doca_devinfo_get_ipv6_addr(const struct doca_devinfo *info, uint8_t *address, uint32_t size);

/* Copies the device's MAC address. */
doca_error_t doca_devinfo_get_mac_addr(const struct doca_devinfo *info, uint8_t *address, uint32_t size);

/* Returns the LID of an InfiniBand port. The software device's ports are Ethernet, so this fails. */
doca_error_t doca_devinfo_get_lid(const struct doca_devinfo *info, uint16_t *lid);

/* Returns the number of the device's function within its card. */
doca_error_t doca_devinfo_get_vhca_id(const struct doca_devinfo *info, uint16_t *id);

/* Returns the port's nominal rate in bits a second. */
doca_error_t doca_devinfo_get_active_rate(const struct doca_devinfo *info, uint64_t *rate);

/* Tells whether the device can plug emulated PCI devices in. The software device cannot. */
doca_error_t doca_devinfo_cap_is_hotplug_manager_supported(
	const struct doca_devinfo *info, uint8_t *supported);

/* Tells whether the device can delay notifications to batch them. The software device cannot. */
doca_error_t doca_devinfo_cap_is_notification_moderation_supported(
	const struct doca_devinfo *info, uint8_t *supported);

/* Tells whether doca_dev_accelerate_resource_reclaim works. It does not on the software device. */
doca_error_t doca_devinfo_cap_is_accelerate_resource_reclaim_supported(
	const struct doca_devinfo *info, uint8_t *supported);

/* Not modelled. Makes the driver keep the device's memory for the next process. */
doca_error_t doca_dev_accelerate_resource_reclaim(struct doca_dev *dev);

/* Tells whether the device can list representors of every kind. */
doca_error_t doca_devinfo_rep_cap_is_filter_all_supported(
	const struct doca_devinfo *info, uint8_t *supported);

/* Tells whether the device can list the representors of emulated PCI devices. */
doca_error_t doca_devinfo_rep_cap_is_filter_emulated_supported(
	const struct doca_devinfo *info, uint8_t *supported);

/* Copies the name of a representor's network interface. */
doca_error_t doca_devinfo_rep_get_iface_name(const struct doca_devinfo_rep *info, char *name, uint32_t size);

/* Tells whether the representor's function was plugged in at run time. */
doca_error_t doca_devinfo_rep_get_is_hotplug(const struct doca_devinfo_rep *info, uint8_t *is_hotplug);

/* Copies the PCI address of the representor's function. */
doca_error_t doca_devinfo_rep_get_pci_addr_str(const struct doca_devinfo_rep *info, char *address);

/* Tells whether the representor's function is physical, virtual or scalable. */
doca_error_t doca_devinfo_rep_get_pci_func_type(
	const struct doca_devinfo_rep *info, enum doca_pci_func_type *kind);

/* Returns the number of the representor's function within its card. */
doca_error_t doca_devinfo_rep_get_vhca_id(const struct doca_devinfo_rep *info, uint16_t *id);

/* Returns the description of an open representor. */
struct doca_devinfo_rep *doca_dev_rep_as_devinfo(struct doca_dev_rep *rep);

/* Closes a representor. */
doca_error_t doca_dev_rep_close(struct doca_dev_rep *rep);

DOCA_END_C

#endif
