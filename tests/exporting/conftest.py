import logging
import os
from unittest import mock

import pytest
from commands import call
from filelock import FileLock
from graphs import Graphs


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """The folder of `default`'s graphs. The workers share it, as exporting takes a while."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "exported" / "model"
    with FileLock(folder.parent.with_suffix(".lock")):
        if not folder.exists():
            done = call("export", "default", "-o", folder)
            assert done.returncode == 0 and "research use only" in done.stderr, done.stderr
    return folder


@pytest.fixture(scope="session")
def graphs(exported):
    return Graphs(exported)


@pytest.fixture(scope="session", autouse=True)
def no_trace_log():
    """pytest would listen to this log, and PyTorch would then spend seconds on filling it."""
    with mock.patch("torch._logging._internal.trace_log", logging.Logger("unheard")):
        yield
