#!/bin/sh
# Runs weir away from the checkout: from the .deb, and from make install in a clone of HEAD.
# It installs nothing on this machine.
set -eu
# shellcheck source=install/platforms/job.sh
. install/platforms/job.sh
need git dpkg-deb

git clone --quiet "file://$(pwd)" "$work/clone"
cd "$work/clone"
make --silent install DESTDIR="$work/made" PREFIX=/usr
make --silent dist TARGETS="linux_$(go env GOARCH)" FORMATS=deb
(cd dist && sha256sum --check --quiet SHA256SUMS)
dpkg-deb --extract dist/*.deb "$work/deb"
cd /
rm -rf "$work/clone"

broker
config=$work/deb/etc/weir/weir.yaml
sed -i "s#/var/lib/weir#$work/state#; s#tcp://127.0.0.1:1883#$url#" "$config"
rule "$work/deb/etc/weir/rules"

# job PROGRAM VALUE GROWTH
job() {
	"$1" run --config "$config" 2>>"$work/log" &
	agent=$!
	eventually "$1 is online" online
	reading "$2" "$3"
	kill $agent
	wait $agent || fail "the agent did not stop cleanly"
	agent=
	eventually "it said that it stopped" sh -c "tail -n 1 '$work/heard' | grep -q offline"
}
agent=
cleanup() { children="$children $agent"; }
job "$work/deb/usr/bin/weir" 10 null
job "$work/made/usr/bin/weir" 12 2
