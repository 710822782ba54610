/* The DPA's address map. A section that does not fit its region fails the link. */
MEMORY
{
	text (rx) : ORIGIN = 0x40000000, LENGTH = 128M
	data (rw) : ORIGIN = 0x80000000, LENGTH = 128M
}

SECTIONS
{
	.text : { *(.text .text.*) } > text
	.rodata : { *(.rodata .rodata.* .srodata .srodata.*) } > text
	.data : { *(.data .data.* .sdata .sdata.*) } > data
	.bss : { *(.sbss .sbss.* .bss .bss.* COMMON) } > data
	/DISCARD/ : { *(.dpa.meta .eh_frame .eh_frame_hdr .comment .llvmbc .llvmcmd) }
}
