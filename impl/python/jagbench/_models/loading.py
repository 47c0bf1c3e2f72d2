"""Sets this process up for a model, and loads it."""

import importlib
import importlib.util
import os
import platform
import sys
from typing import Any

from .._worker.failures import RefusalError, headline
from .model import Model, Request

_QUIET = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_VERBOSITY": "critical",
    "TRANSFORMERS_VERBOSITY": "critical",
    # Otherwise loading asks a service on the Hub to convert any pickled weights.
    "DISABLE_SAFETENSORS_CONVERSION": "1",
    "USE_HUB_KERNELS": "NO",
}
#: Later ones may lack what one way needs, and its check then says so.
_LEAST_TRANSFORMERS = 5


def load(request: Request) -> tuple[Model, dict[str, Any]]:
    """The model, and what the harness is told of it. Raises RefusalError."""
    # Libraries read these as they are imported.
    pools = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
    os.environ.update(_QUIET | dict.fromkeys(pools, str(request.threads)))
    is_file = request.model.endswith(".py")
    if not is_file:
        _require("a Hugging Face model", "torch", "transformers")
    _require("a model", "numpy")
    if request.device == "cuda":
        _require_gpu()
    model: Model
    if is_file:
        from .python_file import PythonFile

        model = PythonFile(request)
    else:
        from .pretrained import Pretrained

        model = Pretrained(request)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(request.threads)
    used = (name for name in ("torch", "transformers") if name in sys.modules)
    versions = {name: str(sys.modules[name].__version__) for name in used}
    free_bytes = sys.modules["torch"].cuda.mem_get_info()[0] if request.device == "cuda" else None
    own = "as the file has it" if is_file else "as advise --code writes it"
    return model, {
        "max_length": model.max_length,
        "tokenizer": model.tokenizer,
        "weight_bytes": model.weight_bytes,
        **{name: int(cost) for name, cost in model.priors._asdict().items()},
        "gpu_free_bytes": free_bytes,
        "versions": {"python": platform.python_version(), **versions},
        "ways": [
            {"name": name, "layout": way.layout, "unsupported": way.unsupported}
            for name, way in model.ways.items()
        ],
        "packings": [
            *({"name": name, "how": packing.how} for name, packing in model.packings.items()),
            *({"name": name, "how": own} for name in model.ways),
        ],
    }


def _require(what: str, *packages: str) -> None:
    advice = (
        f"run \"{sys.executable} -m pip install 'jagbench[models]'\", or set JAGBENCH_PYTHON to "
        "another Python"
    )
    if missing := [name for name in packages if importlib.util.find_spec(name) is None]:
        raise RefusalError(f"{what} needs {' and '.join(missing)}; {advice}")
    for name in packages:
        try:
            importlib.import_module(name)
        except Exception as error:
            raise RefusalError(f"cannot import {name} ({headline(error)}); {advice}") from error
    if "transformers" in packages:
        version = sys.modules["transformers"].__version__
        if int(version.partition(".")[0]) < _LEAST_TRANSFORMERS:
            raise RefusalError(f"transformers {version} is too old; {advice}")


def _require_gpu() -> None:
    _require("--device cuda", "torch")
    torch = sys.modules["torch"]
    if not torch.cuda.is_available():
        raise RefusalError(
            f"PyTorch {torch.__version__} in {sys.executable} finds no GPU; use --device cpu, or "
            "a build of PyTorch for CUDA on a machine that has one"
        )
