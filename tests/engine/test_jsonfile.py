import pytest

from queuety.errors import RecordingError
from queuety.jsonfile import parse_json, read_json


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
