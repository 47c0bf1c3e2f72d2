"""Checks and times the ways of batching a user's model, by the rules in docs/models.md.

`serve` answers the harness. `pretrained` and `python_file` each give a `Model`, whose ways are put
together from the parts in `code`. `checking` and `timing` then treat both kinds alike.
"""
