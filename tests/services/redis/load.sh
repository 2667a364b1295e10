# Writes go on while a child saves. Then the log is made anew, in the way that works under Gramine.
port=$1
ask() { redis-cli -p "$port" "$@"; }
write() { redis-benchmark -p "$port" -t set -r 1000 -n 1000 -c 4 -q > /dev/null; }
finish() {
    while ask info persistence | grep -qE '(bgsave|rewrite)_(in_progress|scheduled):1'; do
        sleep 0.1
    done
}
write
ask bgsave | grep started
write
finish
ask config set appendonly no | grep OK
ask config set appendonly yes | grep OK
finish
write
for line in rdb_saves:1 rdb_last_bgsave_status:ok aof_rewrites:1 aof_last_bgrewrite_status:ok \
    aof_last_write_status:ok; do
    ask info persistence | grep $line
done
# All of it can be read back.
before=$(ask debug digest)
ask debug loadaof | grep OK
[ "$(ask debug digest)" = "$before" ]
