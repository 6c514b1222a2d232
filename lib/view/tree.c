// SPDX-License-Identifier: GPL-3.0-or-later
// Building a profile's call tree, with one node for all the addresses in a function.
#include "lib/view/tree.h"

#include "lib/profile/domain_order.h"
#include "lib/profile/keys.h"
#include "lib/profile/labels.h"
#include "lib/profile/spaces.h"

enum shape {
	BY_FUNCTION,
	BY_ADDRESS,
	OF_CALLS
};

struct builder {
	struct xp_profile *profile;
	struct xp_tree *tree;
	enum shape shape;
	uint32_t *function_of_frame;
	XP_ARRAY(uint32_t) first_children; // by node
	struct xp_intern later_children;
	XP_ARRAY(uint32_t) later_ids; // of those
	// The node that each stack last had, and the one above its outermost frame then.
	struct placement {
		uint32_t base, node;
	} * placements;
	const char *last_container, *last_heading;
	const char *cuts[XENPROF_NR_ENDS];
	// Neighbouring entries mostly have the same marks.
	struct recent_mark {
		const char *name;
		uint32_t parent, node;
	} recent[XP_NR_KINDS];
};

const char *xp_cut_label(struct xp_profile *profile, uint8_t end)
{
	if (end == XENPROF_END_NO_STACK || end == XENPROF_END_COMPLETE)
		return NULL;
	return xp_label_format(profile, "[cut: %s]", xp_stack_end_names[end]);
}

static uint32_t add_node(struct builder *builder, struct xp_node node)
{
	XP_PUSH(&builder->tree->nodes, node);
	XP_PUSH(&builder->first_children, 0);
	return builder->tree->nodes.count;
}

/** Most nodes have one child, which is found with no hashing. */
static uint32_t child(struct builder *builder, uint32_t parent, uint32_t function)
{
	const struct xp_node node = { .parent = parent, .function = function };
	const uint32_t first = builder->first_children.items[parent];

	if (!first) {
		const uint32_t id = add_node(builder, node);

		return builder->first_children.items[parent] = id;
	}
	if (xp_node_at(builder->tree, first)->function == function)
		return first;
	const uint32_t index = xp_intern(&builder->later_children, &node) - 1;

	if (index == builder->later_ids.count)
		XP_PUSH(&builder->later_ids, add_node(builder, node));
	return builder->later_ids.items[index];
}

/** A node that is not code. With no @name there is none, and this returns @parent. */
static uint32_t mark(struct builder *builder, uint32_t parent, const char *name, uint32_t kind)
{
	const struct xp_function function = { .name = name, .image = xp_no_label, .kind = kind };
	struct recent_mark *recent = &builder->recent[kind];

	if (!name || !*name)
		return parent;
	if (recent->name != name || recent->parent != parent)
		*recent = (struct recent_mark){
			.name = name,
			.parent = parent,
			.node = child(builder, parent,
			              xp_intern(&builder->tree->functions, &function)),
		};
	return recent->node;
}

static uint32_t function_of(struct builder *builder, uint32_t id)
{
	struct xp_profile *profile = builder->profile;

	if (builder->function_of_frame[id])
		return builder->function_of_frame[id];
	const struct xp_function function = { .name = xp_symbol_label(profile, id),
		                              .image = xp_image_label(profile, id),
		                              .kind = xp_frame_at(profile->recording, id)->layer,
		                              .frame = builder->shape == BY_ADDRESS ? id : 0 };

	return builder->function_of_frame[id] = xp_intern(&builder->tree->functions, &function);
}

