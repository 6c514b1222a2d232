// SPDX-License-Identifier: GPL-3.0-or-later
// opcontrol's settings, which last from one call to the next.
#pragma once

#include <glib.h>
#include <popt.h>

#include "lib/util/error.h"

extern const struct poptOption xp_opcontrol_setting_options[];

enum xp_op_machine {
	XP_OP_DOM0,
	XP_OP_GUEST,
	XP_OP_NO_XEN
};

/** Load the settings, apply and check those on the command line, and save them if all are good. */
XP_RESULT xp_settings_update(enum xp_op_machine machine, GKeyFile **out);
/** Whether the command line had any. */
bool xp_settings_were_given(void);
/** The domain lists last only until the daemon is shut down. */
XP_RESULT xp_settings_forget_domains(GKeyFile *settings);

/** Where sessions are kept. Free it with g_free(). */
char *xp_settings_directory(GKeyFile *settings);
/** Whether the event is the kernel's own timer, with which a guest needs nothing of dom0. */
bool xp_settings_have_timer(GKeyFile *settings);
/** Add what they mean to `xenprof start`, or else to xenprof-agent. */
void xp_settings_add_arguments(GKeyFile *settings, bool is_for_start, GStrvBuilder *arguments);
void xp_settings_print(GKeyFile *settings);
