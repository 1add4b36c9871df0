"""Archiving and extracting a result of 1 GB beside tar and sha256sum, and refusing bombs."""

import os
import pathlib
import shutil
import subprocess
import tarfile
import time

from bench.measure import ROUNDS, Figures, cost_of, show

HOSTS, FILES_ON_EACH, FILE_SIZE = 10, 25, 4_000_000
MOST_MEBIBYTES, HIGHEST_RATIO = 64, 1.5
BOMB_SIZE, MEMORY_CAP = 50 << 30, 256 << 20


def plant_result() -> None:
    """Raw files are compressed already, and packing does not parse them, so noise stands in."""
    for host in range(HOSTS):
        os.makedirs(f"res/raw/node{host}")
        for number in range(FILES_ON_EACH):
            pathlib.Path(f"res/raw/node{host}/{number}.raw").write_bytes(os.urandom(FILE_SIZE))


def one_round() -> dict[str, float]:
    commands = {
        "archive": ["defprof", "archive", "-r", "res", "-o", "ours"],
        "extract": ["defprof", "extract", "ours", "-r", "copy"],
        "peer archive": ["sh", "-c", "sha256sum res/raw/*/* >sums && tar --zstd -cf peer sums res"],
        "peer extract": ["sh", "-c", "cd copy && tar --zstd -xf ../peer && sha256sum -c sums"],
    }
    figures: dict[str, float] = {}
    for name, words in commands.items():
        shutil.rmtree("copy", ignore_errors=True)
        os.mkdir("copy")
        # defprof waits for the disk and tar does not, so none may pay for another's writes.
        os.sync()
        cost = cost_of(words)
        figures |= {name: cost.seconds, f"{name} memory": cost.mebibytes}
    os.remove("ours")
    os.remove("peer")
    return figures


def compress(data: bytes) -> bytes:
    return subprocess.run(["zstd"], input=data, capture_output=True, check=True).stdout


def header(name: str, size: int) -> bytes:
    member = tarfile.TarInfo(name)
    member.size = size
    return member.tobuf(tarfile.GNU_FORMAT)


def refuse_bombs() -> None:
    raw = header("res/raw/node/1.raw", BOMB_SIZE)
    manifest = b"# defprof bundle 1\n# size 1000\n" + b"0" * 64 + b"  raw/node/1.raw\n"
    starts = {
        "no manifest": raw,
        "a false manifest": header("res/MANIFEST", len(manifest))
        + manifest.ljust(512, b"\0")
        + raw,
        "an endless manifest": header("res/MANIFEST", BOMB_SIZE),
    }
    zeros = compress(bytes(64 << 20)) * (BOMB_SIZE >> 26)
    words = ["prlimit", f"--as={MEMORY_CAP}", "defprof", "extract", "bomb", "-r", "unpacked"]
    for name, start in starts.items():
        pathlib.Path("bomb").write_bytes(compress(start) + zeros)
        began = time.monotonic()
        done = subprocess.run(words, capture_output=True, text=True)
        seconds = time.monotonic() - began
        is_refused = done.returncode == 1 and ("limit" in done.stderr or "larger" in done.stderr)
        show(
            f"A bomb of {BOMB_SIZE >> 30} GiB with {name}, within {MEMORY_CAP >> 20} MiB",
            f"{'refused' if is_refused else 'failed'} in {seconds:.2f} s",
            "",
            "refused in 1 s",
            is_refused and seconds <= 1,
        )


def run() -> None:
    plant_result()
    f = Figures().gather(one_round, min(ROUNDS, 3))
    for name in ("archive", "extract"):
        ratio, memory = f.ratio(name, f"peer {name}"), f[f"{name} memory"]
        show(
            f"{name.capitalize()} a result of 1 GB",
            f"{f[name]:.1f} s ({ratio:.2f} times), {memory:.0f} MiB",
            f"tar --zstd and sha256sum {f[f'peer {name}']:.1f} s",
            f"{HIGHEST_RATIO} times, {MOST_MEBIBYTES} MiB",
            ratio <= HIGHEST_RATIO and memory < MOST_MEBIBYTES,
        )
    refuse_bombs()
