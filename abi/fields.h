/* SPDX-License-Identifier: MIT */
/*
 * Words of a guest's kernel that go with each of its captures, such as the running task's pid.
 * They stand in for the driver in a guest that has none: a task may be gone by the time that
 * dom0 sees its sample. Xen follows the pointers, and knows nothing of what they mean.
 */
#ifndef XENPROF_ABI_FIELDS_H
#define XENPROF_ABI_FIELDS_H

#define XENPROF_MAX_FIELDS 24
#define XENPROF_MAX_WORDS 32

/* The words that every such capture begins with. */
#define XENPROF_WORD_PER_CPU 0  /* the kernel's base for this vCPU's data: on x86, that of GS */
#define XENPROF_WORD_IP_FRAME 1 /* the guest's own number for the frame at the user's address */
#define XENPROF_FIRST_FIELD_WORD 2

/* The next word is the 8 bytes at an earlier word plus an offset, or 0 if that cannot be read. */
struct xenprof_field {
	uint64_t offset;
	uint32_t base; /* the earlier word's index */
	uint32_t reserved;
};

struct xenprof_fields {
	uint32_t count;
	uint32_t user_stack_end; /* the index of the word for that member of the context, or 0 */
	struct xenprof_field
		user_sp; /* its sum is the context's user_sp_address; base 0 for none */
	struct xenprof_field fields[XENPROF_MAX_FIELDS];
};

#endif
