#!/bin/sh
# Creates the account and the folders. It is safe to run again, and changes no file in them.
set -e
PATH=/usr/sbin:/usr/bin:/sbin:/bin
state=/var/lib/weir

if ! id weir >/dev/null 2>&1; then
	if [ -f /etc/openwrt_release ]; then
		# shellcheck disable=SC1091
		(set +e && . /lib/functions.sh && user_add weir "" "$(group_add_next weir)" weir $state)
	elif command -v useradd >/dev/null; then
		groupadd --force --system weir
		useradd --system --gid weir --home-dir $state --no-create-home --shell /bin/false weir
	else
		grep -q '^weir:' /etc/group || addgroup -S weir
		adduser -S -D -H -h $state -s /bin/false -G weir weir
	fi
fi

# The agent reads its config and cannot change it. Other users see no secret kept beside it.
umask 022
mkdir -p /etc/weir/rules $state
chown root:weir /etc/weir
chmod 750 /etc/weir
chown weir:weir $state
chmod 700 $state
