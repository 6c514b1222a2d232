// SPDX-License-Identifier: GPL-3.0-or-later
// Where a session's recordings are. DIRECTORY/samples/NAME.xenprof is its latest. Those that it
// was appended to are NAME+1.xenprof, NAME+2.xenprof and so on.
#pragma once

#include "lib/util/error.h"

#define XP_OP_SESSION_DIR "/var/lib/oprofile"
#define XP_OPERF_SESSION_DIR "oprofile_data"

/** Part 0 is the latest. The caller frees it. */
char *xp_op_session_file(const char *directory, const char *name, unsigned int part);
/** Those that exist, the latest first. Free them as g_strfreev() does. */
char **xp_op_session_files(const char *directory, const char *name);
/** Give a session another name, which must be free, or with NULL delete it. */
XP_RESULT xp_op_session_move(const char *directory, const char *name, const char *new_name);
/** Make the latest part an earlier one, so that another can be added. */
XP_RESULT xp_op_session_make_room(const char *directory, const char *name);
/** Undo that, unless a part has been added. */
XP_RESULT xp_op_session_take_back_room(const char *directory, const char *name);
