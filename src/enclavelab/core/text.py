"""A user's text, made safe to show."""


def printable(text: str) -> str:
    """With control characters, and others that could disguise the text, spelled out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
