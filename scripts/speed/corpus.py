"""Real text that needs no download, and the model that the benchmarks run on it."""

import importlib
import random

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def corpus(count: int) -> list[str]:
    """Paragraphs of the language reference, which comes with Python."""
    topics = importlib.import_module("pydoc_data.topics").topics.values()
    paragraphs = (" ".join(each.split()) for topic in topics for each in topic.split("\n\n"))
    texts = list(dict.fromkeys(each for each in paragraphs if len(each) > 40))
    random.Random(0).shuffle(texts)
    return texts[:count]
