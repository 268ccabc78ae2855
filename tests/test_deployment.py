"""Read-only installs, and worker processes."""

import gc
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numba
import numpy as np
import pytest
import torch
from commands import run, write_video

import pifa
from pifa.cli.rehearsal import rehearse
from pifa.compiled import cache, kernel

FORKING = """
import os, sys, pifa
aligner = pifa.Aligner(threads=2)
wanted = aligner(sys.argv[1])[0].points
if child := os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
assert (aligner(sys.argv[1])[0].points == wanted).all()
"""


def double(value):
    return 2 * value


def compiles():
    """Whether a new process would compile the kernel."""
    fresh = kernel(double)
    assert fresh(21) == 42
    return not fresh.stats.cache_hits


@pytest.fixture
def homeless(tmp_path, monkeypatch):
    """No folder but the temporary one can be made, even by root. Gives the private one in it."""
    (file := tmp_path / "file").touch()
    monkeypatch.setattr(cache, "_PACKAGE", file)
    monkeypatch.setattr(cache, "_digest", str)
    monkeypatch.setattr(cache, "user_cache_dir", lambda *_: str(file / "pifa"))
    monkeypatch.setattr(cache.numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / f"pifa-{os.geteuid()}"


def test_without_a_home_kernels_are_kept_in_a_private_folder(homeless):
    assert compiles() and not compiles()
    assert homeless.stat().st_mode & 0o777 == 0o700
    (file,) = homeless.iterdir()
    file.write_bytes(file.read_bytes()[:2000] + bytes(500) + file.read_bytes()[2500:])
    assert compiles() and not compiles()


def test_a_folder_that_others_can_write_in_is_not_read(homeless):
    assert compiles()
    homeless.chmod(0o777)
    assert compiles() and compiles()
    homeless.chmod(0o700)
    homeless.symlink_to(homeless.rename(homeless.with_name("elsewhere")))
    assert compiles()


def test_a_change_in_a_called_file_changes_the_digest(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_PACKAGE", tmp_path)
    (caller := tmp_path / "caller.py").write_text("from pifa.called import part\n")
    digests = set()
    for text in "part = 1", "part = 2":
        (tmp_path / "called.py").write_text(text)
        cache._digest.cache_clear()
        digests.add(cache._digest(caller))
    assert len(digests) == 2


def test_warming_leaves_nothing_to_compile(pair, portrait_path, tmp_path):
    def as_hdr(stream):
        stream.codec_context.color_trc = 18  # HLG

    clip = write_video(tmp_path / "a.mp4", [pair] * 3, prepare=as_hdr)
    cached = {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert run("warm", **cached).returncode == 0
    done = run("crop", portrait_path, clip, "-o", tmp_path / "crops", "-j", 1, **cached)
    assert done.stderr == "pifa: 2 files, 7 faces, 0 errors\n"


def test_the_rehearsal_reaches_only_kernels_that_a_job_needs(aligner, portrait, monkeypatch):
    aligner(portrait)[0].to_dict()
    wanted = []
    monkeypatch.setattr(cache.KernelCache, "load_overload", lambda *call: wanted.append(call))
    rehearse()
    assert not wanted


def test_a_programs_own_numba_code_works_after_a_kernel_was_compiled(homeless):
    def ramp(length):
        values = np.empty(length, np.complex64)
        for i in range(length):
            values[i] = min(i, 2)
        return values

    assert kernel(ramp)(4).tolist() == numba.njit(ramp)(4).tolist() == [0, 1, 2, 2]
    assert gc.isenabled()


def test_a_forked_child_aligns_and_ends(portrait_path):
    assert (
        subprocess.run([sys.executable, "-c", FORKING, portrait_path], timeout=60).returncode == 0
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_data_loaders_workers_give_the_same_faces(aligner, portrait, astronaut, start):
    images = [portrait, astronaut] * 2
    loader = torch.utils.data.DataLoader(
        images, None, collate_fn=aligner, num_workers=2, multiprocessing_context=start, timeout=100
    )
    wanted = [aligner(image)[0].points for image in images]
    np.testing.assert_array_equal([faces[0].points for faces in loader], wanted)


def test_the_package_says_that_it_is_typed():
    assert Path(pifa.__file__).with_name("py.typed").exists()
