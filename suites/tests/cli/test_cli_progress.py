"""The progress bar, on a terminal and in a log."""

import contextlib
import fcntl
import json
import os
import pty
import re
import select
import struct
import subprocess
import termios

from driver import PATIENCE_S, TINY, flags

ERASE = "\r\033[K"


def sweep_on_terminal(program, columns, kind="xterm", **settings):
    """What a terminal on standard error is sent."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    arguments = ["sweep", "--json", *flags(**TINY | settings, out="run")]
    options = {"stdout": subprocess.PIPE, "stderr": theirs, "env": os.environ | {"TERM": kind}}
    shown = b""
    with program.start(*arguments, **options) as process, os.fdopen(ours, "rb", 0) as terminal:
        os.close(theirs)
        try:
            # Reading fails once the other side is closed.
            with contextlib.suppress(OSError):
                while select.select([ours], [], [], PATIENCE_S)[0] and (sent := terminal.read(999)):
                    shown += sent
            assert json.loads(process.communicate(timeout=PATIENCE_S)[0])["cells"]
        finally:
            process.kill()
    return shown.decode()


def test_bar_is_redrawn_with_the_time_left_then_erased(faulty):
    # A timeout makes each cell outlast the pause between two drawings.
    shown = sweep_on_terminal(faulty, 100, op="sum,max", backend="hangs", timeout=0.2)
    before, first, second, after = shown.split(ERASE)
    assert before == after == ""
    assert re.fullmatch(r"\[\.+\] 0/2 cells: sum on lognormal", first)
    assert re.fullmatch(r"\[#+\.+\] 1/2 cells, \d+ s left: max on lognormal", second)


def test_bar_never_wraps(jagbench):
    shown = sweep_on_terminal(jagbench, 30)
    assert 0 < max(map(len, shown.split(ERASE))) < 30


def test_logs_and_dumb_terminals_get_plain_lines(jagbench):
    for shown in (jagbench.sweep().stderr, sweep_on_terminal(jagbench, 80, kind="dumb")):
        assert "0/1 cells" in shown
        assert "\033" not in shown
        assert shown.endswith("\n")


def test_no_color_means_no_escape_codes(jagbench, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    shown = sweep_on_terminal(jagbench, 80)
    assert "0/1 cells" in shown
    assert "\033" not in shown
