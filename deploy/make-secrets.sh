#!/bin/sh
# Makes each secret that is missing: the token, Grafana's password, and a password for each account in the ACL.
set -eu
cd "$(dirname "$0")"

# The outer folder keeps other users out. The files must be readable by the containers' own users.
umask 022
mkdir -p secrets/mqtt
chmod 700 secrets

for name in token grafana $(sed -n 's|^user  *\([[:alnum:]_.-]*\).*|mqtt/\1|p' mosquitto/askwhen.acl); do
    if [ ! -s "secrets/$name" ]; then
        od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"secrets/$name"
        echo "Made secrets/$name"
    fi
done
