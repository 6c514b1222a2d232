# "WHOLE ALL": how many of a samply profile's samples reach a function that matches $outermost.
# $symbols[0] is the file of symbols beside the profile.
($symbols[0] | .string_table as $names | [.data[] | .symbol_table as $table | .debug_name as $file
	| .known_addresses[] | select($names[$table[.[1]].symbol] | test($outermost))
	| { key: "\($file) \(.[0])", value: true }] | from_entries) as $is_outermost
| .libs as $libs
| [.threads[] | . as $thread
	| [range(.frameTable.length) as $frame | .funcTable.resource[.frameTable.func[$frame]] as $resource
		| $resource >= 0 and
		$is_outermost["\($libs[.resourceTable.lib[$resource]].debugName) \(.frameTable.address[$frame])"]] as $frames
	| [foreach range(.stackTable.length) as $stack ({};
		.last = ($frames[$thread.stackTable.frame[$stack]] or .["\($thread.stackTable.prefix[$stack])"])
		| .["\($stack)"] = .last; .last)] as $stacks
	| .samples as $samples | range($samples.length)
	| select($samples.threadCPUDelta[.] > 0) # it also has samples of threads that sleep
	| $samples.stack[.] != null and $stacks[$samples.stack[.]]]
| "\(map(select(.)) | length) \(length)"
