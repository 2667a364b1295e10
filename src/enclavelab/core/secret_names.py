"""Which names of variables, options and parameters stand for a secret."""

import re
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
