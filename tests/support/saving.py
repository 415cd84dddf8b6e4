"""Saving a file as editors do."""


def save(path, old, new, *, rename=False):
    text = path.read_text()
    assert old in text
    target = path.with_name(f".{path.name}.swp") if rename else path
    target.write_text(text.replace(old, new))
    if rename:
        target.replace(path)
