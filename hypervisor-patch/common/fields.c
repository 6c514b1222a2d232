/* SPDX-License-Identifier: GPL-2.0-only */
/* Following a guest kernel's pointers from its per-CPU base. */
#include "common/fields.h"

static uint64_t word_at(const struct xenprof_words *words, unsigned int index)
{
    return words->words[min(index, XENPROF_MAX_WORDS - 1U)];
}

static void set_word(struct xenprof_words *words, unsigned int index,
                     uint64_t value)
{
    words->words[index] = value;
    words->known |= 1UL << index;
}

/* 0 if the base is. */
static unsigned long address_of(const struct xenprof_words *words,
                                const struct xenprof_field *field)
{
    uint64_t base = word_at(words, field->base);

    return base ? (base << (field->shift % 64)) + field->offset : 0;
}

static void find_ip_frame(struct guest_walk *walk, unsigned long ip,
                          struct xenprof_words *words)
{
    unsigned long frame;

    if ( (long)ip > 0 && xenprof_guests_own_frame(walk, ip, &frame) )
        set_word(words, XENPROF_WORD_IP_FRAME, frame);
}

unsigned int xenprof_read_fields(struct guest_walk *walk,
                                 const struct xenprof_fields *fields,
                                 unsigned long per_cpu,
                                 struct xenprof_capture *capture,
                                 struct xenprof_words *out)
{
    unsigned int count =
        min(ACCESS_ONCE(fields->count), XENPROF_MAX_FIELDS + 0U);
    bool user = capture->flags & XENPROF_CAPTURE_USER_MODE;
    bool wants_frame = fields->flags & XENPROF_FIELDS_IP_FRAME;
    unsigned int user_ip = wants_frame && !user ? fields->user_ip : 0;
    unsigned int i;

    /* Whole, so that a field that is changing cannot lead to Xen's stack. */
    *out = (struct xenprof_words){ .id = fields->id };

    if ( per_cpu )
        set_word(out, XENPROF_WORD_PER_CPU, per_cpu);

    if ( wants_frame && user )
        find_ip_frame(walk, capture->regs[XENPROF_REG_IP], out);

    for ( i = 0; i < count; i++ )
    {
        unsigned long address = address_of(out, &fields->fields[i]);
        unsigned long value;

        if ( !address || !read_guest_word(walk, address, &value) )
            continue;

        set_word(out, XENPROF_FIRST_FIELD_WORD + i, value);
        if ( XENPROF_FIRST_FIELD_WORD + i == user_ip )
            find_ip_frame(walk, value, out);
    }

    if ( fields->user_sp.base )
        capture->context.user_sp_address = address_of(out, &fields->user_sp);
    if ( fields->user_stack_end )
        capture->context.user_stack_end = word_at(out, fields->user_stack_end);

    return XENPROF_WORDS_BYTES(count);
}
