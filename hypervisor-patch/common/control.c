/* SPDX-License-Identifier: GPL-2.0-only */
/* The hypercall interface: a hypfs node that takes a struct xenprof_op. */
#include <xen/guest_access.h>
#include <xen/kernel.h>
#include <xen/nospec.h>
#include <xen/virtual_region.h>

#include "common/control.h"
#include "common/runstates.h"
#include "common/session.h"
#include "x86/guest-memory.h"

uint64_t xenprof_first_function;
const char *xenprof_function_list;

/* Not another live patch's code, which could be unloaded while it is read. */
static bool is_readable_text(const uint8_t *first, const uint8_t *last)
{
    const struct virtual_region *own = find_text_region(xenprof_first_function);

    if ( is_kernel_text(first) && is_kernel_text(last) )
        return true;

    return own && find_text_region((unsigned long)first) == own &&
           find_text_region((unsigned long)last) == own;
}

static int list_functions(uint64_t address)
{
    struct xenprof_functions *out = _p(address);
    XEN_GUEST_HANDLE_PARAM(void)
    first = guest_handle_from_ptr((void *)&out->first, void);
    XEN_GUEST_HANDLE_PARAM(void)
    list = guest_handle_from_ptr((void *)out->list, void);

    if ( !xenprof_function_list )
        return -ENOENT;

    if ( copy_to_guest(first, &xenprof_first_function, 1) ||
         copy_to_guest(list, xenprof_function_list,
                       strnlen(xenprof_function_list, sizeof(out->list) - 1) +
                           1) )
        return -EFAULT;

    return 0;
}

static int read_text(const struct xenprof_read_text *op)
{
    XEN_GUEST_HANDLE_PARAM(void)
    to = guest_handle_from_ptr(_p(op->bytes), void);
    const uint8_t *text = _p(op->address);

    if ( !op->size || op->size > XENPROF_MAX_READ_TEXT ||
         !is_readable_text(text, text + op->size - 1) )
        return -EINVAL;

    block_speculation();

    return copy_to_guest(to, text, op->size) ? -EFAULT : 0;
}

static int cf_check node_write(struct hypfs_entry_leaf *leaf,
                               XEN_GUEST_HANDLE_PARAM(const_void) from,
                               unsigned int size)
{
    XEN_GUEST_HANDLE_PARAM(void) to;
    struct xenprof_op op;
    int rc;

    /* Samples expose every domain, so an XSM policy cannot widen this. */
    if ( !is_control_domain(current->domain) )
        return -EPERM;

    if ( size != sizeof(op) )
        return -EACCES;

    if ( copy_from_guest(&op, from, 1) )
        return -EFAULT;

    if ( op.version != XENPROF_CONTROL_VERSION )
        return -EACCES;

    if ( op.cmd == XENPROF_OP_RUNSTATES )
        rc = xenprof_list_runstates(&op.u.runstates);
    else if ( op.cmd == XENPROF_OP_READ_FRAMES )
        rc = xenprof_read_frames(&op.u.read_frames);
    else if ( op.cmd == XENPROF_OP_READ_TEXT )
        rc = read_text(&op.u.read_text);
    else if ( op.cmd == XENPROF_OP_FUNCTIONS )
        rc = list_functions(op.u.functions);
    else
        rc = xenprof_session_op(&op);

    to = guest_handle_from_ptr(_p(op.result), void);
    if ( !rc && op.result && copy_to_guest(to, &op, 1) )
        rc = -EFAULT;

    return rc;
}

static const struct hypfs_funcs node_funcs = {
    .enter = hypfs_node_enter,
    .exit = hypfs_node_exit,
    .read = hypfs_read_leaf,
    .write = node_write,
    .getsize = hypfs_getsize,
    .findentry = hypfs_leaf_findentry,
};

/* Reading the node gives the interface's version. */
static const uint32_t version = XENPROF_CONTROL_VERSION;

struct hypfs_entry_leaf xenprof_node = {
    .e.type = XEN_HYPFS_TYPE_UINT,
    .e.encoding = XEN_HYPFS_ENC_PLAIN,
    .e.name = XENPROF_NODE,
    .e.size = sizeof(version),
    .e.max_size = sizeof(struct xenprof_op),
    .e.funcs = &node_funcs,
    .u.content = &version,
};
