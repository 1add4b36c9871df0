"""Fixtures: a copy of the programs under test, a scratch directory, and checks for sanitizers."""

import collections
import os
import pathlib
import shutil
import subprocess
import tempfile
import warnings

import harness
import pytest
import sharing
from _pytest.runner import runtestprotocol


def pytest_addoption(parser):
    parser.addoption(
        "--share", choices=sharing.PASSES, help="run only that pass's share of the cases"
    )


def pytest_collection_modifyitems(config, items):
    families = collections.defaultdict(list)
    for item in items:
        families[item.function].append(item)
    if chosen := config.getoption("--share"):
        kept = {item for family in families.values() for item in sharing.share_of(chosen, family)}
        items[:] = [item for item in items if item in kept]


def pytest_runtest_protocol(item, nextitem):
    """Runs a failed test once more, with a warning, if the virtual machine was paused meanwhile.

    A pause makes known times wrong. Tests that start or steer a collection themselves cannot leave
    that to `harness.collect`.
    """
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    stolen = harness.stolen_seconds()
    reports = runtestprotocol(item, log=False, nextitem=nextitem)
    # A sanitizer's report fails the teardown, and is never excused.
    failed = [report for report in reports if report.failed]
    if [report.when for report in failed] == ["call"] and harness.stolen_seconds() > stolen:
        reason = failed[0].longreprtext.splitlines()[-1]
        warnings.warn(f"run again, since it failed during a pause: {reason}", stacklevel=1)
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def remove_tree(path):
    subprocess.run(["chmod", "-R", "u+rwX", path], check=True)
    shutil.rmtree(path)


@pytest.fixture(scope="session", autouse=True)
def installed():
    """Runs the programs from another prefix, which a user who is not root can reach too."""
    os.umask(0o022)
    prefix = pathlib.Path(tempfile.mkdtemp(prefix="defprof-test-")).resolve()
    prefix.chmod(0o755)
    for part in ("bin", "lib", "include"):
        shutil.copytree(harness.BUILD / part, prefix / part)
    os.environ["PATH"] = f"{prefix}/bin:{os.environ['PATH']}"
    ours = [name for name in os.environ if name.startswith("DEFPROF_") and name != "DEFPROF_BUILD"]
    for name in ("COLUMNS", "DEBUGINFOD_URLS", "NO_COLOR", *ours):
        os.environ.pop(name, None)
    yield prefix
    remove_tree(prefix)


@pytest.fixture(autouse=True)
def here(installed, monkeypatch):
    """Each test runs in a directory of its own, and fails if a sanitizer reported anything."""
    top = pathlib.Path(tempfile.mkdtemp(dir=installed))
    for directory in (top, top / "work", top / "reports"):
        directory.mkdir(exist_ok=True)
        directory.chmod(0o777)
    monkeypatch.chdir(top / "work")
    monkeypatch.setenv("XDG_CACHE_HOME", str(top / "cache"))
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
        monkeypatch.setenv(name, f"log_path={top}/reports/report:allocator_may_return_null=1")
    yield top / "work"
    reports = "".join(path.read_text() for path in (top / "reports").iterdir())
    remove_tree(top)
    assert not reports, reports


@pytest.fixture(params=["as-invoked", "unprivileged"])
def user(request):
    """A prefix for a command. The second is an ordinary user even if the tests run as root."""
    return harness.UNPRIVILEGED if request.param == "unprivileged" else []


@pytest.fixture(params=["perf", "timer"])
def sampler(request, monkeypatch):
    """Every collection in the test uses this one."""
    monkeypatch.setenv("DEFPROF_SAMPLER", request.param)
    return request.param
