"""Where the secrets are in a command or a text, going by names and how programs take them."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ANYWHERE = re.compile(r"(?:password|passwd|passphrase|secret|credential)s?$")
_LAST = re.compile(
    r"(?:require|store|key|ssh|db|pg|user|admin|root)?pass(?:in|out|code)?$|(?:db|root)?pwd?$"
    r"|\w*token$|(?:master|rediscli|basic)auth$|authorization$|bearer$|cookie$|jwt$|pin$"
    r"|(?:api|access|secret|private|auth|account|license|master|encryption|signing|app)key$"
)
_NOT_SECRETS = re.compile(
    r"(?:old)?pwd|pin|.*secret provision.*|.*\b(?:cpu|core|thread|numa|memory) pin"
    r"|(?:no|ask|skip|use|prompt|with|without|enable|disable|allow|show|check|validate) .*"
    r"|.*\b(?:one|two|single|multi|first|second|last|per|proxy|fastcgi|low|high) pass"
    r"|.*\b(?:max|min|n|num|per|bos|eos|pad|unk|sep|stop|start|end|mask|first|last) ?token"
)
_ABOUT_A_SECRET = re.compile(
    r"files?|path|dir|directory|folder|fd|stdin|env|var|name|id|arn|url|uri|command|cmd|helper"
    r"|store|provider|plugin|type|mode|method|format|algorithm|encryption"
    r"|policy|prompt|check|required|len|length|size|bits|bytes|count|rounds|cost|history|lifetime"
    r"|ttl|timeout|expiry|errors|attempts|min|max|servers?|port|host"
)


Span = tuple[int, int]

MASK = "***"
_DEEPEST_QUOTING = 4

_MYSQL = re.compile(r"(?:mysql|mariadb)(?!d(?:$|_safe|-safe))[\w-]*")
_PASSWORD_OPTIONS = {
    re.compile(programs): options
    for programs, options in {
        r"(?:redis|valkey|keydb)-(?:cli|benchmark)": ("-a", "auth", "AUTH"),
        r"memtier_benchmark": ("-a", "--authenticate"),
        r"mongo(?:sh|dump|restore|import|export|stat)?|sshpass|cqlsh": ("-p",),
        r"mosquitto_[ps]ub|sqlcmd|unzip|zip": ("-P",),
        r"ldap(?:search|add|modify|delete|whoami)": ("-w",),
        r"openssl": ("-k", "-K", "-hmac"),
    }.items()
}
_NEVER_ATTACHED = ("-k", "-hmac", "auth", "AUTH")  # as in -keyout and author
_LOGIN_OPTIONS = {
    re.compile(programs): options
    for programs, options in {
        r"curl": ("-u", "--user", "-U", "--proxy-user"),
        r"ab": ("-A", "-P"),
        r"hey|oha|https?": ("-a", "--auth"),
        r"etcdctl": ("--user",),
    }.items()
}
"""Their value is USER:PASSWORD."""

_NAME = r"(?<![\w.-])(?P<name>[\w.-]{1,200})"
_QUOTED = r"""\\?"(?P<double>(?:\\(?!"(?:[,}\s]|$)).|[^"\\\n])*)\\?"|'(?P<single>[^'\n]*)'"""
_ASSIGNMENT = re.compile(_NAME + "=")
_NAMED = [
    re.compile(_NAME + rf"(?=[ ]?=[ ]?(?:{_QUOTED}|(?P<bare>[^\s&;'\"=][^\s&;'\"]*)))"),
    re.compile(_NAME + rf"(?=\\?[\"']?[ ]?:[ ]?(?:{_QUOTED}))"),
]
_HEADER = re.compile(
    rf"(?<!/){_NAME}(?=: ?(?:(?i:bearer|basic|token) +)?(?P<bare>[^\s'\"][^\n'\"]*))"
)
"""After a slash it is a file's name, as in 'Cannot read /run/api-token: no such file'."""
_HEADER_NAME = re.compile(r"(?i)authorization|cookie|\w+-[\w-]+")
_SHAPES = [
    re.compile(shape)
    for shape in (
        r"://[^\s/:@]*:([^\s/]+)@",
        r"://[^\s/:@]*:(?!\d+[/?])((?:(?!://)[^\s@])+(?:@(?:(?!://)[^\s?])*)?)@",
        r"(?:redis|valkey)s?://([^\s/:@]+)@",
        r"https?://([\w-]{20,})@",
        r"(?<![\w.-])[\w.-]+:(\S{1,256})@(?:tcp|unix)\(",
        r"(?<![\w/-])pass:([^\s'\"]+)",
        r"(?i)\b(?:identified (?:with \w+ )?by|password) +'(?![\"\\]')([^'\n]+)'",
        r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(.+?)(?:-----END|\Z)",
    )
]
_MAY_HAVE_A_SHAPE = re.compile(r"[=:']|-----")
_NO_SECRET = re.compile(
    r"(?i:true|false|yes|no|on|off|none|null|stdin)\W?|[\d-]?|\{[\w.-]*\}?|\[|\*\*\*\W?"
    r"|\$(?:[A-Z_][A-Z_\d]*|\{\w+\}|\(.*)|(?:file|env|fd):.+"
    r"|id=[\w.-]+,(?:src|source|env)=.+"  # where a container's build finds one
    r"|\{ passthrough = true \}"  # a manifest's way to leave a variable to the host
)
FILE_KINDS = ("allowed", "trusted", "encrypted", "tmpfs")
_KIND = rf"=(?P<kind>{'|'.join(FILE_KINDS)})(?=[.,)`]*(?:[\s'\"]|$))"
_MOUNT = re.compile(rf"(?:--mount[ =][^=\n]{{,4096}}|/[^\s/=]*){_KIND}")
"""Our own PATH=KIND. Its path may well be named like a secret, as /run/secrets is."""
_FILE = re.compile(r"(?:~|\.\.?)?/[\w./-]*|[\w./-]+\.(?:pem|key|der|p12|pfx|jks|json|txt|bin)")
_KEY = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=-]{16,}")
_OPTION = re.compile(r"--[a-z].*|-[A-Za-z]")
_SHELL_WORD = re.compile(r"""(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^\s;|&])+|[;|&\n]""")
_SHELL_PIECE = re.compile(r"""\\(.)|'([^']*)'|"((?:\\.|[^"\\])*)"|(.)""", re.DOTALL)
_LIST_ITEM = re.compile(r"""'[^'\n]*'|"(?:\\.|[^"\\\n])*\"""")
_LIST = re.compile(rf"\[\s*(?:(?:{_LIST_ITEM.pattern}),?\s*)+\]")
"""Arguments as TOML, JSON and Python write them."""
_SEPARATORS = (";", "|", "&", "&&", "||", "\n")


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(4096)
def is_secret_name(name: str) -> bool:
    """True of PGPASSWORD, --api-key and db.token. False of --password-file and --max-tokens."""
    words = _words(name)
    if not words or (_NOT_SECRETS.fullmatch(" ".join(words)) and name != "Pwd"):
        return False
    if _ABOUT_A_SECRET.fullmatch(words[-1]):
        return False
    return (
        any(_ANYWHERE.search(word) for word in words)
        or bool(_LAST.match(words[-1]))
        or (words[-1] in ("key", "auth") and bool(_LAST.fullmatch("".join(words[-2:]))))
    )


