@NAME@(1)

# NAME

@NAME@ - OProfile's command of that name, for xenprof

# DESCRIPTION

*@NAME@* takes OProfile's spellings and does the work through *xenprof*(1),
so that existing scripts go on working. An option that has no meaning here is
accepted, and says why.

# OPTIONS

@OPTIONS@

# FILES

_./oprofile_data/samples_
	Where *operf* writes, and where the reading commands look first.

_/var/lib/oprofile/samples_
	Where *opcontrol* writes, and where they look next.

# SEE ALSO

*xenprof*(1)
