/* The machine that a program is built for. The SDK of a DPU defines DOCA_ARCH_DPU above this line. */
#ifndef DPA_RS_DOCA_BUILD_CONFIG_H
#define DPA_RS_DOCA_BUILD_CONFIG_H

#if !defined(DOCA_ARCH_DPU) && !defined(DOCA_ARCH_HOST)
#define DOCA_ARCH_HOST
#endif

#if defined(__aarch64__) && !defined(DOCA_ARCH_ARM)
#define DOCA_ARCH_ARM
#elif defined(__x86_64__) && !defined(DOCA_ARCH_X86)
#define DOCA_ARCH_X86
#endif

/* The software device is a BlueField-3. */
#define DOCA_ARCH_DPU_BF2 false

#endif