def names_a_password(name: str) -> bool:
    """A password may look like a path. Other secrets are often given as the name of a file."""
    return bool(re.search("pass|pw", name.lower()))


@lru_cache(4096)
def may_name_a_key(name: str) -> bool:
    """Whether it is like --key, whose value may be a key, a key's file or a column's number."""
    return _words(name)[-1:] in (["key"], ["auth"])


def is_secret(name: str, value: str) -> bool:
    """Whether this value, given under this name, is a secret."""
    if not (is_secret_name(name) or may_name_a_key(name)) or _NO_SECRET.fullmatch(value):
        return False
    looks_random = bool(_KEY.fullmatch(value))
    # A key in base64 may start with a slash too, but has capitals, which few paths have.
    if _FILE.fullmatch(value) and not (looks_random and not value.islower()):
        return names_a_password(name)
    return is_secret_name(name) or looks_random


def command_spans(words: Sequence[str], depth: int = 0) -> list[list[Span]]:
    """For each word, where it holds secrets. The spans may overlap."""
    found = [text_spans(word, depth + 1) for word in words]
    for place, start in _by_position(words):
        if not _NO_SECRET.fullmatch(words[place][start:]):
            found[place].append((start, len(words[place])))
    for place in range(1, len(words)):
        if words[place - 1] == "--mount" and words[place].rpartition("=")[2] in FILE_KINDS:
            found[place] = []
    return found


