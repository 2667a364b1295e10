# Under Gramine most of these fail, but not all.
for round in $(seq 12); do
    redis-benchmark -p "$1" -t set -n 100 -c 4 -q > /dev/null
    redis-cli -p "$1" bgrewriteaof | grep started
    while redis-cli -p "$1" info persistence | grep -q rewrite_in_progress:1; do sleep 0.05; done
done
