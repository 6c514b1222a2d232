# SPDX-License-Identifier: GPL-3.0-or-later
# A guest's disk with a program in each of several languages.
# shellcheck shell=bash

# The compilers are Debian 12's. The runtimes are Debian 13's, whose Python has perf trampolines.
build_runtimes() {
	local PATH=/usr/bin:/usr/sbin:/sbin:/bin programs=$ROOT/tests/programs

	unpack_sysroot trixie root "$@"
	unpack trixie root python3.13-minimal libpython3.13-{minimal,stdlib} node-{acorn,cjs-module-lexer,minimatch,undici}
	rm -rf root/usr/share/{doc,man,locale,icu} root/usr/lib/jvm/*/lib/server/classes_*.jsa
	mkdir root/app
	cp "$programs"/runtimes/work.{js,py} root/app/
	c++ -O2 -o root/app/cpp "$programs/runtimes/work.cpp"
	rustc -O -o root/app/rust "$programs/runtimes/work.rs"
	javac -d root/app "$programs/runtimes/Work.java"
	export GOCACHE=$PWD/go-cache
	go build -o root/app/go "$programs/runtimes/work.go"
	go build -o root/app/go-stripped -ldflags='-s -w' "$programs/runtimes/work.go"
	mke2fs -q -t ext4 -O ^has_journal -b 4096 -d root image "$(($(du -sm root | cut -f1) + 64))M"
	rm -r go-cache
}

runtimes_piece() {
	local name packages=(nodejs openjdk-21-jre-headless python3.13) inputs

	inputs=$(cat "$ROOT"/tests/programs/runtimes/* | digest)
	for name in "${packages[@]}"; do
		inputs+=$(package_field trixie "$name" Version)
	done
	piece runtimes "$inputs" build_runtimes "${packages[@]}"
}
