# curl answers for localhost itself, so take another name that /etc/hosts gives the loopback address.
name=$(sed -n 's/#.*//; s/^127\.0\.0\.1[[:space:]]//p' /etc/hosts | tr -s ' \t' '\n' |
    grep -v localhost | grep -m 1 .) || true
if [ -z "$name" ] || ! grep -qE '^hosts:\s+files' /etc/nsswitch.conf; then
    echo "no name but localhost resolves to 127.0.0.1 without a name server"
    exit 77
fi
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj "/CN=$name" \
    -keyout key.pem -out cert.pem
sed -i "s/NAME/$name/" job.toml
