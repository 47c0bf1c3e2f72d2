"""scripts/gpu-check: what it needs of a node, and what it says if that is missing."""

import pytest

from gpu_node import fake


def test_missing_tools_skip_their_steps_until_they_are_there(node):
    (node.path / "compute-sanitizer").unlink()
    chosen = "--step", "memcheck/sum,triton"
    first = node(*chosen, variables={"LACKS": "triton"})
    assert (first.code, set(first.verdicts.values())) == (0, {"skipped"})
    assert "Skipped: no compute-sanitizer" in first.stdout
    fake(node.prefix / "cuda/bin/compute-sanitizer", "sanitizer")
    assert set(node(*chosen, "--resume", first.folder).verdicts.values()) == {"passed"}


def test_cublas_is_taken_from_pytorchs_packages_if_need_be(node):
    lacking = {"gpu": "cuda cannot be used: libcublas.so.13: cannot open shared object file"}
    (library := node.notes / "nvidia/cu13/lib/libcublas.so.13").parent.mkdir(parents=True)
    library.touch()
    assert node("--step", "jagged/sum", **lacking).code == 0


@pytest.mark.parametrize(
    ("arguments", "behaviour", "cause"),
    [
        ("", {"gpu": "cuda cannot be used: no *"}, "cuda cannot be used: no *"),
        ("", {"variables": {"GPU_CHECK_SECONDS": "soon"}}, "'soon'"),
        ("more", {}, "usage"),
        ("--jobs 0", {}, "--jobs"),
        ("--op sums", {}, "'sums'"),
        ("--step jagged/new_op", {}, "'jagged/new_op'"),
        ("--op adamw --step cub", {}, "no step matches"),
    ],
)
def test_nothing_is_written_if_it_cannot_start(node, arguments, behaviour, cause):
    node(*arguments.split(), **behaviour).assert_refused(cause)
    assert not node.out.exists()


def test_a_place_that_cannot_be_written_is_named(node):
    node.out.write_text("a file")
    done = node()
    assert (done.code, done.stdout) == (2, "")
    assert node.out.name in done.stderr


def test_a_machine_without_python_is_told_so(node):
    (node.path / "python3").unlink()
    node().assert_refused("no Python 3.10")


def test_checkout_is_built_first_even_offline(node):
    node.make_checkout(python_packages="false; echo marked as installed")
    done = node("--step", "cub")
    assert (done.code, done.verdicts) == (0, {"cub/sum": "passed"})
    assert "marked as installed" not in done.stdout
    assert "without the report's Python packages" in done.stderr


def test_failed_build_runs_nothing(node):
    node.make_checkout(build="false")
    node().assert_refused("the build failed")
    assert node.noted("began") == []
