"""Lesson files, through `queuety learn`."""

import pytest

from queuety import QueuetyError
from queuety_tui.tour.content import Card, read_lessons
from tests.support.command import queuety_command

HEAD = 'title = "Mine"\nsample = "long_pipeline"\n'
CARD = '[[card]]\ntext = "Hello"\n'


def test_the_tour_has_eight_lessons_and_each_asks_something():
    listed = queuety_command("learn", "--list")
    assert listed.returncode == 0
    assert [line.split()[:2] for line in listed.stdout.splitlines()][::7] == [["1", "growth"], ["8", "limits"]]
    assert all(any(card.ask for card in lesson.cards) for lesson in read_lessons())


@pytest.mark.parametrize("wanted", ["5", "silent_bug"])
def test_a_lesson_is_chosen_by_number_or_name(wanted):
    lines = queuety_command("learn", wanted, "--check").stdout.splitlines()
    assert lines[:2] == ["5  silent_bug     The silent bug", "   card 1: press s s"]


@pytest.mark.long
@pytest.mark.parametrize(
    ("arguments", "said"),
    [(["9"], "Give a number from 1 to 8"), (["no.toml"], "Cannot read no.toml"), ([], "needs a terminal")],
)
def test_a_wrong_call_names_the_fix(arguments, said):
    result = queuety_command("learn", *arguments)
    assert result.returncode == 2
    assert said in result.stderr


def test_checking_runs_no_code_and_prints_text_as_text(tmp_path):
    lesson = tmp_path / "mine.toml"
    lesson.write_text(f"title = \"[/b] \\u001b[2J\"\nworkflow = '''open('ran', 'w')'''\n{CARD}")
    result = queuety_command("learn", "mine.toml", "--check", cwd=tmp_path)
    assert result.stdout.splitlines() == ["1  mine           [/b] \\x1b[2J", "   card 1: read", "      Hello"]
    assert list(tmp_path.iterdir()) == [lesson]


def test_a_folder_is_in_the_order_of_its_numbers(tmp_path):
    with pytest.raises(QueuetyError, match="holds no lesson"):
        read_lessons(tmp_path)
    for name in ("10-ten.toml", "2-two.TOML", "1-one.toml", "._1-one.toml", "notes.txt"):
        (tmp_path / name).write_text(HEAD + CARD)
    assert [lesson.name for lesson in read_lessons(tmp_path)] == ["one", "two", "ten"]


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = 'title = "Café"\nprune = 3\nworkflow = """\n  x = 1\n  y = 2\n"""\n[[card]]\ntext = """\na\nb\n \nc"""\n'
    (tmp_path / "a.toml").write_bytes(f'{text}press = "s  m"\n'.replace("\n", "\r\n").encode("utf-8-sig"))
    (lesson,) = read_lessons(tmp_path / "a.toml")
    assert (lesson.title, lesson.launch.window, lesson.source) == ("Café", 3, "x = 1\ny = 2\n")
    assert lesson.cards == (Card(("a b", "c"), ("s", "m")),)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "has no title"),
        ("title = Mine", r"not valid TOML: .*line 1, column 9"),
        ((HEAD + CARD).encode("utf-16"), "Save it as UTF-8"),
        (HEAD, "has no card"),
        (HEAD + '[card]\ntext = "x"', r"each under a line \[\[card\]\]"),
        (HEAD + 'card = ["x"]', "card 1 is not a table"),
        ('title = "Mine"\n' + CARD, "needs either sample"),
        (HEAD + 'workflow = "x = 1"\n' + CARD, "needs either sample"),
        ('title = "Mine"\nsample = "php_export"\n' + CARD, "no sample workflow is named 'php_export'"),
        ('title = "Mine"\nworkflow = "def f(:"\n' + CARD, "not valid Python: .*line 1"),
        (HEAD + "prune = 0\n" + CARD, "prune must be a whole number"),
        (HEAD + "prune = true\n" + CARD, "prune must be a whole number"),
        (HEAD + CARD + CARD + 'pres = "s"', "card 2 has an unknown field, 'pres'. Did you mean press"),
        (HEAD + CARD + 'answer = ["a"]', "unknown field, 'answer'"),
        (HEAD + CARD + 'ask = "yes"', "ask must be true or false"),
        (HEAD + CARD + 'press = "s q"', "press has 'q'"),
        (HEAD + CARD + 'press = "s"\nask = true', "both press and ask"),
        (HEAD + '[[card]]\ntext = " "', "card 1: text is empty"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, text, said):
    path = tmp_path / "mine.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    with pytest.raises(QueuetyError, match=said) as refusal:
        read_lessons(path)
    assert str(refusal.value).startswith(str(path))
