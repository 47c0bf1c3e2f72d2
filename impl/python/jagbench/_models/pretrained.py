"""A Hugging Face encoder or decoder."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from .._worker.failures import RefusalError, headline, is_out_of_memory
from . import lookup, source
from .kernels import package_with_kernels
from .model import Forward, Model, Priors, Request, Way, bytes_of, changed
from .packings import usual_packings

_LAYOUTS = {
    "padded": "padded",
    "loop": "per-item",
    "block-masked": "block-masked",
    "padding-free": "packed",
    "jagged": "packed",
}
#: Those whose layers are what `jagbench.ops.encoder_layer` computes, if their config allows.
_BERT_FAMILY = {"bert", "camembert", "distilbert", "electra", "ernie", "roberta", "xlm-roberta"}
#: Layers that treat long items as they do short ones, or whose window the ways know of.
_PLAIN_ATTENTION = {"full_attention", "sliding_attention", "linear_attention"}
#: A tokenizer with no limit gives a huge number.
_NO_LIMIT = 10**9
_NARROW_WINDOW = 6


class Pretrained(Model):
    def __init__(self, request: Request) -> None:
        name = lookup.resolve(request.model)
        lookup.require_text_model(name)
        self.request = request._replace(model=name)
        settings = self.request.settings()
        try:
            self._model = source.join(settings, ["pretrained"]).run()["load_model"]()
        except Exception as error:
            if is_out_of_memory(error):
                advice = "try a narrower --dtype"
                raise RefusalError(f"{name!r} does not fit in memory; {advice}") from error
            raise RefusalError(lookup.why_not_loaded(name, error)) from error
        self._config = self._model.config.get_text_config()
        self._require_hidden_states()

        self.modules = [self._model]
        self.parameters = list(self._model.parameters())
        self.weight_bytes = bytes_of([*self.parameters, *self._model.buffers()])
        # The tokens that go to one expert are multiplied together, and their number sways rounding.
        self.is_exact = not any("expert" in name for name, _ in self._model.named_parameters())
        tokenizer = lookup.load_tokenizer(name)
        self.tokenizer = lookup.saved(tokenizer)
        self.max_length = self._limit(tokenizer)
        self.priors = self._priors()

        settings["MAX_LENGTH"] = self.max_length
        self._kernels = self._why_no_bert() or package_with_kernels()
        self.ways = {
            way: Way(layout, source.join(settings, self._parts(way)), self._why_not(way))
            for way, layout in _LAYOUTS.items()
        }
        self.packings = usual_packings(self._model, request.train)
        self._forwards: dict[str, Forward] = {}

    def items(self, lengths: Sequence[int], seed: int) -> list[Any]:
        words = len(self._model.get_input_embeddings().weight)
        ids = torch.randint(words, (sum(lengths),), generator=torch.Generator().manual_seed(seed))
        # No text has this token, and the model would take its position for the end of an item.
        if (padding := self._uncounted_token()) is not None:
            ids[ids == padding] = (padding + 1) % words
        return list(ids.split(list(lengths)))

    def forward_of(self, way: str) -> Forward:
        if way in self.packings:
            return self.packings[way].forward
        if way not in self._forwards:
            names = self.ways[way].source.run()
            if "jagbench" in names:
                names["jagbench"] = self._kernels
            self._forwards[way] = functools.partial(names["forward"], self._model)
        return self._forwards[way]

    def alone(self, items: list[Any]) -> list[Any]:
        with torch.set_grad_enabled(self.request.train):
            rows = (item[None].to(self._model.device) for item in items)
            return [
                self._model(input_ids=row, use_cache=False).last_hidden_state[0] for row in rows
            ]

    def explain(self, error: BaseException) -> str:
        return f"the model fails on such a batch ({headline(error)[:300]})"

    @contextlib.contextmanager
    def jittered(self) -> Iterator[None]:
        def jitter(_module: object, _inputs: object, embedded: Any) -> Any:
            noise = torch.randn(embedded.shape, generator=generator).to(embedded)
            return embedded + embedded.detach() * noise * torch.finfo(embedded.dtype).eps

        generator = torch.Generator().manual_seed(self.request.seed)
        with self._model.get_input_embeddings().register_forward_hook(jitter):
            yield

    def narrowed(self) -> contextlib.AbstractContextManager[None]:
        """Layers keep their own copy of the sliding window, which some count from another place."""
        window = getattr(self._config, "sliding_window", None)
        if not isinstance(window, int) or window <= _NARROW_WINDOW:
            return contextlib.nullcontext()
        owners = [self._config, *self._model.modules()]
        sizes = [(owner, getattr(owner, "sliding_window", None)) for owner in owners]
        return changed(
            [
                (owner, "sliding_window", size - window + _NARROW_WINDOW)
                for owner, size in sizes
                if size in (window, window + 1)
            ]
        )

    def _require_hidden_states(self) -> None:
        """Some models that take tokens also want an image, or give only a pooled vector."""
        try:
            with torch.no_grad():
                (states,) = self.alone(self.items([8], self.request.seed))
            if states.ndim != 2 or len(states) != 8:
                raise ValueError(f"8 tokens gave the shape {tuple(states.shape)}")
        except Exception as error:
            raise RefusalError(
                f"{self.request.model!r} does not turn token ids alone into hidden states in "
                f"{self.request.dtype} ({headline(error)[:200]}); {lookup.OTHER_MODELS}"
            ) from error

    def _uncounted_token(self) -> int | None:
        """The padding token of RoBERTa and its kin, which give it no position."""
        table = getattr(getattr(self._model, "embeddings", None), "position_embeddings", None)
        return getattr(table, "padding_idx", None)

    def _limit(self, tokenizer: Any) -> int | None:
        positions = getattr(self._config, "max_position_embeddings", None)
        # RoBERTa's first position is the one after its padding token's.
        if positions and (padding := self._uncounted_token()) is not None:
            positions -= padding + 1
        limits = (positions, getattr(tokenizer, "model_max_length", None))
        return min((int(each) for each in limits if each and 0 < each < _NO_LIMIT), default=None)

    def _priors(self) -> Priors:
        width = getattr(self._config, "hidden_size", 768)
        layers = getattr(self._config, "num_hidden_layers", 12)
        inner = getattr(self._config, "intermediate_size", None)
        tables = [part for part in self._model.modules() if isinstance(part, torch.nn.Embedding)]
        dense = sum(each.numel() for each in self.parameters)
        dense -= sum(table.weight.numel() for table in tables)
        # A backward pass costs about two forward ones, and needs what every layer computed.
        passes, layers_held = (3, 1.5 * layers) if self.request.train else (1, 1)
        values = 6 * width + 3 * (inner if isinstance(inner, int) else 4 * width)
        return Priors(
            flops_a_row=passes * 2 * max(dense, width * width),
            flops_a_pair=passes * 4 * width * layers,
            bytes_a_row=layers_held * values * self._model.dtype.itemsize,
        )

    def _parts(self, way: str) -> list[str]:
        rope = getattr(self._config, "rope_parameters", None) or {}
        apart = ["long_rope"] if rope.get("rope_type") == "longrope" and way != "loop" else []
        return [way.replace("-", "_"), *apart, "pretrained"]

    def _why_not(self, way: str) -> str | None:
        """What is known without running it, or would show only on items too long to check."""
        config = self._config
        if way == "jagged":
            return self._kernels if isinstance(self._kernels, str) else None
        if way != "loop" and getattr(config, "attention_type", None) == "block_sparse":
            return "the model's sparse attention depends on the width of the batch"
        if way in ("loop", "padded"):
            return None
        for kind in getattr(config, "layer_types", None) or ():
            if "attention" in kind and kind not in _PLAIN_ATTENTION:
                return f"the model has {kind} layers, whose pattern would not restart at each item"
        if way == "padding-free" and self._model.config._attn_implementation != "sdpa":
            return f"{config.model_type} has no attention through PyTorch's SDPA to replace"
        return None

    def _why_no_bert(self) -> str | None:
        config = self._config
        activation = getattr(config, "hidden_act", None) or getattr(config, "activation", None)
        if self.request.device != "cpu" or self.request.train:
            return "jagbench's kernels run a model only forward, on the CPU"
        if config.model_type not in _BERT_FAMILY or getattr(config, "is_decoder", False):
            return "jagbench's kernels run only encoders of the BERT family"
        if activation not in ("gelu", "gelu_python"):
            return f"jagbench's kernels have the exact GELU, and this model has {activation}"
        if getattr(config, "position_embedding_type", None) not in (None, "absolute"):
            return "jagbench's kernels need absolute positions"
        return None
