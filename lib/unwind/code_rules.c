// SPDX-License-Identifier: GPL-3.0-or-later
// Following every path through a function, when an address in it is first asked about.
#include "lib/unwind/code_rules.h"

#include <string.h>

#include "lib/arch/registry.h"
#include "lib/symbols/section.h"
#include "lib/util/hash.h"
#include "lib/util/intern.h"

#define MAX_FUNCTION_BYTES (1 << 20)
#define MAX_PARTS 2 // a function, and what the compiler moved out as cold
#define CACHE_BITS 12
#define COLD ".cold"

struct xp_code_rules {
	const struct xp_symtab *symbols, *more_symbols;
	xp_code_reader *read;
	const void *context;
	struct xp_intern starts;     // of the symbols that have been followed
	XP_ARRAY(uint32_t *) tables; // for each of those: each byte's rule plus one, or 0; or NULL
	XP_ARRAY(struct xp_unwind_rule) rules;
	struct {
		uint64_t address;
		uint32_t id;
	} cache[1 << CACHE_BITS];
};

struct node {
	uint64_t address;
	struct xp_instruction instruction;
	uint8_t size;
	bool is_reached, is_doubtful, never_returns;
	uint32_t previous; // the node that falls through to it, plus one
	uint32_t state;    // before it. Most nodes share theirs with the one before
};

struct part {
	struct xp_section code;
	uint32_t *nodes; // for each byte, the one that starts there plus one
};

struct path {
	uint64_t address;
	uint32_t previous;
	bool is_doubtful; // it follows a call on another stack, which is seldom meant to return
	uint32_t state;
};

struct analysis {
	const struct xp_code_rules *rules;
	uint64_t start;
	size_t nr_parts;
	struct part parts[MAX_PARTS];
	XP_ARRAY(struct node) nodes;
	XP_ARRAY(struct xp_stack_state) states;
	XP_ARRAY(struct path) paths; // still to be followed
};

static struct part *add_part(struct analysis *analysis, const struct xp_symbol *symbol)
{
	if (analysis->nr_parts == MAX_PARTS || symbol->size > MAX_FUNCTION_BYTES)
		return NULL;
	XP_AUTO_FREE uint8_t *bytes = xp_alloc(symbol->size, 1);

	if (!analysis->rules->read(analysis->rules->context, symbol->address, bytes, symbol->size))
		return NULL;
	analysis->parts[analysis->nr_parts] = (struct part){
		.code = { .address = symbol->address,
		          .size = symbol->size,
		          .bytes = XP_TAKE(bytes) },
		.nodes = xp_alloc(symbol->size, sizeof(uint32_t)),
	};
	return &analysis->parts[analysis->nr_parts++];
}

static struct part *find_part(struct analysis *analysis, uint64_t address)
{
	for (struct part *part = analysis->parts; part < analysis->parts + analysis->nr_parts;
	     part++)
		if (address - part->code.address < part->code.size)
			return part;
	return NULL;
}

static void decode(struct analysis *analysis, const struct part *part, struct node *node)
{
	struct xp_instruction *instruction = &node->instruction;
	const size_t offset = node->address - part->code.address;

	node->size = xp_host_arch->decode_instruction(
		part->code.bytes + offset, part->code.size - offset, node->address, instruction);
	// Retpolines, and the code that fills the return predictor, call into themselves.
	if (instruction->flow == XP_FLOW_CALL && instruction->target != analysis->start &&
	    find_part(analysis, instruction->target))
		*instruction = (struct xp_instruction){ .flow = XP_FLOW_JUMP,
			                                .target = instruction->target,
			                                .effect = XP_EFFECT_PUSH,
			                                .from = XP_NO_REGISTER };
}

/** NULL where @path leaves the function. */
static struct node *find_node(struct analysis *analysis, const struct path *path)
{
	const struct part *part = find_part(analysis, path->address);
	struct xp_symbol symbol;

	if (!part && !path->previous &&
	    xp_symtab_lookup(analysis->rules->symbols, path->address, &symbol) &&
	    strstr(symbol.name, COLD))
		part = add_part(analysis, &symbol);
	if (!part)
		return NULL;
	uint32_t *id = &part->nodes[path->address - part->code.address];

	if (!*id) {
		XP_PUSH(&analysis->nodes, (struct node){ .address = path->address });
		*id = analysis->nodes.count;
		decode(analysis, part, &analysis->nodes.items[*id - 1]);
	}
	return &analysis->nodes.items[*id - 1];
}

