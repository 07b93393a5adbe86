# Source this to start a throwaway PostgreSQL + pgvector and Redis (Valkey) on loopback, until the shell exits.
# It sets AIDE_DATABASE_URL and AIDE_REDIS_URL. The programs come from conda-forge, as Debian has no pgvector.
export programs=${STORES_PREFIX:-${TMPDIR:-/tmp}/aide-stores}
[ -x "$programs/bin/valkey-server" ] ||
  micromamba create -q -y -p "$programs" -c conda-forge --override-channels postgresql pgvector valkey-server

free_port() { python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'; }
export stores=$(mktemp -d) pg_port=$(free_port) redis_port=$(free_port)
as_postgres() { # PostgreSQL refuses to run as root
  if [ "$(id -u)" = 0 ]; then runuser -u nobody -- env -C / "$programs/bin/$@"; else "$programs/bin/$@"; fi
}
start_postgres() {
  as_postgres pg_ctl -D "$stores/pg" -l "$stores/pg.log" -w -s start \
    -o "-p $pg_port -k $stores -h 127.0.0.1 -N 300 ${POSTGRES_OPTIONS:-}"
}
stop_postgres() { as_postgres pg_ctl -D "$stores/pg" -s -m immediate stop; }
start_redis() {
  "$programs/bin/valkey-server" --port "$redis_port" --bind 127.0.0.1 --save '' --dir "$stores" --daemonize yes \
    --pidfile "$stores/redis.pid" --logfile redis.log
  until [ -s "$stores/redis.pid" ]; do sleep 0.05; done
}
stop_redis() { kill -9 "$(cat "$stores/redis.pid")" && rm "$stores/redis.pid"; }
export -f as_postgres start_postgres stop_postgres start_redis stop_redis # for benchmarks/drill.py

[ "$(id -u)" != 0 ] || chown nobody "$stores"
as_postgres initdb -D "$stores/pg" -U aide -A trust -E UTF8 --no-sync >/dev/null
start_postgres
start_redis
REDIS_PID=$(cat "$stores/redis.pid") POSTGRES_PID=$(head -n 1 "$stores/pg/postmaster.pid")
trap 'stop_redis; stop_postgres; rm -rf "$stores"' EXIT

export AIDE_DATABASE_URL=postgresql://aide@127.0.0.1:$pg_port/postgres AIDE_REDIS_URL=redis://127.0.0.1:$redis_port/0