static uint32_t place_guest_frames(struct builder *builder, uint32_t base, uint32_t stack)
{
	const struct xp_recording *recording = builder->profile->recording;
	uint32_t pending[XP_MAX_STACK_DEPTH];
	size_t count = 0;

	for (; stack && builder->placements[stack].base != base;
	     stack = xp_stack_at(recording, stack)->callers)
		pending[count++] = stack;
	uint32_t node = stack ? builder->placements[stack].node : base;

	while (count--) {
		node = child(builder, node,
		             function_of(builder, xp_stack_at(recording, pending[count])->frame));
		builder->placements[pending[count]] =
			(struct placement){ .base = base, .node = node };
	}
	return node;
}

/** NULL outside a container. */
static const char *container_heading(struct builder *builder, uint32_t cgroup)
{
	const char *container = xp_label_of_container(builder->profile, cgroup, false);

	if (container != builder->last_container)
		builder->last_heading =
			*container ? xp_label_format(builder->profile, "[container %s]", container)
				   : NULL;
	builder->last_container = container;
	return builder->last_heading;
}

static uint32_t place(struct builder *builder, const struct xp_entry *entry)
{
	struct xp_profile *profile = builder->profile;
	const struct xp_recording *recording = profile->recording;
	const struct xp_site *site = xp_entry_site(profile, entry);
	// A process's heading also keeps [idle] from being the caller of its code.
	const bool has_headings = builder->shape != OF_CALLS || entry->layer >= XP_LAYER_IDLE;
	const struct xp_thread *thread = has_headings ? xp_entry_thread(profile, entry) : NULL;
	uint32_t node = mark(builder, 0,
	                     profile->domains[has_headings ? entry->domain : profile->host].label,
	                     XP_KIND_DOMAIN);
	uint32_t xen_frames[XP_MAX_STACK_DEPTH], stack = site->stack;
	size_t count = 0;

	// A node for each bare address would say nothing more than the address space above it.
	if (xp_entry_has_only_space(profile, entry) && !xp_stack_at(recording, stack)->callers)
		stack = 0;
	if (entry->layer >= XP_LAYER_IDLE)
		node = mark(builder, node, xp_layer_placeholders[entry->layer], entry->layer);
	for (; stack && xp_stack_is_in_xen(recording, stack);
	     stack = xp_stack_at(recording, stack)->callers)
		xen_frames[count++] = xp_stack_at(recording, stack)->frame;
	if (thread && thread->cgroup)
		node = mark(builder, node, container_heading(builder, thread->cgroup),
		            XP_KIND_CONTAINER);
	if (has_headings)
		node = mark(builder, node, xp_process_label(profile, entry), XP_KIND_PROCESS);
	// The code that an interrupt happened to stop is not its caller.
	if (entry->domain != profile->host)
		node = place_guest_frames(
			builder, mark(builder, node, builder->cuts[site->guest_end], XP_KIND_CUT),
			stack);
	node = mark(builder, node, xp_labels_of_cause(profile, &site->cause).frame, XP_KIND_CAUSE);
	if (count)
		node = mark(builder, node, builder->cuts[site->xen_end], XP_KIND_CUT);
	else if (entry->layer < XP_LAYER_IDLE && (!stack || entry->layer == XP_LAYER_XEN))
		node = mark(builder, node, xp_layer_placeholders[entry->layer], entry->layer);
	while (count--)
		node = child(builder, node, function_of(builder, xen_frames[count]));
	return node;
}

static void place_in_order(struct builder *builder)
{
	const struct xp_profile *profile = builder->profile;

	xp_intern_reserve(&builder->later_children,
	                  XP_MIN(profile->entries.count, profile->recording->stacks.count));
	for (size_t i = 0; i < profile->entries.count; i++)
		builder->tree->node_of_entry[i] = place(builder, &profile->entries.items[i]);
}

/** Domains share no nodes, and those of one domain fit in the caches. */
static void place_by_domain(struct builder *builder)
{
	const struct xp_profile *profile = builder->profile;
	const struct xp_entry *entries = profile->entries.items;
	XP_AUTO(xp_domain_order)
	order = xp_domain_order_new(profile, entries, profile->entries.count);
	uint32_t domain = 0;

	for (size_t i; xp_domain_order_next(order, &i);) {
		if (entries[i].domain != domain) {
			domain = entries[i].domain;
			xp_intern_clear(&builder->later_children);
			builder->later_ids.count = 0;
		}
		builder->tree->node_of_entry[i] = place(builder, &entries[i]);
	}
}

