import asyncio
import io
import sys
import threading

from tests.engine.support import chain, failure


def test_prints_are_kept_for_the_frame_and_still_shown(capsys):
    def talk(state):
        print("out \x1b[31m[/")
        print("err", file=sys.stderr)

    run = chain(talk, "b").dispatch()
    assert [frame.printed for frame in run.frames] == ["", "out \x1b[31m[/\nerr\n", ""]
    assert capsys.readouterr() == ("out \x1b[31m[/\n", "err\n")


def test_a_failed_frame_keeps_its_prints():
    assert failure(chain(lambda state: print("before") or 1 / 0)).run.frames[1].printed == "before\n"


def test_only_the_start_and_the_end_of_a_flood_are_kept(capsys):
    def flood(state):
        print("first")
        for _ in range(5000):
            print("é" * 500)
        print("last")

    printed = chain(flood).dispatch().frames[1].printed
    assert printed.startswith("first\n")
    assert printed.endswith("last\n")
    assert "bytes left out" in printed
    assert 990_000 < len(printed.encode()) <= 1_000_000


def test_threads_that_write_at_the_same_moment_each_have_their_line_kept(monkeypatch):
    together = threading.Barrier(4)

    class Slow(io.StringIO):
        def write(self, text):
            together.wait()
            return super().write(text)

    async def talk(state):
        await asyncio.gather(*(asyncio.to_thread(sys.stdout.write, f"{number}\n") for number in range(4)))

    monkeypatch.setattr(sys, "stdout", Slow())
    assert sorted(chain(talk).dispatch().frames[1].printed.split()) == ["0", "1", "2", "3"]


def test_a_step_can_use_standard_output_in_a_with_statement(monkeypatch):
    def write(state):
        with sys.stdout as out:
            out.write("a,b\n")

    monkeypatch.setattr(sys, "stdout", io.StringIO())
    assert chain(write).dispatch().frames[1].printed == "a,b\n"
    assert sys.stdout.closed


def test_bytes_that_are_written_to_the_buffer_are_kept_too(capsys):
    def talk(state):
        sys.stdout.buffer.write("é\n".encode())
        text = io.TextIOWrapper(sys.stdout.buffer, "utf-8")
        print("wrapped", file=text)
        text.detach()

    assert chain(talk).dispatch().frames[1].printed == "é\nwrapped\n"
    assert capsys.readouterr().out == "é\nwrapped\n"
