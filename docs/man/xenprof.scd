xenprof(1)

# NAME

xenprof - system-wide profiler for Xen, and for any Linux

# SYNOPSIS

*xenprof* _command_ [_option_...]

# DESCRIPTION

*xenprof* samples every physical CPU of a Xen host, and tells how the time
divides between the hypervisor and each domain's kernel and programs. Recording
that needs root in dom0. A recording is one file, and can be read on any machine.

On any other Linux, a guest included, it samples through perf events: a command,
a process, or the whole machine. Your own command needs no root, if
_kernel.perf_event_paranoid_ is 2 or less.

A _passive_ guest runs nothing of ours. Its processes, functions and stacks are
named by reading its memory from dom0. An _active_ domain is named by the
*xenprof-agent*(8) that it runs. A _private_ guest is only counted, and its memory
is never read. With no list, dom0 is active and every guest is passive. A list of
active or passive guests leaves the others counted, and not named.

Samples come from the sampler, which is built into Xen or loaded as a live patch
for the length of a session; *xenprof sampler build* makes that patch. Without
it, guests can still be polled. In dom0, *--source* takes *counters*, *timer*,
*poll* and *perf*; elsewhere, only *perf*.

An option that takes a list adds up when it is repeated. Any other is refused if
it is given two values. A comma in a name is written *\\,*. A number is a domain's
id, *all* is every guest, and _NAME_*#* is the guest of that name. A list of domains
takes globs. *-o -* is standard output for *export*, *diff* and *stat*, and is
refused for a recording.

# EXAMPLES

Profile one command, on any Linux:

	xenprof record -- make++
xenprof report --call-graph

Profile the host for ten seconds, and see where the time went:

	xenprof record -d 10++
xenprof report

See the guests' containers and processes while a command runs:

	xenprof record -- ./load-test++
xenprof report --by=domain,container,process,symbol

Find last night's spike in the history that *serve* keeps, and name it:

	xenprof report --by=time++
xenprof diff --time=02:13:05+5s --against=before

Count each domain's hypercalls, exits and cache misses exactly, second by second:

	xenprof stat -I 1

See what guests' threads are blocked on, and where their vCPUs lost the CPU:

	xenprof report --blocked++
xenprof report --waiting --by=domain,process,symbol

Use the agents that there are, and stay out of some guests:

	xenprof record --active-domains=all --private-domains='vault,tenant-\*'

# COMMANDS

@COMMANDS@

# EXIT STATUS

0 on success, 2 for a wrong command line, and 1 for any other failure. By perf,
*record* exits with the status of its command.

# FILES

_xenprof.data_
	The recording, unless others are named. If it is not there, *report*, *export*
	and *diff --against* read the history.

_/var/lib/xenprof/_
	Live patches, one for each build of Xen.

_/var/lib/xenprof/history/_
	What *serve* keeps: a recording for each minute.

_/etc/xenprof/serve.conf_
	The settings of *serve*, as lines of _key_ = _value_. The keys are
	*frequency*, *source*, *max-size*, *max-age*, *active-domains*,
	*passive-domains*, *private-domains*, *listen* and *ca-file*; and for the
	stores *pyroscope* and *otlp*, _store_*-url*, _store_*-token-file*,
	_store_*-user* and _store_*-tenant*. _serve.md_ explains them.

_/run/xenprof/_
	The running session's lock and socket. An ordinary user's are in
	_$XDG\_RUNTIME\_DIR/xenprof/_, or else in _/tmp/xenprof-UID/_.

# SEE ALSO

*xenprof-agent*(8), *xl*(1), and the manual, which the packages install in
_/usr/share/doc/xenprof/docs/_. Start there with _slow-guest.md_ or _troubleshooting.md_.