/** Two paths disagree at @node. If one came from a call or a trap, that one does not return. */
static bool blame_call(const struct analysis *analysis, const struct node *node)
{
	while (node->previous) {
		struct node *previous = &analysis->nodes.items[node->previous - 1];
		const enum xp_flow flow = previous->instruction.flow;

		if ((flow == XP_FLOW_CALL || flow == XP_FLOW_TRAP) && !previous->never_returns)
			return previous->never_returns = true;
		if (flow != XP_FLOW_PADDING)
			break;
		node = previous;
	}
	return false;
}

/** Keep @state, unless it is the same as state @like. */
static uint32_t add_state(struct analysis *analysis, const struct xp_stack_state *state,
                          uint32_t like)
{
	if (!memcmp(state, &analysis->states.items[like], sizeof(*state)))
		return like;
	XP_PUSH(&analysis->states, *state);
	return analysis->states.count - 1;
}

/** Returns whether @path tells anything new of @node, and then goes on with what both agree on. */
static bool join(struct analysis *analysis, const struct node *node, struct path *path)
{
	struct xp_stack_state state = analysis->states.items[node->state];

	if (node->state == path->state ||
	    !xp_stack_state_join(&state, &analysis->states.items[path->state]))
		return false;
	path->state = add_state(analysis, &state, node->state);
	return true;
}

static void execute(struct analysis *analysis, const struct xp_instruction *instruction,
                    struct path *path)
{
	const struct xp_stack_state *before = &analysis->states.items[path->state];

	if (!xp_stack_state_may_change(before, instruction))
		return;
	struct xp_stack_state state = *before;

	path->is_doubtful |= instruction->flow == XP_FLOW_CALL &&
	                     xp_stack_state_rule(&state).cfa.reg == XP_NO_REGISTER;
	xp_stack_state_step(&state, instruction);
	path->state = add_state(analysis, &state, path->state);
}

/** Go on until nothing more is learnt. False means that all must be followed again. */
static bool follow(struct analysis *analysis, struct path path)
{
	for (struct node *node; (node = find_node(analysis, &path));) {
		const struct xp_instruction *instruction = &node->instruction;
		const struct xp_stack_state *states = analysis->states.items;

		if (node->is_reached && path.is_doubtful)
			break;
		node->previous = path.previous ?: node->previous;
		if (node->is_reached && !node->is_doubtful) {
			if (xp_stack_states_conflict(&states[node->state], &states[path.state]) &&
			    blame_call(analysis, node))
				return false;
			if (!join(analysis, node, &path))
				break;
		}
		node->state = path.state;
		node->is_reached = true;
		node->is_doubtful = path.is_doubtful;
		execute(analysis, instruction, &path);
		if (instruction->flow == XP_FLOW_BRANCH || instruction->flow == XP_FLOW_JUMP)
			XP_PUSH(&analysis->paths, (struct path){ .address = instruction->target,
			                                         .is_doubtful = path.is_doubtful,
			                                         .state = path.state });
		if (instruction->flow == XP_FLOW_JUMP || instruction->flow == XP_FLOW_STOP ||
		    node->never_returns)
			break;
		path.address += node->size;
		path.previous = node - analysis->nodes.items + 1;
	}
	return true;
}

static bool follow_all(struct analysis *analysis)
{
	for (size_t i = 0; i < analysis->nodes.count; i++)
		analysis->nodes.items[i].is_reached = false;
	analysis->paths.count = analysis->states.count = 0;
	XP_PUSH(&analysis->states, xp_stack_state_at_entry());
	XP_PUSH(&analysis->paths, (struct path){ .address = analysis->start });
	while (analysis->paths.count)
		if (!follow(analysis, analysis->paths.items[--analysis->paths.count]))
			return false;
	return true;
}

/** The place for the table of the symbol at @start. */
static uint32_t **table_of(struct xp_code_rules *rules, uint64_t start)
{
	const uint32_t id = xp_intern(&rules->starts, &start);

	if (id > rules->tables.count)
		XP_PUSH(&rules->tables, NULL);
	return &rules->tables.items[id - 1];
}

