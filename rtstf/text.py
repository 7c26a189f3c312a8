"""Users' text, made fit for a terminal."""


def one_line(text: object) -> str:
    """Return `text` with line breaks, terminal escapes and undecodable bytes spelled out, as `repr` spells them."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def counted(number: int, noun: str) -> str:
    """Return "1 source" or "2 sources"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"
