import pytest

from queuety import RecordingError
from queuety.values import parse_json, parse_typed, read_json


def test_a_key_given_twice_is_refused_only_on_request():
    text = '{"rows": {"a": 1, "a": 2}}'
    assert parse_json(text, "--set") == {"rows": {"a": 2}}
    with pytest.raises(RecordingError, match="--set has the key 'a' twice"):
        parse_json(text, "--set", unique_keys=True)


def test_an_unreadable_file_is_named(tmp_path):
    with pytest.raises(RecordingError, match=r"Cannot read .*absent\.json: No such file"):
        read_json(tmp_path / "absent.json")


def test_another_encoding_is_refused_with_its_place():
    with pytest.raises(RecordingError, match="is not UTF-8 text, at byte 10"):
        parse_json('{"a": "café au lait"}'.encode("latin-1"), "payload.json")


def test_progress_is_reported_while_parsing(tmp_path):
    path, seen = tmp_path / "rows.json", []
    path.write_text(f"[{','.join(['{}'] * 20_000)}]")
    assert len(read_json(path, progress=seen.append)) == 20_000
    assert seen == [0.25, 0.5, 0.75, 1]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (" ", "is empty. Type JSON"),
        ('{"a": [1,', "is not finished yet"),
        ("tru", "is not finished yet"),
        ('"abc', 'without its closing ", at column 1'),
        ('{\n"a": "b\n}', 'without its closing ", at line 2'),
        ('{"a": None}', "has None at column 7. JSON spells it null"),
        ("[1, 2, ]", "a comma too many"),
        ("monday", "has monday at column 1. A string or a key needs double quotes"),
        ("{'a': 1}", "needs double quotes"),
        ("2026-03-01", "put it all in double quotes"),
        ("[1 2]", "column 4: expecting ',' delimiter"),
        ('{"a": 1, "a": 2}', "has the key 'a' twice"),
    ],
)
def test_typed_text_is_explained_to_someone_typing(text, said):
    with pytest.raises(RecordingError) as raised:
        parse_typed(text, "The value")
    assert said in str(raised.value)
