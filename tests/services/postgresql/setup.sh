# PostgreSQL refuses to run as root.
bin=$(pg_config --bindir)
[ "$(id -u)" = 0 ] && as="setpriv --reuid=nobody --regid=nogroup --clear-groups" || as=
mkdir -m 700 data
[ -z "$as" ] || chown nobody data
$as "$bin/initdb" --no-sync -A trust -U postgres -D data
sed -i "s|AS|$as|; s|BIN|$bin|" job.toml
