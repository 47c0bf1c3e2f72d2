"""The generated cases that plug-ins need: stale plans, and real sizes in each dtype and variant."""

import json
import subprocess

import pytest

from driver import flags
from hosting import Hosted

PLANS = """
    import importlib

    def declare(name, framework, layout, key_of, keeps_array=False):
        arrays, plans = importlib.import_module(framework), {}

        def address(array):
            return array.ctypes.data if framework == "numpy" else array.data_ptr()

        @jagbench.backend(name, op="sum", framework=framework, layout=layout, dtypes=["f32"])
        def run(x):
            packed = layout == "packed"
            own = x.offsets if packed else x.lengths
            key = key_of(address(own), address(x.values), len(own), x.values.shape)
            if key not in plans:
                # Only the last plan is kept, so that no other batch meets a stale one by chance.
                plans.clear()
                plans[key] = own.tolist(), own if keeps_array else None
            plan = plans[key][0]
            y = arrays.zeros((len(own) - packed, x.values.shape[-1]), dtype=arrays.float32)
            for i in range(len(y)):
                item = x.values[plan[i] : plan[i + 1]] if packed else x.values[i, : plan[i]]
                y[i] = item.sum(0)
            return y

    def declare_all(framework):
        declare("by-offsets", framework, "packed", lambda own, values, *sizes: (own, *sizes))
        declare("by-lengths", framework, "padded", lambda own, values, *sizes: (own, *sizes))
        declare("by-values", framework, "packed", lambda own, values, *sizes: (values, *sizes))
        declare("by-sizes", framework, "packed", lambda own, values, *sizes: sizes)
        # An array that is kept cannot lose its address to another, so this cache is sound.
        declare("sound", framework, "packed", lambda own, values, *sizes: own, keeps_array=True)
"""
STALE = ["by-offsets", "by-lengths", "by-values", "by-sizes"]


@pytest.fixture
def jagbench(tmp_path, monkeypatch):
    return Hosted(tmp_path, monkeypatch)


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_a_stale_plan_fails_and_replays(tmp_path, monkeypatch, framework):
    hosted = (Hosted if framework == "numpy" else Hosted.with_torch)(tmp_path, monkeypatch)
    plugin = hosted.plugin(f"{PLANS}    declare_all({framework!r})")
    # Each replay imports PyTorch again, so it gets only the cache that the framework bears on.
    stale = STALE if framework == "numpy" else STALE[:1]
    items = [{"shape": [rows, 1], "data": list(range(1, rows + 1))} for rows in (1, 4, 2)]
    case = {"op": "sum", "inputs": {"x": {"items": items}}, "other_lengths": True}
    (tmp_path / "case.json").write_text(json.dumps(case))
    chosen = flags(plugin=plugin, backend=[*stale, "sound"], layout="packed", threads=1)
    found = hosted.verdicts(*chosen, "--case", "case.json")
    assert found["sound"].keys() == {"passed"}
    for name in stale:
        (failure,) = found[name]["failed"]
        assert "with other lengths" in failure["reason"]
        again = subprocess.run(failure["replay"], shell=True, cwd=tmp_path, check=False)
        assert ("--case" in failure["replay"], again.returncode) == (True, 1)


def test_a_kernel_for_one_dtype_and_variant_meets_the_limits(jagbench):
    plugin = jagbench.plugin("""
        class Mine(jagbench.Backend):
            name, ops, dtypes = "mine", ("cast",), ("f16",)

            @classmethod
            def why_unsupported(cls, problem):
                return None if problem.params["to"] == "f64" else "only to f64"

            def run(self, x):
                y = x.values.astype("float64")
                y[x.offsets[min(65535, len(x.offsets) - 1)] :] = 0
                return y
    """)
    chosen = flags(plugin=plugin, backend="mine,jagged", op="cast", dtype="f16", layout="packed")
    found = jagbench.verdicts(*chosen)
    failure, wide = found["mine"]["failed"]
    assert failure["case"] == "cast f16 forward: 69633 items, to f64"
    assert wide["case"] == "cast f16 forward: 69633 items at width 64, to f64"
    assert (jagbench.folder / failure["saved"]).stat().st_size < 5e6
    assert "failed" not in found["jagged"]
    assert any("other lengths" in result["case"] for result in found["mine"]["passed"])


#: It takes only the thin batches of many items. Those past 65,535 are lost if `loses(its params)`.
PAST_THE_LIMIT = """
    class Mine(jagbench.Backend):
        name, ops, dtypes, passes = "mine", ("{op}",), ("f32",), ("forward",)

        @classmethod
        def why_unsupported(cls, problem):
            p = problem.params
            x = problem.inputs["x"]
            many = len(x.lengths) > 2000 and x.shape == (3,)
            return None if many and ({takes}) else "declined"

        def run(self, x, weight=None):
            p, v = self.problem.params, x.values
            if weight is None:
                y = v.astype("float" + p["to"][1:])
            else:
                y = v / ((v * v).mean(1, keepdims=True) + p["eps"]) ** 0.5 * weight
            if {loses}:
                y[x.offsets[min(65535, len(x.offsets) - 1)] :] = 0
            return y
"""


@pytest.mark.parametrize(
    ("op", "takes", "loses", "expected"),
    [
        ("rms_norm", "True", "False", {"": "passed"}),
        ("rms_norm", "True", "True", {"": "waived", ", a large eps": "waived"}),
        ("rms_norm", "p['eps'] == 0.5", "True", {"": "unsupported", ", a large eps": "waived"}),
        (
            "cast",
            "p['to'] in ('f32', 'f64')",
            "p['to'] == 'f64'",
            {
                "": "unsupported",
                ", to f16": "unsupported",
                ", to f32": "passed",
                ", to f64": "waived",
            },
        ),
    ],
)
def test_a_limit_is_tried_until_the_same_kernel_has_passed_it(jagbench, op, takes, loses, expected):
    plugin = jagbench.plugin(PAST_THE_LIMIT.format(op=op, takes=takes, loses=loses))
    chosen = flags(plugin=plugin, backend="mine", op=op, dtype="f32", layout="packed")
    # Failures are waived, since shrinking them would take most of the time.
    (jagbench.folder / "known.json").write_text('[{"case": "*69633 items*"}]')
    chosen += ["--pass", "forward", "--known-failures", "known.json"]
    found = {
        result["case"]: status
        for status, results in jagbench.verdicts(*chosen)["mine"].items()
        for result in results
        if "69633 items" in result["case"] and "at width" not in result["case"]
    }
    assert found == {f"{op} f32 forward: 69633 items{end}": each for end, each in expected.items()}
