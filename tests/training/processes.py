"""Starts workers, and ends those that a failed test leaves behind."""

import os
import socket
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_HUNG_SECONDS = 600


@dataclass
class Worker:
    process: subprocess.Popen
    messages: Path

    def wait_for_pause(self):
        assert "paused\n" in iter(self.process.stdout.readline, ""), self.messages.read_text()

    def finish(self):
        """Ends its pause, and gives its exit status."""
        self.process.communicate()
        return self.process.returncode

    def expect(self, status):
        assert self.finish() == status, self.messages.read_text()
        return self.messages.read_text()


class Processes:
    def __init__(self, folder):
        self._folder, self._started = folder, []

    def start(self, folder, *words, devices=1, exact=False):
        """Unless its bits must be `exact`, a worker compiles without optimising, which is quicker."""
        messages = self._folder / f"worker-{len(self._started)}.txt"
        flags = f"--xla_force_host_platform_device_count={devices} --xla_backend_optimization_level=0"
        machine = {} if exact else {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": flags}
        with messages.open("w") as errors:
            process = subprocess.Popen(
                [sys.executable, "-m", "tests.training.worker", f"--workdir={folder}", *words],
                cwd=ROOT,
                env={name: value for name, value in os.environ.items() if "_proxy" not in name.lower()} | machine,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )
        watchdog = threading.Timer(_HUNG_SECONDS, process.kill)
        watchdog.start()
        self._started.append((process, watchdog))
        return Worker(process, messages)

    def start_two_hosts(self, folder, *words):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            place = [f"--coordinator=127.0.0.1:{probe.getsockname()[1]}", "--processes=2"]
        return [self.start(folder, *words, *place, f"--process-id={number}") for number in range(2)]

    def end(self):
        for process, watchdog in self._started:
            watchdog.cancel()
            with process:
                process.kill()
