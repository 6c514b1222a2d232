/* SPDX-License-Identifier: MIT */
/*
 * Words of a guest's kernel that go with each of its captures, such as the running task's pid.
 * They stand in for the driver in a guest that has none: a task may be gone by the time that
 * dom0 sees its sample. Xen follows the pointers, and knows nothing of what they mean.
 */
#ifndef XENPROF_ABI_FIELDS_H
#define XENPROF_ABI_FIELDS_H

/* The words that every such capture begins with. */
#define XENPROF_WORD_PER_CPU 0  /* the kernel's base for this vCPU's data: on x86, that of GS */
#define XENPROF_WORD_IP_FRAME 1 /* the guest's own number for the frame at the user's address */
#define XENPROF_FIRST_FIELD_WORD 2

#define XENPROF_MAX_WORDS 48
#define XENPROF_MAX_FIELDS (XENPROF_MAX_WORDS - XENPROF_FIRST_FIELD_WORD)
#define XENPROF_MAX_LASTING_WORDS 8
#define XENPROF_NR_KEYS 3

/*
 * The next word is the 8 bytes, of any alignment, at (an earlier word << shift) + offset. A base
 * of 0 is a null pointer, and is not followed.
 */
struct xenprof_field {
	uint64_t offset;
	uint32_t base; /* the earlier word's index */
	uint16_t shift;
	uint16_t is_for_kernel; /* if not 0, it is left unread while the vCPU is in user mode */
};

struct xenprof_fields {
	uint32_t id; /* given back with the words */
	uint32_t count;
	uint32_t flags; /* XENPROF_FIELDS_* */
	/* Words' indices, or 0 for none. */
	uint16_t user_ip;        /* the user's address, while the vCPU is in its kernel */
	uint16_t user_stack_end; /* for that member of the capture's context */
	uint16_t process;        /* tells one process from another, for XENPROF_CAPTURE_NEW */
	uint16_t process_code;   /* changes when that maps more code */
	/*
	 * The words from this index on, if it is not 0, lie in other pages and seldom change. While
	 * the earlier words that keys names are the same, they may be up to 100 ms old.
	 */
	uint8_t lasting;
	uint8_t keys[XENPROF_NR_KEYS];
	/*
	 * The frame of a top page table that maps the whole kernel for as long as it runs, or 0.
	 * The kernel's half is then read through it, since the vCPU's own table may leave that
	 * out. A PV vCPU needs none: Xen knows its kernel's table.
	 */
	uint64_t kernel_root;
	/*
	 * Where the kernel maps its frames in order for as long as it runs, or 0. The first
	 * XENPROF_DIRECT_MAP_BYTES from there need no page table, unless the guest is PV.
	 */
	uint64_t direct_map;
	struct xenprof_field user_sp; /* gives the context's user_sp_address; base 0 for none */
	struct xenprof_field fields[XENPROF_MAX_FIELDS];
};
/*
 * Find XENPROF_WORD_IP_FRAME, which costs a walk of the tables. In the kernel it is found just
 * after the word user_ip, so fields that follow it should come later than that.
 */
#define XENPROF_FIELDS_IP_FRAME 1
#define XENPROF_DIRECT_MAP_BYTES (1ULL << 40)

/* Xen takes no others. */
static inline _Bool xenprof_fields_are_valid(const struct xenprof_fields *fields)
{
	uint32_t i, words = XENPROF_FIRST_FIELD_WORD + fields->count;

	if (fields->count > XENPROF_MAX_FIELDS || fields->flags & ~XENPROF_FIELDS_IP_FRAME)
		return 0;
	for (i = 0; i < fields->count; i++)
		if (fields->fields[i].base >= XENPROF_FIRST_FIELD_WORD + i ||
		    fields->fields[i].shift >= 64)
			return 0;
	for (i = 0; fields->lasting && i < XENPROF_NR_KEYS; i++)
		if (fields->keys[i] >= fields->lasting)
			return 0;
	if (fields->lasting &&
	    (fields->lasting < XENPROF_FIRST_FIELD_WORD || fields->lasting <= fields->user_ip ||
	     words - fields->lasting > XENPROF_MAX_LASTING_WORDS))
		return 0;
	return fields->user_ip < words && fields->user_stack_end < words &&
	       fields->process < words && fields->process_code < words &&
	       fields->user_sp.base < words && fields->user_sp.shift < 64;
}

/* In a capture, after the segments' bytes. It is cut short after the last field's word. */
struct xenprof_words {
	uint32_t id; /* of the fields */
	uint32_t reserved;
	uint64_t known; /* a bit for each word that could be read; the others are 0 */
	uint64_t words[XENPROF_MAX_WORDS];
};
#define XENPROF_WORDS_BYTES(nr_fields) (8 * (2 + XENPROF_FIRST_FIELD_WORD + (nr_fields)))

_Static_assert(sizeof(struct xenprof_fields) == 792, "xenprof_fields is ABI");

#endif
