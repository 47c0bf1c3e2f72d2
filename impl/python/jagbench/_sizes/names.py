"""What the name of a column says about it."""

import re

# Each is matched against a name's words, with a space between them.
_PARTS = "n?(token|frame|sample|word|char|character|node|row|item|residue|atom|degree)"
_COUNTED = f"({_PARTS}s?|points|edges|patches)"
_SIZE = (
    rf"\b((seq)?len(gth)?s?|dur(ations?)?|degree|{_PARTS}s)\b"
    rf"|\b(n|nb|num|number)( of)? {_COUNTED}\b|\b{_COUNTED} counts?\b"
    rf"|^((seq|sequence|input|prompt|context|doc|graph|bag|{_PARTS}) )?sizes?\b"
)
# With one of these it is a setting, a statistic or the size of something else.
_QUALIFIER = r"\b(file|bytes?|[kmg]b|batch|vocab|max|min|mean|avg|average|std|per|limit|unique)\b"
ID = r"\b(u?ids?|user|speaker|spk|graph|indicator|session|expert|label|class|group|author)\b"
OTHER = (
    rf"({ID}|\b(idx|index|rate|ratio|time(stamp)?|date|year|labels|channels?|seed|step|epoch|offset"
    r"|start|end|mask|ratings?|score|stars|age|price|rank|type))$|^(unnamed|index)\b"
)
TEXT = r"\b(text|sentence|content|value|prompt|question|answer|output|instruction|title|review)\b"
# A list of these is as long as its item.
PARTS = rf"\b{_PARTS}s$|^((input|token) ?)?ids$|^attention ?mask$"
MASK = r"\b(attention|input|src|source) ?masks?$"
SHAPE = r"\b(shape|size|dims)$"
OFFSETS = r"\b(offsets?|indptr|ptr|cu|cumsum|cumulative)\b"
START, END = r"\b(start|begin)\b", r"\b(end|stop)\b"
COUNT = r"^(counts?|freq(uency)?)$"  # It repeats its row.
WEIGHT = r"^(n|cnt|count .*|occurrences|proportion|percent|share|prob(ability)?|weight)$"
_LENGTH = "((seq ?)?len(gth)?s?|tokens)"
_SIDE = "^((n|num) )?({plural})$|^((n|num) )?({word}) ?{length}$|^{length} ({word})$"
QUERIES = _SIDE.format(word="q|qo|query|scheduled", plural="q|queries", length=_LENGTH)
KEYS = _SIDE.format(word="k|kv|key", plural="k|kv|keys", length=_LENGTH)
SEQUENCE = "^seq(uence)? ?len(gth)?s?$"  # Beside the queries, it is vLLM's name for the keys.
LENGTHS = "len(gth)?s?$"
# Some servers count the queries among these, and some do not.
CONTEXT = r"\b(context|ctx|cached?|past|prefix|computed)\b"


def words(name: str) -> list[str]:
    """In lower case, and the same for ContextTokens as for context_tokens."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def folded(name: str) -> str:
    return "".join(words(name))


def says(name: str, *patterns: str) -> bool:
    """The keys that lead to a column do not count, since "tokens.score" is no size."""
    own = " ".join(words(re.split(r"\.(?=\w)", name)[-1]))
    return any(re.search(pattern, own) for pattern in patterns)


def says_size(name: str) -> bool:
    return says(name, _SIZE) and not says(name, OTHER, _QUALIFIER)


def is_known(name: str) -> bool:
    """Whether tables often have a column of this name."""
    return says(name, _SIZE, OTHER, ID, TEXT, "height|width|^[hw]$")


def is_asked(name: str, asked: str) -> bool:
    """Whether a flag's value names this column, or something inside it."""
    wanted = {asked, *asked.split(","), asked.partition(".")[0]}
    return any(folded(each) == folded(name) != "" for each in wanted if not each.isdigit())


def side_among(names: list[str], side: str) -> int | None:
    """The position of the one name that is `side` or its initial, or else that holds it."""
    lower = [name.lower().rpartition(".")[2] for name in names]
    found = [i for i, name in enumerate(lower) if name in (side, side[0])]
    found = found or [i for i, name in enumerate(lower) if side in name]
    return found[0] if len(found) == 1 else None
