"""Assertions for your own tests, in the manner of `torch.testing`."""

__all__: list[str] = []
