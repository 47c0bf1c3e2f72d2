"""Phrases that many error messages share."""


def kind_of(value: object) -> str:
    """Its type with an article, as in "a list", "an int" or "an ndarray"."""
    name = type(value).__name__
    # The "u" of uint8 and UserList is said as a consonant.
    return f"{'an' if name.lower().startswith(('a', 'e', 'i', 'o', 'nd')) else 'a'} {name}"
