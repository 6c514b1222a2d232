#!/bin/sh
# `xenprof top` in a real terminal, on the made-up host of tests/programs/tools/example_recording.c.
. tests/cli/common

start() {
	socket=$scratch/$1.socket
	terminal new-session -d -x 160 -y 20 "xenprof top $1; echo status \$?; sleep 20"
}

mkdir history
example_recording history/20231114T221320.000Z.xenprof plain 20
TZ=UTC start history
shows "a history shows its last seconds, and when they were" 'the last 5.0 s to 22:13:40 UTC'
shows "with the same rates" '^ +92\.0 +25\.0 .* web$'
terminal kill-server

example_recording plain plain
start plain
shows "domains, in percent of one CPU" '^ +92\.0 +25\.0 .* web$'
shows "Down and Enter go into a domain" '^web$' Down Enter
shows "which has its processes" ' httpd$'
shows "and a process its functions" ' user +httpd +parse$' Enter
shows "Space pauses" '^web > httpd  \[paused\]$' Space
terminal resize-window -x 30 -y 5
shows "a small window is redrawn" '^Up/Down move'
shows "Left goes back" '^All domains' Left Left
shows "q quits" '^status 0$' q
terminal kill-server

printf 'app 1 1.%s: 1000 cpu-clock: 10 %s (/lib/%s)\n' 0 same a 1 same a 2 same a 3 same b 4 same b 5 last c |
	xenprof import - -o twice 2>/dev/null
start twice
shows "a function in two images has two rows" ' b +same$' Enter Enter
terminal resize-window -x 100 -y 5
shows "and the cursor passes both" ' c +last$' j j
terminal kill-server

example_recording capped capped
start capped
shows "a guest's states add up" '^ +50\.0 .* 50\.0 +0\.0 +30\.0 +20\.0 .* db$'
shows "and one that is paused is shown" ' 0\.0 +0\.0 +0\.0 +100\.0 +sleeper$'
terminal kill-server

example_recording poll poll
start poll
shows "what polling cannot see is unknown" '^ +95\.0 +\? .* 95\.0 +5\.0 .* web$'
shows "and is headed so" 'unseen +run% unkn% '
terminal kill-server

example_recording lossy lossy
start lossy
shows "lost time is in a column" '^ +93\.5 +12\.5 +7\.5 +25\.0 +1\.0 +47\.5 .* web$'
terminal kill-server

example_recording hostile hostile
start hostile
shows "a hostile name stays text" '</script>.*x1b\[31m'
same "and colours nothing" "$(terminal capture-pane -p -e | grep -c "$(printf '\033')\[31m")" 0
terminal kill-server

refuses "without a terminal" 'needs a terminal' xenprof top plain
refuses "with -o" 'keeps no recording' xenprof top -o file
finish