static struct xp_tree *build(struct xp_profile *profile, enum shape shape)
{
	const struct xp_recording *recording = profile->recording;
	XP_AUTO_FREE uint32_t *functions =
		xp_alloc(recording->frames.count + 1, sizeof(*functions));
	XP_AUTO_FREE struct placement *placements =
		xp_alloc(recording->stacks.count + 1, sizeof(*placements));
	struct xp_tree *tree = xp_alloc(1, sizeof(*tree));
	struct builder builder = { .profile = profile,
		                   .tree = tree,
		                   .shape = shape,
		                   .function_of_frame = functions,
		                   .placements = placements };

	tree->functions.key_size = sizeof(struct xp_function);
	builder.later_children.key_size = sizeof(struct xp_node);
	XP_PUSH(&builder.first_children, 0);
	tree->node_of_entry = xp_alloc(profile->entries.count, sizeof(*tree->node_of_entry));
	for (size_t end = 0; end < XENPROF_NR_ENDS; end++)
		builder.cuts[end] = xp_cut_label(profile, end);
	if (shape == OF_CALLS)
		place_in_order(&builder);
	else
		place_by_domain(&builder);
	xp_intern_clear(&builder.later_children);
	free(builder.first_children.items);
	free(builder.later_ids.items);
	return tree;
}

struct xp_tree *xp_tree_build(struct xp_profile *profile)
{
	return build(profile, BY_FUNCTION);
}

struct xp_tree *xp_tree_build_by_address(struct xp_profile *profile)
{
	return build(profile, BY_ADDRESS);
}

struct xp_tree *xp_tree_build_of_calls(struct xp_profile *profile)
{
	return build(profile, OF_CALLS);
}

void xp_tree_drop(struct xp_tree **tree)
{
	if (!*tree)
		return;
	xp_intern_clear(&(*tree)->functions);
	free((*tree)->nodes.items);
	free((*tree)->node_of_entry);
	free(XP_TAKE(*tree));
}

size_t xp_tree_path(const struct xp_tree *tree, uint32_t node, uint32_t *functions)
{
	size_t count = 0;

	for (; node; node = xp_node_at(tree, node)->parent)
		functions[count++] = xp_node_at(tree, node)->function;
	return count;
}

struct xp_amount *xp_tree_self(const struct xp_tree *tree, const struct xp_profile *profile)
{
	struct xp_amount *amounts = xp_alloc(tree->nodes.count + 1, sizeof(*amounts));

	for (size_t i = 0; i < profile->entries.count; i++)
		xp_amount_add(&amounts[tree->node_of_entry[i]], profile->entries.items[i].amount);
	return amounts;
}

void xp_tree_walk(const struct xp_tree *tree,
                  void (*visit)(void *context, uint32_t node, bool is_entering), void *context)
{
	XP_AUTO_FREE uint32_t *first_child = xp_alloc(tree->nodes.count + 1, sizeof(uint32_t));
	XP_AUTO_FREE uint32_t *next_sibling = xp_alloc(tree->nodes.count + 1, sizeof(uint32_t));

	for (uint32_t node = tree->nodes.count; node; node--) {
		next_sibling[node] = first_child[xp_node_at(tree, node)->parent];
		first_child[xp_node_at(tree, node)->parent] = node;
	}
	for (uint32_t node = first_child[0]; node;) {
		visit(context, node, true);
		uint32_t next = first_child[node];

		for (; !next && node; node = xp_node_at(tree, node)->parent) {
			visit(context, node, false);
			next = next_sibling[node];
		}
		node = next;
	}
}
