"""Runs the cmocka programs, here and for aarch64 under qemu."""

import pytest
from harness import BUILD, ROOT, run

NAMES = sorted(path.stem for path in (ROOT / "tests" / "unit").glob("test_*.c"))
CROSS = ROOT / "build" / "aarch64"


@pytest.mark.parametrize("name", NAMES)
def test_native(name):
    assert "PASSED" in run(BUILD / "tests" / name).stderr


@pytest.mark.parametrize("name", NAMES)
def test_aarch64(name):
    libraries = ":".join(f"{CROSS}/sysroot/{top}/aarch64-linux-gnu" for top in ("usr/lib", "lib"))
    emulator = [
        "qemu-aarch64",
        "-L",
        "/usr/aarch64-linux-gnu",
        "-E",
        f"LD_LIBRARY_PATH={libraries}",
    ]
    assert "PASSED" in run(*emulator, CROSS / "tests" / name).stderr
