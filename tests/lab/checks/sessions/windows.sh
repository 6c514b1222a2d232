#!/bin/sh
# A guest that is laid out as Windows is (tests/lab/windows/), under a session with no options.
# lab-more: --xen stock --need 'payload hvm' --timeout 200
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh

install_payload
cat >/tmp/config <<END
name = 'win'; type = 'hvm'; memory = 32; vga = 'none'; vnc = 0; nographic = 1
firmware_override = '$(which pe-guest)'; bios = 'seabios'; bios_path_override = '/lab/hvm/bios-256k.bin'
device_model_version = 'qemu-xen'; device_model_override = '/usr/local/lib/lab-device-model'
END
xl create -q /tmp/config
file=/share/windows.xp domain=win
check "a session runs" xenprof record -d 4 -o $file
check "the guest is unharmed" sh -c "xl list win | grep -E ' [-r]----- '"
xl destroy win

select_rows process,pid,tid
between "samples have the right process and thread, in percent" "$(percent \
	'"\(.process) \(.pid) \(.tid)" | IN("System 4 12", "first.exe 1204 1212", "second.exe 2404 2412")' true)" 99 100
select_rows layer,image
same "each module is named, whether a list has it or not" \
	"$(echo "$rows" | natively jq -r '.[] | select(.layer != "xen" and .samples > 9) | "\(.layer):\(.image)"' | sort | xargs)" \
	"kernel:ntoskrnl.exe kernel:planted.sys user:first.exe user:plugin.dll user:second.exe"
select_rows end
between "stacks reach their thread's entry point, in percent" \
	"$(percent '.end == "complete"' '(.end // "") != ""')" 98 100

select_stacks --unit=samples
start='RtlUserThreadStart;Main;Outer'
driver="$start;ntdll.dll[^;]*;KiSystemCall64Shadow;NtDeviceIoControlFile;IofCallDriver;DriverEntry;DriverTransfer"
# has_chain NAME PROCESS CHAIN
has_chain() {
	between "$1, in percent" "$(stack_percent "^win;$2;$3 " "^win;$2;")" 3 100
}
has_chain "a system thread" System 'KiStartSystemThread;ExpWorkerThread;KeStallExecutionProcessor'
for process in first.exe second.exe; do
	has_chain "$process: a function with no export has no name" $process "$start;${process}[^;]*"
	has_chain "$process: an export below it" $process "$start;${process}[^;]*;Inner"
	has_chain "$process: a DLL" $process "$start;PluginWork"
	has_chain "$process: a driver, under a system call" $process "$driver"
	has_chain "$process: the kernel, under the driver" $process "$driver;KeStallExecutionProcessor"
	has_chain "$process: an interrupt of the driver" $process \
		"$driver;KiSoftwareInterrupt;KiDispatchInterrupt;ntoskrnl.exe[^;]*"
	has_chain "$process: Xen, under the driver" $process "$driver;DriverExitToXen;.*"
done
same "a function with no export is one row" \
	"$(grep -o ';KiDispatchInterrupt;ntoskrnl.exe[^; ]*' "$stacks" | sort -u | wc -l)" 1

select_rows build_id
for module in ntkrnlmp driver program; do
	key=$(grep "^$module.pdb/" /usr/local/bin/pe-guest.pdbs)
	named "$module.pdb is recorded as binutils reads it" ".build_id == \"$key\""
done
finish
