// SPDX-License-Identifier: GPL-3.0-or-later
// Reading an x86-64 instruction from its text. Its destination is its last operand.
#include "lib/arch/x86_instruction.h"

#include <ctype.h>
#include <string.h>

#include "lib/arch/x86_regs.h"

struct operand {
	enum {
		OTHER,
		REGISTER,
		PART_OF_REGISTER,
		MEMORY, // at a register plus a number
		IMMEDIATE,
		ADDRESS
	} kind;
	uint8_t reg;
	int64_t number;
};

struct word {
	const char *start;
	size_t length;
};

static bool is(struct word word, const char *name)
{
	return *word.start == *name && word.length == strlen(name) &&
	       !memcmp(word.start, name, word.length);
}

static bool starts(struct word word, const char *prefix)
{
	return *word.start == *prefix && !strncmp(word.start, prefix, strlen(prefix));
}

/** @name follows a percent sign. */
static struct operand parse_register(const char *name)
{
	static const char legacy[][2] = { "ax", "dx", "cx", "bx", "si", "di", "bp", "sp" };
	const char *core = name + (*name == 'r' || *name == 'e');

	if (*name == 'r' && isdigit(name[1])) {
		const bool is_long = isdigit(name[2]);

		return (struct operand){ .kind = isalpha(name[2 + is_long]) ? PART_OF_REGISTER
			                                                    : REGISTER,
			                 .reg = is_long ? 10 + name[2] - '0' : name[1] - '0' };
	}
	for (size_t reg = 0; *core && reg < XP_COUNT(legacy); reg++)
		if (core[0] == legacy[reg][0] &&
		    (core[1] == legacy[reg][1] ||
		     (reg <= XP_X86_BX && (core[1] == 'l' || core[1] == 'h'))))
			return (struct operand){ .kind = *name == 'r' ? REGISTER : PART_OF_REGISTER,
				                 .reg = reg };
	return (struct operand){ .reg = XP_NO_REGISTER };
}

/** It ends at @end. */
static struct operand parse_operand(const char *text, const char *end)
{
	struct operand operand = { .reg = XP_NO_REGISTER };
	char *rest;

	if (*text == '%')
		return parse_register(text + 1);
	operand.number = strtoull(text + (*text == '$'), &rest, 16);
	if (rest == end && rest > text) {
		operand.kind = *text == '$' ? IMMEDIATE : ADDRESS;
	} else if (rest[0] == '(' && rest[1] == '%' && !memchr(rest, ',', end - rest)) {
		const struct operand base = parse_register(rest + 2);

		if (base.kind == REGISTER) {
			operand.kind = MEMORY;
			operand.reg = base.reg;
		}
	}
	return operand;
}

static uint8_t whole_register(struct operand operand)
{
	return operand.kind == REGISTER ? operand.reg : XP_NO_REGISTER;
}

static enum xp_flow flow_of(struct word name, struct operand last)
{
	if (starts(name, "call"))
		return XP_FLOW_CALL;
	if (starts(name, "jmp"))
		return last.kind == ADDRESS ? XP_FLOW_JUMP : XP_FLOW_STOP;
	if (starts(name, "j") || starts(name, "loop"))
		return XP_FLOW_BRANCH;
	if (starts(name, "ret") || starts(name, "iret") || starts(name, "lret") ||
	    starts(name, "sysret") || starts(name, "ljmp") || is(name, "int3") || is(name, "(bad)"))
		return XP_FLOW_STOP;
	if (starts(name, "ud"))
		return XP_FLOW_TRAP;
	// 66 90 is printed as an exchange of %ax with itself.
	return starts(name, "nop") || (is(name, "xchg") && strstr(name.start, "%ax,%ax"))
	               ? XP_FLOW_PADDING
	               : XP_FLOW_NEXT;
}

static struct xp_instruction effect(enum xp_effect kind, uint8_t to, uint8_t from, int64_t offset)
{
	return (struct xp_instruction){ .effect = kind, .to = to, .from = from, .offset = offset };
}

static struct xp_instruction effect_of(struct word name, struct operand first, struct operand last)
{
	const bool is_move = is(name, "mov");

	if (starts(name, "push"))
		return effect(XP_EFFECT_PUSH, XP_NO_REGISTER, whole_register(last), 0);
	if (starts(name, "pop") && !is(name, "popcnt"))
		return effect(XP_EFFECT_POP, whole_register(last), XP_NO_REGISTER, 0);
	if (starts(name, "leave"))
		return effect(XP_EFFECT_LEAVE, XP_NO_REGISTER, XP_NO_REGISTER, 0);
	if (is_move && last.kind == MEMORY)
		return effect(XP_EFFECT_STORE, last.reg, whole_register(first), last.number);
	if ((last.kind != REGISTER && last.kind != PART_OF_REGISTER) || is(name, "cmp") ||
	    is(name, "test") || is(name, "bt"))
		return (struct xp_instruction){ .effect = XP_EFFECT_NONE };
	if (last.kind == REGISTER && first.kind == MEMORY && (is_move || is(name, "lea")))
		return effect(is_move ? XP_EFFECT_LOAD : XP_EFFECT_ADD, last.reg, first.reg,
		              first.number);
	if (last.kind == REGISTER && is_move)
		return effect(XP_EFFECT_ADD, last.reg, whole_register(first), 0);
	if (last.kind == REGISTER && first.kind == IMMEDIATE) {
		if (is(name, "and"))
			return effect(XP_EFFECT_ALIGN, last.reg, last.reg, 0);
		if (is(name, "add") || is(name, "sub"))
			return effect(XP_EFFECT_ADD, last.reg, last.reg,
			              is(name, "add") ? first.number
			                              : -(int64_t)(int32_t)first.number);
	}
	return effect(XP_EFFECT_ADD, last.reg, XP_NO_REGISTER, 0);
}

static bool is_prefix(struct word word)
{
	return starts(word, "rep") || starts(word, "rex") || is(word, "lock") || is(word, "cs") ||
	       is(word, "ds") || is(word, "data16") || is(word, "addr32") || is(word, "bnd") ||
	       is(word, "notrack");
}

struct xp_instruction xp_x86_parse_instruction(const char *text)
{
	struct word name;

	do {
		name = (struct word){ .start = text, .length = strcspn(text, " ") };
		text += name.length;
		text += strspn(text, " ");
	} while (*text && is_prefix(name));
	const char *end = text + strcspn(text, " "), *last_start = end;

	for (int depth = 0; last_start > text && (depth || last_start[-1] != ','); last_start--)
		depth += (last_start[-1] == ')') - (last_start[-1] == '(');
	const struct operand last = parse_operand(last_start, end);
	const enum xp_flow flow = flow_of(name, last);

	if (flow != XP_FLOW_NEXT)
		return (struct xp_instruction){ .flow = flow,
			                        .target = last.kind == ADDRESS ? last.number : 0,
			                        .returns = starts(name, "ret") ||
			                                   (starts(name, "jmp") &&
			                                    strstr(text, "(%rip)")) };
	return effect_of(name, last_start > text ? parse_operand(text, last_start - 1) : last,
	                 last);
}
