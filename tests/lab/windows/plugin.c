// SPDX-License-Identifier: GPL-3.0-or-later
// A DLL of the PE guest that is in no loader's list, and has no PDB.
#include "spin.h"

EXPORTED void PluginWork(void)
{
	spin();
}
