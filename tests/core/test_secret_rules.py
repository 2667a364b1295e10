import random
import shlex
import stat

import pytest

from enclavelab.core.files import write_text
from enclavelab.core.secret_rules import is_secret_name
from enclavelab.core.secrets import (
    marked,
    redact_command,
    redact_text,
    secret_positions,
    secrets_in,
)

SECRET = "hunter2x"
HOLDING = [
    "app --password=@@ --threads 4",
    "app --password @@ in.txt",
    "app -password @@",
    "redis-server --port 7000 --requirepass @@ --save ''",
    "java -Djavax.net.ssl.keyStorePassword=@@ -jar a.jar",
    "java -Dx.password=@@ Main",
    "env PGPASSWORD=@@ psql",
    "env MYSQL_PWD=@@ AWS_SECRET_ACCESS_KEY=@@ REDISCLI_AUTH=@@ app",
    "psql postgres://u:@@@h:5432/db",
    "app --url=redis://:@@@h",
    "app 'u:@@@tcp(h:3306)/db'",
    "wrk 'http://h/a?x=1&token=@@&y=2'",
    "psql 'host=h password=@@ dbname=d'",
    "app 'Server=h;Pwd=@@;Database=d'",
    "wrk -H 'Authorization: Bearer @@' http://h/",
    "wrk -H 'X-Api-Key: @@' http://h/",
    """curl -d '{"user": "u", "password": "@@"}' http://h/""",
    "mysql -uroot -p@@ shop",
    "sudo /usr/bin/mariadb-slap -p@@",
    "redis-cli -p 6379 -a @@ ping",
    "redis-benchmark -a @@",
    "redis-cli auth @@",
    "curl -u u:@@ http://h/",
    "curl --user=u:@@ http://h/",
    "ab -A u:@@ -n 5 http://h/",
    "sysbench --mysql-password=@@ run",
    "openssl enc -k @@ -in a",
    "app --api-key @@",
    """mysql -e "create user u identified by '@@'" """,
    "enclavelab run --key loader.env.DB_PASSWORD=@@ -D token=@@",
]
HARMLESS = [
    "app --key-size 16 --max-tokens 5 --eos-token end",
    "app --ssl-key key.pem --private-key /etc/ssl/site --key=certs/a.key",
    "app --password-file secrets.txt --token-path=/run/t PASSWORD_FILE=/run/p",
    "redis-cli -p 6379 get key",
    "sort --key 2 --key=3,3n -u a:b",
    "mysql -p shop --port=3306",
    "mysqld -pid",
    "psql --no-password shop",
    "psql --password --host h",
    "ffmpeg -pass 1 --two-pass in.mp4",
    "openssl req -key a.pem -keyout b.pem -passin file:p.txt",
    "ls -a folder",
    "app --secret key.pem --token ./token.txt --credentials /etc/c.json",
    "env PWD=/srv OLDPWD=/ app",
    "wrk http://h:8080/a@b postgres://u@h/db",
    "app --password={password} --auth trust",
    "memtier_benchmark --key-pattern=R:R --key-maximum 100000",
    "postgres -c password_encryption=md5",
    """sh -c 'redis-cli ping; ls -a folder; app --password "$PASSWORD"'""",
]


@pytest.mark.parametrize("pattern", HOLDING)
@pytest.mark.parametrize("shells", [0, 1, 2])
def test_only_the_secret_is_masked(pattern, shells):
    words = shlex.split(pattern.replace("@@", SECRET))
    for _ in range(shells):
        words = ["sh", "-c", f"cd /tmp && {shlex.join(words)} | cat"]
    masked = [word.replace(SECRET, "***") for word in words]
    assert redact_command(words) == masked
    assert redact_command(masked) == masked
    assert secret_positions(masked) == []
    assert secret_positions(words) == [i for i, word in enumerate(words) if SECRET in word]
    assert SECRET in secrets_in(words)
    assert SECRET not in redact_text(f"Ran {shlex.join(words)} twice.")


@pytest.mark.parametrize("command", HARMLESS)
def test_what_only_looks_like_a_secret_is_left(command):
    assert secret_positions(shlex.split(command)) == []
    assert redact_text(command) == command


def test_a_secret_of_any_characters_is_masked_whole():
    generator = random.Random(1)
    for _ in range(300):
        secret = "Q" + "".join(generator.choices("Q '\"\\&;|$=:@/é\n", k=8)) + "Q"
        for words in (["a", f"--password={secret}"], ["redis-cli", "-a", secret, "ping"]):
            assert "Q" not in "".join(redact_command(words))
            assert "Q" not in "".join(redact_command(["sh", "-c", shlex.join(words)]))


@pytest.mark.parametrize("password", ["p@ss", "p/ss", "p?ss", "p@s/s", "p:ss"])
def test_a_urls_password_need_not_be_escaped(password):
    assert redact_command([f"postgres://u:{password}@h/db"]) == ["postgres://u:***@h/db"]


def test_a_short_known_secret_is_masked_only_as_a_word():
    assert redact_text("root in chroot", ["root"]) == "*** in chroot"
    assert redact_command(marked(["root", "-xroot", "chroot"], ["root"])) == [
        "root",
        "-x***",
        "chroot",
    ]


def test_names():
    assert all(map(is_secret_name, ["PGPASSWORD", "apiKey", "GITHUB_TOKEN", "SECRET_KEY_BASE"]))
    assert not any(map(is_secret_name, ["PWD", "bypass", "tokenizer", "key", "TOKEN_FILE", ""]))


def test_a_private_file_does_not_take_the_mode_of_the_one_that_it_replaces(tmp_path):
    path = tmp_path / "best.toml"
    write_text(path, "old")
    path.chmod(0o644)
    write_text(path, "new", private=True)
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o600)
