"""Runs clang-tidy on each unit that has not already passed with the same inputs.

Usage: tidy.py BUILD STAMPS UNIT..., from the root of a clone. BUILD holds the compilation database.
A unit that passes leaves an empty file in STAMPS, named by a digest of all that decides the
verdict. A failure leaves nothing, so it is always reported again.
"""

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-22"
CORES = len(os.sched_getaffinity(0))
UNUSED_STAMP_SECONDS = 30 * 24 * 3600


@functools.cache
def _digest_of_version(path: Path, _modified_ns: int) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def digest_of(path: Path) -> str:
    return _digest_of_version(path, path.stat().st_mtime_ns)


def included_files(database: Path) -> dict[Path, set[Path]]:
    """By unit, itself included. It is empty if any unit cannot be preprocessed."""
    scan = ["clang-scan-deps-22", f"-compilation-database={database}", "-format=experimental-full"]
    done = subprocess.run([*scan, "-j", str(CORES)], stdout=subprocess.PIPE, check=False)
    found: dict[Path, set[Path]] = defaultdict(set)
    # After an error the lists may be incomplete. Without them, every unit is checked.
    if done.returncode == 0:
        for unit in json.loads(done.stdout)["translation-units"]:
            for command in unit["commands"]:
                found[Path(command["input-file"]).resolve()].update(map(Path, command["file-deps"]))
    return found


class Linter:
    def __init__(self, build: Path, stamps: Path, units: list[Path]) -> None:
        self.build, self.stamps = build, stamps
        # The database also lists generated sources, which do not exist without a build.
        everything = json.loads((build / "compile_commands.json").read_text())
        entries = [entry for entry in everything if Path(entry["file"]).resolve() in units]
        (build / "linted_commands.json").write_text(json.dumps(entries))
        self.included = included_files(build / "linted_commands.json")
        self.commands: dict[Path, list[str]] = defaultdict(list)
        for entry in entries:
            self.commands[Path(entry["file"]).resolve()].append(entry["command"])
        # The rest of the output names the CPU, which has no bearing on a verdict.
        version = subprocess.check_output([TIDY, "--version"], text=True)
        self.version = re.findall(r".*version.*", version)

    def stamp_of(self, unit: Path) -> Path | None:
        """None if the unit's inputs are not known."""
        if unit not in self.included:
            return None
        settings = filter(Path.exists, (folder / ".clang-tidy" for folder in unit.parents))
        # Whole files, and not the preprocessor's output, since a NOLINT comment counts.
        files = {*self.included[unit], *settings, Path(__file__).resolve()}
        facts = [*self.version, *self.commands[unit], *(f"{f} {digest_of(f)}" for f in files)]
        # Without the clone's own path, so that clones share their stamps.
        portable = sorted(fact.replace(str(Path.cwd()), "") for fact in facts)
        return self.stamps / hashlib.sha256("\n".join(portable).encode()).hexdigest()

    def passed_before(self, unit: Path) -> bool:
        stamp = self.stamp_of(unit)
        if stamp is None or not stamp.exists():
            return False
        stamp.touch()
        return True

    def passes(self, unit: Path) -> bool:
        stamp = self.stamp_of(unit)
        command = [TIDY, "-p", str(self.build), "--quiet", str(unit)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        output = re.sub(r"(?m)^\d+ warnings? generated.*\n", "", done.stdout + done.stderr)
        print(output, end="", flush=True)
        # A file may have been edited meanwhile.
        if done.returncode == 0 and stamp and stamp == self.stamp_of(unit):
            stamp.touch()
        return done.returncode == 0


def main(build: str, stamps: str, *units: str) -> int:
    paths = [Path(unit).resolve() for unit in units]
    linter = Linter(Path(build), Path(stamps), paths)
    linter.stamps.mkdir(parents=True, exist_ok=True)
    changed = [unit for unit in paths if not linter.passed_before(unit)]
    print(f"clang-tidy: {len(changed)} of {len(units)} units to check", flush=True)
    with ThreadPoolExecutor(CORES) as pool:
        verdicts = list(pool.map(linter.passes, changed))
    for stamp in linter.stamps.iterdir():
        if time.time() - stamp.stat().st_mtime > UNUSED_STAMP_SECONDS:
            stamp.unlink(missing_ok=True)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
