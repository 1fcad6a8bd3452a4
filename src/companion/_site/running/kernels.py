"""Fork each chapter's kernel from a process that has already imported the libraries.

Those imports, and undoing them at exit, are most of what a short chapter costs. Each
chapter still has a new process, so none sees another's variables.
"""

import gc
import multiprocessing.util
import os
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any
from unittest.mock import patch

from jupyter_client.connect import KernelConnectionInfo
from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning.local_provisioner import LocalProvisioner

_PRELOADED = [
    __name__,
    "ipykernel.kernelapp",
    "scipy.stats",
    "sympy",
    "torch._dynamo",  # which torch.optim and torch.func import on first use
]
_STARTING = threading.Lock()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _serve(arguments: list[str], folder: Path, environment: dict[str, str]) -> None:
    import matplotlib
    from ipykernel.kernelapp import IPKernelApp

    gc.freeze()  # or each full collection would walk through all the libraries
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.chdir(folder)
    os.environ.update(environment)
    # A kernel chooses this by a variable, which Matplotlib has read too early.
    matplotlib.rcParams["backend"] = "module://matplotlib_inline.backend_inline"
    # A kernel that knows of no parent prints advice on how to connect to it.
    IPKernelApp.launch_instance(arguments, parent_handle=os.getppid())


class _Forked:
    """As much of ``subprocess.Popen`` as the provisioner uses."""

    stdin = stdout = stderr = None

    def __init__(self, *arguments: object) -> None:
        # The server's socket goes in this folder, and TMPDIR may be too long for one.
        with _STARTING, patch.object(tempfile, "tempdir", "/tmp"):
            multiprocessing.util.get_temp_dir()
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_PRELOADED)
        self._process = context.Process(target=_serve, args=arguments)
        self._process.start()

    def poll(self) -> int | None:
        return self._process.exitcode

    def wait(self) -> int | None:
        self._process.join()
        return self.poll()

    def send_signal(self, number: int) -> None:
        if self._process.pid and self.poll() is None:
            os.kill(self._process.pid, number)


class _Provisioner(LocalProvisioner):
    process: Any

    async def launch_kernel(
        self, cmd: list[str], **kwargs: Any
    ) -> KernelConnectionInfo:
        python, *options = cmd
        ours = Path(python).parent == Path(sys.executable).parent
        # Elsewhere than on Linux, a fork after these imports is unsafe or impossible.
        if not (ours and "ipykernel_launcher" in options and sys.platform == "linux"):
            return await super().launch_kernel(cmd, **kwargs)
        arguments = options[options.index("ipykernel_launcher") + 1 :]
        folder = Path(kwargs.get("cwd") or ".").resolve()
        self.process = _Forked(arguments, folder, kwargs["env"])
        return self.connection_info


class ForkingKernelManager(AsyncKernelManager):
    """For nbclient. Thread counts are those of the environment at the first launch."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.provisioner = _Provisioner(kernel_spec=self.kernel_spec, parent=self)
