"""What jagbench.ops needs for autograd, nested tensors and `torch.compile`.

`forms` flattens a call into a `flat.Call` and a list of tensors. `autograd` runs that eagerly, and
`compiled` runs it as a custom op, whose results `shapes` predicts.
"""
