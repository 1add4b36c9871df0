"""500 libraries among 200,000 files, none of them at a path that the recorded one suggests."""

import os
import pathlib
import re
import shutil

from bench.collecting import defprof
from bench.measure import ROOT, Figures, cost_of, output_of, show

LIBRARIES, DIRECTORIES, FILES_IN_EACH = 500, 2000, 100
EXTENSIONS = [".c", ".h", ".o", ".dat", ".txt", ""]


def plant_tree() -> None:
    programs = ROOT / "tests" / "programs"
    marked = ["-DHOT=hot_XXX", "-Wl,--build-id=0x" + b"IDENT_XXX".hex()]
    output_of(
        "gcc",
        "-O2",
        "-g",
        "-shared",
        "-fPIC",
        *marked,
        str(programs / "library.c"),
        "-o",
        "template",
    )
    output_of("gcc", "-O2", str(programs / "loader.c"), "-o", "loader")
    template = pathlib.Path("template").read_bytes()
    libraries = [pathlib.Path(f"lib{number}.so").resolve() for number in range(LIBRARIES)]
    for number, library in enumerate(libraries):
        library.write_bytes(template.replace(b"_XXX", b"_%03d" % number))
    output_of(*defprof(1000), "./loader", "0.004", *map(str, libraries))
    for number in range(DIRECTORIES):
        directory = pathlib.Path(f"tree/{number % 40}/{number}")
        directory.mkdir(parents=True)
        for file in range(FILES_IN_EACH):
            (directory / f"file{file}{EXTENSIONS[file % len(EXTENSIONS)]}").touch()
        if number < LIBRARIES:
            libraries[number].rename(directory / libraries[number].name)


def run() -> None:
    plant_tree()
    words = ["defprof", "finalize", "-r", "res", "-search-dir", "tree", "-strict", "-no-cache"]

    def one_round() -> dict[str, float]:
        shutil.rmtree("res/symbols", ignore_errors=True)
        find = cost_of(["find", "tree", "-name", "lib*.so"])
        return {"find": find.seconds, "ours": cost_of(words).seconds}

    f = Figures().gather(one_round)
    shutil.rmtree("res/symbols")
    output_of("strace", "-f", "-o", "calls", "-e", "trace=openat", *words)
    opened = set(re.findall(r'"(tree/[^"]*)"', pathlib.Path("calls").read_text()))
    files = sum(os.path.isfile(path) for path in opened)
    show(
        "Finalize with 500 libraries among 200,000 files",
        f"{f['ours']:.2f} s, {files} files opened",
        f"find {f['find']:.2f} s",
        "one walk, few files",
        files <= 2 * LIBRARIES,
    )
