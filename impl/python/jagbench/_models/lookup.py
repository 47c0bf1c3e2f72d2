"""Finds a Hugging Face model and its tokenizer, or says why it will not do."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import transformers

from .._worker.failures import RefusalError, headline

OTHER_MODELS = (
    "give a text encoder or decoder, or describe the model in a .py file (docs/models.md)"
)
_FILES = (".json", ".safetensors", ".bin", ".pt", ".pth", ".gguf", ".onnx")
_SAMPLE_TEXT = " Naïve  batching,\nin 東京: 12,345 rows!"


def resolve(name: str) -> str:
    """A folder's whole path, or a name for the Hub. A path that is mistyped is never sent there."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's own raises for an unknown user)
    if name and os.path.isdir(path):  # noqa: PTH112 (and for a name that is too long)
        if not (path / "config.json").is_file():
            raise RefusalError(f"{name!r} has no config.json; give a folder from save_pretrained")
        return str(path.resolve())
    if os.path.lexists(path):
        raise RefusalError(f"{name!r} is a file; give the model's folder, or a .py file")
    owner, slash, rest = name.partition("/")
    is_path = name.startswith(("/", ".", "~")) or name.endswith(("/", *_FILES)) or "/" in rest
    if is_path or not name:
        raise RefusalError(f"there is no folder {name!r}; check the path")
    if slash and os.path.isdir(owner):  # noqa: PTH112
        raise RefusalError(
            f"there is no folder {name!r}; check the path, or if that is a name on the Hub, "
            f"run from a folder that has no {owner!r} in it"
        )
    return name


def require_text_model(name: str) -> None:
    """By the config alone, before any weights are downloaded."""
    try:
        given, _ = transformers.PreTrainedConfig.get_config_dict(name)
        kind = given.get("model_type")
        if kind not in transformers.CONFIG_MAPPING:
            raise RefusalError(_why_unknown(name, given))
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        built = transformers.MODEL_MAPPING[type(config)]
    except RefusalError:
        raise
    except Exception as error:
        raise RefusalError(why_not_loaded(name, error)) from error
    takes = getattr(built, "main_input_name", "input_ids")
    if takes != "input_ids":
        raise RefusalError(
            f"{name!r} is a {kind} model, which takes {takes}, not tokens; {OTHER_MODELS}"
        )
    if getattr(config, "is_encoder_decoder", False):
        raise RefusalError(
            f"{name!r} is an encoder-decoder ({kind}), whose items have two lengths; {OTHER_MODELS}"
        )
    # Such a model may load as a namesake in transformers, with weights that mean something else.
    if "AutoModel" in given.get("auto_map", ()) and not _is_native(given):
        raise RefusalError(_why_unknown(name, given))
    if given.get("quantization_config"):
        raise RefusalError(
            f"{name!r} is quantised, and may download kernels to run; {OTHER_MODELS}"
        )


def _is_native(config: dict[str, Any]) -> bool:
    return all(hasattr(transformers, name) for name in config.get("architectures") or ["?"])


def _why_unknown(name: str, config: dict[str, Any]) -> str:
    if "auto_map" in config:
        return f"{name!r} needs its repository's own code, which is never run here; {OTHER_MODELS}"
    if "model_type" not in config:
        return f"{name!r} has no config.json that names a model_type; {OTHER_MODELS}"
    return (
        f"transformers {transformers.__version__} does not know {config['model_type']!r}, the type "
        f"of {name!r}; upgrade transformers, {OTHER_MODELS}"
    )


def why_not_loaded(name: str, error: BaseException) -> str:
    """transformers wraps most causes in an OSError."""
    causes, cause = [error], error
    while (cause := cause.__cause__ or cause.__context__) and cause not in causes:  # type: ignore[assignment]
        causes.append(cause)
    kinds = {type(cause).__name__ for cause in causes}
    statuses = {getattr(getattr(cause, "response", None), "status_code", 0) for cause in causes}
    if "GatedRepoError" in kinds:
        return f"{name!r} is gated; accept its terms on the Hub, and run 'hf auth login'"
    if kinds & {"RepositoryNotFoundError", "HFValidationError"} or statuses & {401, 403, 404}:
        return (
            f"{name!r} is neither a folder nor a model that the Hugging Face Hub will give; "
            "check its name, or run 'hf auth login' if it is private"
        )
    if kinds & {"LocalEntryNotFoundError", "OfflineModeIsEnabled", "ConnectError"}:
        return (
            f"{name!r} is not in the cache, and the Hugging Face Hub is out of reach; "
            "check the network and HF_HUB_OFFLINE, or give a folder"
        )
    if "UnpicklingError" in kinds:
        return f"the weights of {name!r} are a pickle that could run code; save them as safetensors"
    return f"cannot load {name!r} ({headline(error)[:300]}); {OTHER_MODELS}"


def load_tokenizer(name: str) -> Any:
    """None if the model has none that loads, as lengths can be given without one."""
    with suppress(Exception):
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        # Without its files, transformers makes one that knows only a few special tokens.
        if len(tokenizer) > len(tokenizer.all_special_ids) + 1:
            return tokenizer
    return None


def saved(tokenizer: Any) -> str | None:
    """The path of a tokenizer.json that counts as `tokenizer` does. The repository's own may not,
    since transformers changes it by the other files there."""
    if not hasattr(tokenizer, "backend_tokenizer"):
        return None
    expected, backend = tokenizer(_SAMPLE_TEXT)["input_ids"], tokenizer.backend_tokenizer
    if backend.encode(_SAMPLE_TEXT).ids != expected:
        return None
    text = backend.to_str().encode()
    # Named by its content, so that lengths that were cached for it are found again.
    name = f"{hashlib.sha256(text).hexdigest()[:32]}.json"
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "jagbench/tokenizers")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as drafts:
            Path(drafts, name).write_bytes(text)
            return str(Path(drafts, name).replace(folder / name))
    except OSError:
        (path := Path(tempfile.mkdtemp(prefix="jagbench-"), name)).write_bytes(text)
        return str(path)
