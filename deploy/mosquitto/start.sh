#!/bin/sh
# Starts Mosquitto with a private copy of the ACL, and an account for each password file in a folder.
# Usage: start.sh ACCOUNTS_FOLDER PRIVATE_FOLDER
set -eu
here=$(dirname "$0")
umask 077

for file in "$1"/*; do
    [ -s "$file" ] || { echo "$file: no password; run make-secrets.sh" >&2; exit 1; }
    printf '%s:%s\n' "${file##*/}" "$(cat "$file")"
done >"$2/askwhen.passwords"
mosquitto_passwd -U "$2/askwhen.passwords"
cat "$here/askwhen.acl" >"$2/askwhen.acl"

exec mosquitto -c "$here/mosquitto.conf"
