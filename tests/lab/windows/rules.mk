# SPDX-License-Identifier: GPL-3.0-or-later
# The PE guest: five modules, built by LLVM as Microsoft's tools would, in a loader that Xen boots.

PE_SOURCE := tests/lab/windows
PE_FILES := $(addprefix build/windows/,ntoskrnl.exe driver.sys ntdll.dll plugin.dll program.exe)
PE_COMPILE := clang --target=x86_64-pc-windows-msvc -O2 -Wall -Werror -ffreestanding \
	-fasynchronous-unwind-tables -mno-stack-arg-probe -mgeneral-regs-only -MMD -MP -c
# Linking a module also makes the library for importing from it.
PE_LINK = lld-link /nologo /nodefaultlib /subsystem:native /brepro /out:$@ \
	$(filter %.obj,$^) $(addsuffix .lib,$(basename $(filter-out %.obj,$^)))
with_pdb = /debug /pdb:$(@D)/$(1).pdb '/pdbaltpath:D:\build\$(1).pdb'

build/windows/%.obj: $(PE_SOURCE)/%.c
	@mkdir -p $(@D)
	$(PE_COMPILE) $< -o $@

build/windows/%.obj: $(PE_SOURCE)/%.S
	@mkdir -p $(@D)
	$(PE_COMPILE) $< -o $@

build/windows/ntoskrnl.exe: build/windows/ntoskrnl.obj build/windows/ntoskrnl-entry.obj
	$(PE_LINK) /entry:KiSystemStartup $(call with_pdb,ntkrnlmp)
build/windows/driver.sys: build/windows/driver.obj build/windows/ntoskrnl.exe
	$(PE_LINK) /entry:DriverEntry $(call with_pdb,driver)
build/windows/ntdll.dll: build/windows/ntdll.obj
	$(PE_LINK) /dll /noentry $(call with_pdb,ntdll)
build/windows/plugin.dll: build/windows/plugin.obj
	$(PE_LINK) /dll /noentry
build/windows/program.exe: build/windows/program.obj build/windows/forms.obj \
	build/windows/ntdll.dll build/windows/plugin.dll
	$(PE_LINK) /entry:Main $(call with_pdb,program)

lab-programs: build/lab/pe-guest build/lab/pe-guest.pdbs
build/lab/pe-guest: $(addprefix $(PE_SOURCE)/,boot.c loader.c loader.h layout.h) $(PE_FILES)
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O1 -ffreestanding -mgeneral-regs-only -fno-stack-protector \
		-fno-pie -no-pie -static -nostdlib -Wl,-Ttext-segment=0x100000 $(filter %.c,$^) -o $@

# Their PDBs' identities, as binutils reads them.
build/lab/pe-guest.pdbs: $(PE_FILES)
	@mkdir -p $(@D)
	objdump -p $^ | sed -n 's/.*RSDS signature \(.*\) age \(.*\) pdb .*\\\(.*\))/\3\/\U\1\2/p' >$@

build/sanitized/$(PE_SOURCE)/loader.o: $(PE_FILES)
build/sanitized/all.a: $(call objects,sanitized,tests/unit/windows/pe_rig.c tests/unit/windows/single_step.c)
build/unit/windows/namer_test: build/sanitized/$(PE_SOURCE)/loader.o | build/lab/pe-guest.pdbs
build/lab/pe-rules: build/libxenprof.a
