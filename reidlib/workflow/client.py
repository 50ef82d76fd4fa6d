"""Kernels on this interpreter, with a share of the cores and a way to stop them from another thread."""

import os
import subprocess
import sys
from collections.abc import Mapping
from typing import Any

import zmq
from jupyter_client.asynchronous import AsyncKernelClient
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from traitlets import Type

THREAD_LIMITS = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    *("NUMBA_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "LOKY_MAX_CPU_COUNT"),
)
FIRST_LINE = "REIDLIB_FIRST_LINE"
ShellChannel: Any = AsyncKernelClient.shell_channel_class.klass  # its name differs between versions


def thread_limits(cores: int) -> dict[str, str]:
    """The variables that hold BLAS, Numba, OpenCV and joblib to `cores`. A user's lower limit stays."""
    given = {name: os.environ.get(name, "") for name in THREAD_LIMITS}
    return {name: n if n.isdecimal() and 0 < int(n) < cores else str(cores) for name, n in given.items()}


class WakingChannel(ShellChannel):
    """A channel that still sees a reply which arrives while it sends.

    ZeroMQ signals a socket's news once, and a send consumes the signal. jupyter_client sends past the event
    loop, and nbclient sends for an output widget while it awaits a cell's reply, so it could wait for ever.
    """

    def send(self, msg: dict[str, Any]) -> None:
        super().send(msg)
        self.socket.get(zmq.EVENTS)  # on which pyzmq wakes whoever awaits them


class WakingClient(AsyncKernelClient):
    shell_channel_class = Type(WakingChannel)  # type: ignore[assignment]


class Kernels:
    """The kernels of one command."""

    def __init__(self) -> None:
        self.started: list[Any] = []
        self.stopped = False

    def stop(self) -> None:
        """Kill those that run, and any that starts later."""
        self.stopped = True
        for process in self.started:
            process.kill()

    def manager(self, variables: Mapping[str, str], first_line: str = "") -> type[AsyncKernelManager]:
        """The class for nbclient: a quiet kernel on this interpreter, whatever the user has registered.

        The kernel runs the Python in `first_line` before any cell.
        """
        kernels, env = self, {**os.environ, **variables, FIRST_LINE: first_line or "pass"}
        env.pop("MPLBACKEND", None)  # keep plots inline

        class CurrentKernel(AsyncKernelManager):
            client_factory = Type(WakingClient)

            @property
            def kernel_spec(self) -> KernelSpec:
                command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
                command += [
                    f"--IPKernelApp.code_to_run=exec(__import__('os').environ[{FIRST_LINE!r}], dict())"
                ]
                return KernelSpec(argv=command, language="python")

            async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
                quiet = subprocess.DEVNULL
                await super().start_kernel(**options, env=env, stdout=quiet, stderr=quiet)
                kernels.started.append(self.provisioner.process)  # type: ignore[union-attr]
                if kernels.stopped:
                    kernels.stop()

        return CurrentKernel
