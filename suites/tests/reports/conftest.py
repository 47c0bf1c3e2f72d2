import pytest

pytest.register_assert_rewrite("driver")

from driver import BIN  # noqa: E402


@pytest.fixture(scope="module", autouse=True)
def _program_under_test():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAGBENCH_PROGRAM", str(BIN / "jagbench"))
        yield
