/* SPDX-License-Identifier: GPL-2.0-only */
/* The hypercall interface: a hypfs node that takes a struct xenprof_op. */
#include <xen/guest_access.h>
#include <xen/kernel.h>
#include <xen/nospec.h>

#include "common/control.h"
#include "common/runstates.h"
#include "common/session.h"
#include "x86/guest-memory.h"

static int read_text(const struct xenprof_read_text *op)
{
    XEN_GUEST_HANDLE_PARAM(void)
    to = guest_handle_from_ptr(_p(op->bytes), void);
    const uint8_t *text = _p(op->address);

    if ( !op->size || op->size > XENPROF_MAX_READ_TEXT ||
         !is_kernel_text(text) || !is_kernel_text(text + op->size - 1) )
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
