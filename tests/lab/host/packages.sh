# SPDX-License-Identifier: GPL-3.0-or-later
# Debian's packages, through a private apt state for each suite. Needs no root.
# shellcheck shell=bash

# The system's own mirror for the archive with this label.
mirror() {
	# shellcheck disable=SC2016 # apt expands it
	apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sed -n 1p
}

# A suite is for amd64, unless it is written like bookworm-arm64.
architecture_of() {
	[[ $1 = *-* ]] && echo "${1#*-}" || echo amd64
}

apt_sources() {
	local suite=${1%-*} main security type key

	key="[arch=$(architecture_of "$1") signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
	main=$(mirror Debian)
	security=$(mirror Debian-Security)
	[ -n "$main" ] || die "apt knows no Debian mirror; run 'apt-get update' as root"
	for type in deb deb-src; do
		echo "$type $key $main $suite main"
		# Bullseye is here for its old kernel: updates dropped hypercall_page.
		if [[ -n $security && $suite != @(bullseye|sid|experimental) ]]; then
			echo "$type $key $security $suite-security main"
		fi
	done
}

# run_apt SUITE apt-get|apt-cache ARG...
run_apt() {
	local state=$CACHE/apt/$1 tool=$2 architecture

	architecture=$(architecture_of "$1")
	shift 2
	"$tool" -o Dir::Etc::sourcelist="$state/sources.list" -o Dir::Etc::sourceparts=/dev/null \
		-o Dir::Etc::preferences=/dev/null -o Dir::Etc::preferencesparts=/dev/null \
		-o Dir::State="$state" -o Dir::State::status=/dev/null -o Dir::Cache="$state" \
		-o Dir::Cache::pkgcache=packages.bin -o APT::Default-Release= \
		-o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=true \
		-o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
		-o Acquire::Languages=none -o Acquire::Retries=3 "$@"
}

# Fetch a suite's index once. It then fixes every version until --update.
need_index() (
	local state=$CACHE/apt/$1

	[ -d "$state/answers" ] || lock "apt-$1"
	[ ! -d "$state/answers" ] || return 0
	say "fetching the package index of $1"
	mkdir -p "$state/lists/partial" "$state/archives/partial"
	apt_sources "$1" >"$state/sources.list"
	run_apt "$1" apt-get -qq --error-on=any update >&2
	mkdir "$state/answers"
)

forget_indexes() {
	rm -rf "$CACHE"/apt/*/answers
}

# package_field SUITE PACKAGE FIELD, remembered so that a warm run starts no apt.
package_field() {
	local answer=$CACHE/apt/$1/answers/$2

	if [ ! -e "$answer" ]; then
		need_index "$1"
		run_apt "$1" apt-cache show --no-all-versions "$2" >"$answer.$BASHPID" ||
			die "Debian $1 has no package $2"
		mv "$answer.$BASHPID" "$answer"
	fi
	sed -n "s/^$3: //p" "$answer"
}

download_failed() {
	die "a download failed; if Debian has replaced that version, run tests/lab/run --update"
}

# enter_files DEB INFO-DIR: what dpkg-shlibdeps needs, to tell which package a library is from.
enter_files() {
	local name file

	name=$(dpkg-deb -f "$1" Package)
	dpkg-deb --fsys-tarfile "$1" | tar -t | sed 's|^\.||; s|/$||; s|^$|/.|' >"$2/$name.list"
	for file in $(dpkg-deb --ctrl-tarfile "$1" | tar -t | grep -oE 'shlibs$|symbols$'); do
		dpkg-deb --info "$1" "$file" >"$2/$name.$file"
	done
}

# unpack SUITE DIR PACKAGE...: if DIR has a dpkg database, they are entered in it.
unpack() {
	local suite=$1 dir=$2 debs deb

	shift 2
	need_index "$suite"
	debs=$(mktemp -d -p "$PWD")
	(cd "$debs" && run_apt "$suite" apt-get -q download "$@") || download_failed
	mkdir -p "$dir"
	for deb in "$debs"/*.deb; do
		dpkg-deb --fsys-tarfile "$deb" | tar -x -C "$dir" --keep-directory-symlink
		[ -d "$dir/var/lib/dpkg/info" ] || continue
		printf '%s\n' 'Status: install ok installed' "$(dpkg-deb -f "$deb")" '' >>"$dir/var/lib/dpkg/status"
		enter_files "$deb" "$dir/var/lib/dpkg/info"
	done
	rm -r "$debs"
}

# unpack_file SUITE PACKAGE PATH: print one file, reading no further than needed.
unpack_file() {
	run_apt "$1" apt-get -q download "$2" >&2 || download_failed
	tar -xO --occurrence -f <(dpkg-deb --fsys-tarfile "$2"_*.deb) ".$3"
	rm "$2"_*.deb
}

# closure_of SUITE PACKAGE...: these, and all that they depend on.
closure_of() {
	local suite=$1

	shift
	need_index "$suite"
	run_apt "$suite" apt-get -s --no-install-recommends install "$@" |
		awk '$1 == "Inst" { print $2 }'
}

# libraries_of SUITE PACKAGE...: the libraries among those.
libraries_of() {
	closure_of "$@" | awk '/^(lib|zlib)/ && !/python|perl/'
}

# unpack_source SUITE BINARY-PACKAGE DIR: the source that it was built from.
unpack_source() {
	need_index "$1"
	mkdir download
	(cd download && run_apt "$1" apt-get -q source --download-only "$2") || download_failed
	dpkg-source --no-copy -x download/*.dsc "$3"
	rm -r download
}
