#!/bin/bash
# Runs a cluster on this machine until Ctrl-C: PostgreSQL, four storage nodes in three zones, and two
# proxies. Its files are in a temporary folder, which goes when it stops.
#
#   APUS   the binary                                [apus, on the PATH]
#   PORT   the first of the seven ports that it uses [8080]
set -euo pipefail

apus=${APUS:-apus}
port=${PORT:-8080}
PATH=$PATH:$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
command -v "$apus" >/dev/null || { echo "There is no $apus; set APUS to the binary." >&2; exit 1; }
command -v initdb >/dev/null || { echo "This needs PostgreSQL 15 or later." >&2; exit 1; }

folder=$(mktemp -d -t apus-cluster-XXXXXX)
random() { od -An -N16 -tx1 /dev/urandom | tr -d ' \n'; }
# PostgreSQL refuses to run as root.
unprivileged() { (cd /; if [ "$EUID" = 0 ]; then runuser -u nobody -- "$@"; else "$@"; fi); }
stop() {
    # shellcheck disable=SC2046
    kill $(jobs -p) 2>/dev/null || true
    wait
    unprivileged pg_ctl stop --silent --mode=fast --pgdata "$folder/postgres" || true
    rm -rf "$folder"
}
trap stop EXIT
trap exit INT TERM

# Starts a process of Apus, and waits until it listens.
start() {
    local log=$folder/$1.log
    shift
    "$apus" "$@" >"$log" 2>&1 &
    until grep -qs 'listening on' "$log"; do
        kill -0 $! 2>/dev/null || { cat "$log" >&2; exit 1; }
        sleep 0.1
    done
}

password=$(random)
echo "$password" >"$folder/password"
[ "$EUID" != 0 ] || chown -R nobody "$folder"
unprivileged initdb --no-locale --auth=scram-sha-256 --username=apus --pwfile="$folder/password" \
    "$folder/postgres" >/dev/null
unprivileged pg_ctl start --silent --pgdata "$folder/postgres" --log "$folder/postgres.log" \
    -o "-p $((port + 6)) -h 127.0.0.1 -k ''" || { cat "$folder/postgres.log" >&2; exit 1; }

export APUS_CATALOG=postgres://apus:$password@127.0.0.1:$((port + 6))/postgres
APUS_CLUSTER_SECRET=$(random)
export APUS_CLUSTER_SECRET
for node in 0 1 2 3; do
    start "storage$node" storage --data "$folder/disk$node" --zone "z$((node % 3))" \
        --listen "127.0.0.1:$((port + 2 + node))"
done
key=$(random)
for proxy in 0 1; do
    APUS_USER=demo:demo:$key start "proxy$proxy" proxy --listen "127.0.0.1:$((port + proxy))"
done

cat <<END
The proxies are on ports $port and $((port + 1)), and the logs in $folder. In another shell:

  export ST_AUTH=http://127.0.0.1:$port/auth/v1.0 ST_USER=demo:demo ST_KEY=$key
  export APUS_CATALOG=$APUS_CATALOG
  export APUS_CLUSTER_SECRET=$APUS_CLUSTER_SECRET
  swift stat
  $apus status

Ctrl-C stops the cluster and deletes its data.
END
wait
