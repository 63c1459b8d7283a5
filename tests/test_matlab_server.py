"""The life of the Python process behind an interactive Octave."""

import contextlib
import os
import signal
import sys

import psutil
import pytest

from tests.octave import matlab_path, needs_octave, start_octave, wait_until

pytestmark = [needs_octave, pytest.mark.skipif(sys.platform == "win32", reason="needs signals")]

LONG_CALL = "fastlr_denoise(randn(3000), 1, 'Method', 'wnnm', 'Progress', true); disp('finished')"


class Session:
    def __init__(self, octave, temporary):
        self.octave, self.temporary = octave, temporary

    def type(self, line):
        print(line, file=self.octave.stdin, flush=True)

    def read_until(self, ending):
        text = ""
        while not text.endswith(ending):
            letter = self.octave.stdout.read(1)
            assert letter, text
            text += letter
        return text

    def server(self):
        """The process that answers a call."""
        self.type(r"fprintf('%.2f\n', csnr(zeros(40), 20 * ones(40), 0, 0)); disp('end of call')")
        assert self.read_until("end of call").endswith("22.11\nend of call")
        (note,) = self.temporary.glob("*/pid")
        return psutil.Process(int(note.read_text()))

    def start_long_call(self):
        self.type(LONG_CALL)
        self.read_until("denoising")


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture
def session(tmp_path):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    with start_octave("", tmp_path, matlab_path(), stays=True, TMPDIR=str(temporary)) as octave:
        yield Session(octave, temporary)
        octave.kill()


def test_one_private_process_outlasts_errors_and_clearing(session):
    first = session.server()
    session.type("csnr(1)")
    session.type("clear all; fclose('all');")
    assert session.server() == first
    (folder,) = session.temporary.iterdir()
    assert folder.stat().st_mode & 0o077 == 0
    assert [path.name for path in folder.iterdir()] == ["pid"]
    assert not first.net_connections("all")


def test_ctrl_c_stops_the_work_and_keeps_the_process(session):
    first = session.server()
    session.start_long_call()
    os.killpg(session.octave.pid, signal.SIGINT)
    assert "finished" not in session.read_until("> ")
    assert session.server() == first
    assert [path.name for path in session.temporary.glob("*/*")] == ["pid"]


def test_a_dead_process_is_replaced(session):
    first = session.server()
    first.kill()
    second = session.server()
    assert second != first
    session.start_long_call()
    second.kill()
    session.read_until("ended during the call")
    assert session.server() not in (first, second)
    assert len(list(session.temporary.iterdir())) == 1


@pytest.mark.parametrize("is_killed", [False, True])
def test_it_ends_with_octave_and_leaves_nothing(session, is_killed):
    server = session.server()
    if is_killed:
        session.start_long_call()
        session.octave.kill()
    else:
        session.type("exit")
    wait_until(lambda: has_ended(server))
    assert not list(session.temporary.iterdir())