/** Each state gives two rules: for any instruction, and for a call. */
static void keep_rules(struct xp_code_rules *rules, const struct analysis *analysis)
{
	const uint32_t first = rules->rules.count + 1;

	for (size_t i = 0; i < analysis->states.count; i++) {
		struct xp_unwind_rule *pair = XP_EXTEND(&rules->rules, 2);

		pair[0] = pair[1] = xp_stack_state_rule(&analysis->states.items[i]);
		pair[1].is_call = true;
	}
	for (size_t k = 0; k < analysis->nr_parts; k++) {
		const struct xp_section *code = &analysis->parts[k].code;
		uint32_t **place = table_of(rules, code->address);

		free(*place);
		*place = xp_alloc(code->size, sizeof(**place));
		for (size_t i = 0; i < analysis->nodes.count; i++) {
			const struct node *node = &analysis->nodes.items[i];
			const uint64_t offset = node->address - code->address;

			if (!node->is_reached || offset >= code->size)
				continue;
			(*place)[offset] = first + 2 * node->state;
			if (node->instruction.flow == XP_FLOW_CALL)
				(*place)[offset + node->size - 1] = first + 2 * node->state + 1;
		}
	}
}

static void analyse(struct xp_code_rules *rules, const struct xp_symbol *function)
{
	struct analysis analysis = { .rules = rules, .start = function->address };

	// Each round but the last finds a call that never returns.
	for (bool is_done = !add_part(&analysis, function); !is_done;)
		is_done = follow_all(&analysis);
	keep_rules(rules, &analysis);
	for (size_t i = 0; i < analysis.nr_parts; i++) {
		free((void *)analysis.parts[i].code.bytes);
		free(analysis.parts[i].nodes);
	}
	free(analysis.nodes.items);
	free(analysis.states.items);
	free(analysis.paths.items);
}

/** A cold part runs on the frame of the function that it is named after, as FILE#NAME.cold. */
static bool find_hot_part(const struct xp_symtab *symbols, struct xp_symbol *symbol)
{
	const char *cold = strstr(symbol->name, COLD);

	if (!cold)
		return true;
	XP_AUTO_FREE char *name = xp_format("%.*s", (int)(cold - symbol->name), symbol->name);
	const char *file_end = strrchr(name, '#');
	const uint64_t address = xp_symtab_find(symbols, name)
	                                 ?: file_end ? xp_symtab_find(symbols, file_end + 1)
	                                             : 0;

	return xp_symtab_lookup(symbols, address, symbol);
}

static uint32_t find_id(struct xp_code_rules *rules, uint64_t address)
{
	struct xp_symbol symbol;

	if (!xp_symtab_lookup(rules->symbols, address, &symbol) &&
	    !(rules->more_symbols && xp_symtab_lookup(rules->more_symbols, address, &symbol)))
		return 0;
	struct xp_symbol hot = symbol;

	if (!xp_intern_find(&rules->starts, &symbol.address) && find_hot_part(rules->symbols, &hot))
		analyse(rules, &hot);
	const uint32_t *table = *table_of(rules, symbol.address);

	return table ? table[address - symbol.address] : 0;
}

const struct xp_unwind_rule *xp_code_rules_find(struct xp_code_rules *rules, uint64_t address)
{
	typeof(*rules->cache) *cached = &rules->cache[xp_hash_address(address, CACHE_BITS)];

	if (cached->address != address) {
		cached->address = address;
		cached->id = find_id(rules, address);
	}
	return cached->id ? &rules->rules.items[cached->id - 1] : NULL;
}

struct xp_code_rules *xp_code_rules_new(const struct xp_symtab *symbols, xp_code_reader *read,
                                        const void *context)
{
	struct xp_code_rules *rules = xp_alloc(1, sizeof(*rules));

	rules->symbols = symbols;
	rules->read = read;
	rules->context = context;
	rules->starts.key_size = sizeof(uint64_t);
	return rules;
}

void xp_code_rules_add(struct xp_code_rules *rules, const struct xp_symtab *symbols)
{
	rules->more_symbols = symbols;
}

void xp_code_rules_drop(struct xp_code_rules **pointer)
{
	struct xp_code_rules *rules = XP_TAKE(*pointer);

	if (!rules)
		return;
	for (size_t i = 0; i < rules->tables.count; i++)
		free(rules->tables.items[i]);
	xp_intern_clear(&rules->starts);
	free(rules->tables.items);
	free(rules->rules.items);
	free(rules);
}
