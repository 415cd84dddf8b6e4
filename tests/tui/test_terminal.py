"""The installed command in a real pty."""

from tests.support.command import write_workflow


def test_breakpoint_and_input_get_the_terminal(terminal, tmp_path):
    write_workflow(
        tmp_path,
        """
        def ask(state):
            return {"name": input("Name? ")}
        def stop(state):
            secret = 6 * 7
            breakpoint()
            return {"answer": secret}
        queuety.workflow("asks").then(ask).then(stop).dispatch()
        """,
    )
    term = terminal("flow.py")
    term.see("PAUSED")
    term.send("s")
    term.see("Name?")
    term.send("queue\r")
    term.see('"queue"')
    term.send("s")
    term.see("(Pdb)")
    term.send("p secret * 100\r")
    term.see("4200")
    term.send("c\r")
    term.see("COMPLETED")
    term.send("q")
    assert term.exit_status() == 0
    assert "The recording is in" in term.text()
