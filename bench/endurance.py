"""The recorder's memory over an hour's worth of samples, and over many short processes."""

import pathlib
import select
import subprocess
import time

from bench.collecting import TIMER, defprof
from bench.measure import PYTHON_WORKLOAD, output_of, show

AN_HOUR = 3600 * 200
PROCESSES = 20000


def own_mebibytes(launcher: int) -> float:
    """Without the rings and shared memory, whose size is fixed."""
    for pid in pathlib.Path(f"/proc/{launcher}/task/{launcher}/children").read_text().split():
        status = pathlib.Path(f"/proc/{pid}/status").read_text()
        if "dp-recorder" in status:
            return int(status.split("RssAnon:")[1].split()[0]) / 1024
    return 0


def show_peaks(title: str, readings: list[float]) -> None:
    half = len(readings) // 2
    first, second = max(readings[:half]), max(readings[half:])
    show(
        title,
        f"{first:.1f} MiB in the first half, {second:.1f} in the second",
        "",
        "flat",
        second <= 1.1 * first + 0.5,
    )


def many_samples() -> None:
    readings, samples = [], 0
    with subprocess.Popen([*defprof(20000), *PYTHON_WORKLOAD[:2], "100000"]) as launcher:
        while samples < AN_HOUR:
            time.sleep(1)
            readings.append(own_mebibytes(launcher.pid))
            status = output_of("defprof", "control", "status", "-r", "res", "-format", "csv")
            samples = int(status.splitlines()[1].split(",")[1])
        launcher.terminate()
    show_peaks(f"Recorder's own memory over {AN_HOUR:,} samples", readings)


def many_processes(name: str, *options: str) -> None:
    script = f"for i in $(seq {PROCESSES}); do /bin/true; done; echo; read end"
    readings = []
    with subprocess.Popen(
        [*defprof(200, *options), "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as launcher:
        while not select.select([launcher.stdout], [], [], 0.5)[0]:
            readings.append(own_mebibytes(launcher.pid))
    show_peaks(f"Recorder's own memory over {PROCESSES:,} processes, {name}", readings)


def run() -> None:
    many_samples()
    many_processes("perf")
    many_processes("timer", *TIMER)
