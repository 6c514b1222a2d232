#!/bin/sh
# All of the page's checks, in Chromium and in Firefox.
. tests/cli/common
. "$root/tests/readers/common"

"$root/tests/readers/install" && make -s -C "$root" build/tools/busy_host || exit
example_recording lossy lossy
for BROWSER_NAME in chromium firefox-esr; do
	export BROWSER_NAME
	start_figures
	check_figures
	explore --all
done
finish
