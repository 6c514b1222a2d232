// SPDX-License-Identifier: GPL-3.0-or-later
// The PE guest's program.
#include "spin.h"

IMPORTED void NtDeviceIoControlFile(void);
IMPORTED void PluginWork(void);

EXPORTED void Inner(void)
{
	spin();
}

INTERNAL void middle(void)
{
	spin();
	Inner();
}

EXPORTED void Outer(void)
{
	middle();
	PluginWork();
	NtDeviceIoControlFile();
}

EXPORTED void Main(void)
{
	Outer();
}
