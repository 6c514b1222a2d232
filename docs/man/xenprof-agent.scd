xenprof-agent(8)

# NAME

xenprof-agent - name a Xen guest's samples for the profiler in dom0

# SYNOPSIS

*xenprof-agent* [_option_...]

# DESCRIPTION

*xenprof*(1) names most Linux guests from their memory, with no agent. An agent
adds the symbols that are on the guest's disk, processes on a kernel without BTF,
and a recording for the guest's owner.

The agent runs as root in a guest, usually as _xenprof-agent.service_. It
announces itself in xenstore and sleeps until a session in dom0 lists the guest
in *--active-domains*. It then receives that guest's samples, and no others,
through shared memory, and answers with process, cgroup and function names. It
needs no IP network, and may start before or during a session.

With the _xenprof_ kernel module it knows exactly which thread each sample
belongs to. Without it, it uses the kernel's context-switch records.

# OPTIONS

@OPTIONS@

# SEE ALSO

*xenprof*(1)
