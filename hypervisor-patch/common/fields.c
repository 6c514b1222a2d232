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

/* Those whose words are from @index to before @end. */
static void read_range(struct guest_walk *walk,
                       const struct xenprof_fields *fields, unsigned int index,
                       unsigned int end, bool user, struct xenprof_words *out)
{
    const struct xenprof_field *field =
        &fields->fields[index - XENPROF_FIRST_FIELD_WORD];
    uint64_t *word = &out->words[index], *const last = &out->words[end];
    uint64_t bit = 1UL << index, known = 0;

    for ( ; word < last; word++, field++, bit <<= 1 )
    {
        unsigned long address = address_of(out, field);

        if ( address && !(user && field->is_for_kernel) &&
             read_guest_word(walk, address, word) )
            known |= bit;
    }

    out->known |= known;
}

void xenprof_fields_tick(struct sampler_cpu *c)
{
    unsigned int i;

    for ( i = 0; i < NR_LASTING; i++ )
        c->lasting[i].policy = NULL;
}

/* Like read_range(), but from this CPU's last reading if that had these keys.
 */
static void read_lasting(struct guest_walk *walk, const struct policy *policy,
                         unsigned int sequence, unsigned int index,
                         unsigned int end, struct xenprof_words *out)
{
    const struct xenprof_fields *fields = &policy->fields;
    struct lasting_words *slot =
        &walk->lasting[(word_at(out, fields->keys[0]) + walk->hash) %
                       NR_LASTING];
    uint64_t differs = slot->policy != policy || slot->sequence != sequence;
    unsigned int i;

    for ( i = 0; i < XENPROF_NR_KEYS; i++ )
    {
        uint64_t key = word_at(out, fields->keys[i]);

        differs |= slot->keys[i] ^ key;
        slot->keys[i] = key;
    }

    if ( differs )
    {
        read_range(walk, fields, index, end, false, out);
        slot->policy = policy;
        slot->sequence = sequence;
        slot->known = out->known >> index;
        for ( i = 0; i < end - index; i++ )
            slot->words[i] = out->words[index + i];
    }
    else
    {
        out->known |= slot->known << index;
        for ( i = 0; i < end - index; i++ )
            out->words[index + i] = slot->words[i];
    }
}

unsigned int xenprof_read_fields(struct guest_walk *walk,
                                 const struct policy *policy,
                                 unsigned int sequence, unsigned long per_cpu,
                                 struct xenprof_capture *capture,
                                 struct xenprof_words *out)
{
    const struct xenprof_fields *fields = &policy->fields;
    unsigned int count =
        min(ACCESS_ONCE(fields->count), XENPROF_MAX_FIELDS + 0U);
    unsigned int next = XENPROF_FIRST_FIELD_WORD, end = next + count;
    unsigned int user_ip = ACCESS_ONCE(fields->user_ip);
    unsigned int lasting = ACCESS_ONCE(fields->lasting);
    bool user = capture->flags & XENPROF_CAPTURE_USER_MODE;
    bool wants_frame = fields->flags & XENPROF_FIELDS_IP_FRAME;

    /* Whole, so that a field that is changing cannot lead to Xen's stack. */
    *out = (struct xenprof_words){ .id = fields->id };

    if ( per_cpu )
        set_word(out, XENPROF_WORD_PER_CPU, per_cpu);

    if ( wants_frame && user )
        find_ip_frame(walk, capture->regs[XENPROF_REG_IP], out);
    else if ( wants_frame && user_ip >= next && user_ip < end )
    {
        read_range(walk, fields, next, user_ip + 1, user, out);
        find_ip_frame(walk, out->words[user_ip], out);
        next = user_ip + 1;
    }

    if ( lasting >= next && lasting < end &&
         end - lasting <= XENPROF_MAX_LASTING_WORDS )
    {
        read_range(walk, fields, next, lasting, user, out);
        read_lasting(walk, policy, sequence, lasting, end, out);
    }
    else
        read_range(walk, fields, next, end, user, out);

    if ( fields->user_sp.base )
        capture->context.user_sp_address = address_of(out, &fields->user_sp);
    if ( fields->user_stack_end )
        capture->context.user_stack_end = word_at(out, fields->user_stack_end);

    return XENPROF_WORDS_BYTES(count);
}

bool xenprof_is_new_process(struct policy *policy,
                            const struct xenprof_words *words)
{
    const struct xenprof_fields *fields = &policy->fields;
    uint64_t process = word_at(words, fields->process);
    uint64_t code =
        fields->process_code ? word_at(words, fields->process_code) : 0;
    uint64_t hash = process * 0x9e3779b97f4a7c15UL;
    uint32_t *slot = &policy->processes[hash >> 56], tag = (hash >> 24) + code;

    BUILD_BUG_ON(ARRAY_SIZE(policy->processes) != 1 << 8);

    if ( !fields->process || !process || ACCESS_ONCE(*slot) == tag )
        return false;

    ACCESS_ONCE(*slot) = tag;

    return true;
}
