"""A private Slurm of one node, on loopback."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from driver import wait_for

PATH = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"])
PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch", "squeue", "scontrol", "scancel", "sinfo")
MISSING = [name for name in PROGRAMS if not shutil.which(name, path=PATH)]

CONFIGURATION = """
ClusterName=tests
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=usual Nodes=node Default=YES
PartitionName=other Nodes=node
"""


def _free_ports():
    with socket.socket() as first, socket.socket() as second:
        for each in (first, second):
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in (first, second)]


class Cluster:
    def __init__(self, folder):
        self.configuration = folder / "slurm.conf"
        self.environment = os.environ | {"PATH": PATH, "SLURM_CONF": str(self.configuration)}

    def __call__(self, *command):
        """What one of Slurm's commands prints."""
        options = {"env": self.environment, "capture_output": True, "text": True}
        return subprocess.run(command, check=False, **options).stdout

    def is_idle(self):
        return self("sinfo", "--noheader", "--format=%T").strip() == "idle"

    def clear(self):
        self("scancel", f"--user={getpass.getuser()}")
        wait_for(lambda: not self("squeue", "--noheader"))


@contextlib.contextmanager
def running_cluster():
    # Short, since it holds sockets.
    with tempfile.TemporaryDirectory(prefix="slurm") as name, contextlib.ExitStack() as daemons:
        folder = Path(name)
        cluster = Cluster(folder)
        host = socket.gethostname().partition(".")[0]
        cluster.configuration.write_text(
            CONFIGURATION.format(
                folder=folder, host=host, user=getpass.getuser(), ports=_free_ports()
            )
        )
        for part in ("state", "spool"):
            (folder / part).mkdir()
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)

        def start(*command):
            daemon = daemons.enter_context(subprocess.Popen(command, env=cluster.environment))
            daemons.callback(daemon.kill)

        files = (f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed"))
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_for((folder / "munge.socket").exists)
        start("slurmctld", "-D", "-c", "-i")
        start("slurmd", "-D", "-N", "node")
        wait_for(cluster.is_idle)
        try:
            yield cluster
        finally:
            cluster.clear()