def text_spans(text: str, depth: int = 0) -> list[Span]:
    """Where a text holds secrets, in the commands that it quotes too. The spans may overlap."""
    spans = list(shape_spans(text))
    if depth < _DEEPEST_QUOTING and " " in text:
        lists = (_LIST_ITEM.finditer(text, *each.span()) for each in _LIST.finditer(text))
        for matches in (_SHELL_WORD.finditer(text), *lists):
            split = list(map(_unquoted, matches))
            words = ["".join(text[place] for place in places) for places in split]
            for places, inner in zip(split, command_spans(words, depth), strict=True):
                spans += [(places[start], places[end - 1] + 1) for start, end in inner]
    return spans


def _unquoted(word: re.Match[str]) -> list[int]:
    """The places of the characters that a shell keeps."""
    pieces = _SHELL_PIECE.finditer(word.string, *word.span())
    return [place for piece in pieces for place in range(*piece.span(piece.lastindex or 0))]


def shape_spans(text: str) -> Iterator[Span]:
    """Those secrets that need no command around them, as in a URL or after 'password='."""
    if not _MAY_HAVE_A_SHAPE.search(text):
        return
    for shape in _SHAPES:
        for match in shape.finditer(text):
            if not _NO_SECRET.fullmatch(match[1]):
                yield match.span(1)
    headers = (m for m in _HEADER.finditer(text) if _HEADER_NAME.fullmatch(m["name"]))
    found = [
        match.span(value)
        for match in (*headers, *(m for named in _NAMED for m in named.finditer(text)))
        if is_secret(match["name"], match[value := match.lastgroup or 0])
    ]
    kinds = {mount.start("kind") for mount in _MOUNT.finditer(text)} if found else set()
    yield from (span for span in found if span[0] not in kinds)


def _by_position(words: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Each word that ends in a secret, and where in it the secret starts."""
    passwords: tuple[str, ...] = ()
    logins: tuple[str, ...] = ()
    is_mysql = False
    for place, word in enumerate(words):
        before = words[place - 1] if place else ""
        if word in _SEPARATORS:
            passwords, logins, is_mysql = (), (), False
            continue
        if (named := _ASSIGNMENT.match(word)) and is_secret(named["name"], word[named.end() :]):
            yield place, named.end()
        is_option = re.fullmatch(r"-[\w.-]+", before) or before in ("requirepass", "masterauth")
        if is_option and not _OPTION.fullmatch(word) and is_secret(before, word):
            yield place, 0
        if is_mysql and word.startswith("-p"):
            yield place, 2
        for option in (*passwords, *logins):
            attached = option + "=" if option.startswith("--") else option
            if before == option:
                start = 0
            elif word.startswith(attached) and option not in _NEVER_ATTACHED:
                start = len(attached)
            else:
                continue
            if option in passwords:
                yield place, start
            elif ":" in word:
                yield place, word.index(":") + 1
        # The program may follow env, sudo or the like, so any word may be one.
        program = os.path.basename(word)
        is_mysql = is_mysql or bool(_MYSQL.fullmatch(program))
        passwords = next(
            (o for p, o in _PASSWORD_OPTIONS.items() if p.fullmatch(program)), passwords
        )
        logins = next((o for p, o in _LOGIN_OPTIONS.items() if p.fullmatch(program)), logins)
