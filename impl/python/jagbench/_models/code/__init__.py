"""The parts of the module that `advise --code` writes, which users read and keep.

`_models.source` joins their text, and the worker checks and times the result. So a part imports
other parts only as `from .part import name`, and no two parts of one way define the same name.

A way of running a Hugging Face model defines `hidden_states(model, items)`. It is given the model
without its head, and one or more items, none of them empty, from the longest down.
"""
