"""Talks to the worker behind `advise --model`, as the harness does."""

import json
import os
import socket
import subprocess
import tempfile
from pathlib import Path

LAUNCH = Path(__file__).resolve().parents[3] / "impl/python/jagbench/_launch.py"
PATIENCE_S = 600
LENGTHS = [7, 40, 3, 12]


class ModelWorker:
    def __init__(self, python, cwd=None, **variables):
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(PATIENCE_S)
        self._lines = self._socket.makefile("rb")
        self._outputs = [tempfile.TemporaryFile() for _ in range(2)]  # noqa: SIM115
        with theirs:
            self._process = subprocess.Popen(
                [
                    "sh",
                    "-c",
                    'exec "$@" 3<&0 </dev/null',
                    "sh",
                    python,
                    "-u",
                    LAUNCH,
                    "_models.serve",
                ],
                stdin=theirs,
                stdout=self._outputs[0],
                stderr=self._outputs[1],
                cwd=cwd,
                env=os.environ | variables,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        for each in (self._lines, self._socket, *self._outputs):
            each.close()

    def printed(self):
        """Its standard output and standard error so far."""
        return [os.pread(each.fileno(), 1 << 20, 0).decode() for each in self._outputs]

    def ask(self, verb, **given):
        self._socket.sendall(json.dumps({"do": verb, "with": given}).encode() + b"\n")
        line = self._lines.readline()
        assert line, self.printed()
        return json.loads(line)

    def load(self, model, train=False, **settings):
        given = {"device": "cpu", "dtype": "f32", "threads": 1, "seed": 0} | settings
        given["pass"] = "train" if train else "forward"
        return self.ask("load model", model=str(model), **given)

    def check(self, way, lengths=LENGTHS):
        return self.ask("check way", way=way, lengths=lengths)

    def time(self, way, lengths=LENGTHS, seconds=0, read_memory=False):
        return self.ask(
            "time way", way=way, lengths=lengths, seconds=seconds, read_memory=read_memory
        )

    def verdicts(self, model, **settings):
        """Loads it, and gives the status and the reason of each way."""
        facts = self.load(model, **settings)
        assert facts["refusal"] is None, facts["refusal"]
        replies = {way["name"]: self.check(way["name"]) for way in facts["ways"]}
        return {name: (reply["status"], reply["reason"]) for name, reply in replies.items()}

    def code(self, way):
        reply = self.ask("way code", way=way)
        return "\n".join([*reply["imports"], "", "", reply["code"]])
