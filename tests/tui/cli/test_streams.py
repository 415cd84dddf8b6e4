from tests.support.command import queuety_command, write_workflow

STREAMS = """
import os
os.environ["MODEL_API_KEY"] = "sk-echo-0123456789abcdef"
def reply():
    yield from ["Use ", "sk-echo-01234", "56789abcdef", " and \\x1b[2J s"]
queuety.workflow("chat").then(queuety.step(reply, output="words")).then(lambda state: state.clear()).dispatch()
"""


def test_run_shows_a_stream_as_masked_text(tmp_path):
    done = queuety_command("run", write_workflow(tmp_path, STREAMS))
    assert "Use [masked] and \\x1b[2J s\n  #1 reply" in done.stdout
    assert "(streamed 4 chunks)" in done.stdout
