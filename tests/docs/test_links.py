"""Every link leads somewhere, and every page and picture is linked to."""

import re

import pytest

from scripts.manual import FENCE, PAGES, ROOT


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def links(page):
    """Each link's file, and its anchor."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors(page):
    """The anchors that GitHub gives to the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in links(page):
        assert path.exists()
        if anchor:
            assert anchor in anchors(path)


def test_the_readme_lists_every_page():
    readme, *others = PAGES
    assert set(others) <= {path for path, _ in links(readme)}


def test_every_picture_is_used():
    assert set((ROOT / "docs" / "images").iterdir()) <= {path for page in PAGES for path, _ in links(page)}


def test_the_pages_that_the_source_names_exist():
    for folder in ("engine", "queuety_tui", "sample_workflows", "benchmarks"):
        for source in (*(ROOT / folder).rglob("*.py"), *(ROOT / folder).rglob("*.toml")):
            for name in re.findall(r"docs/[\w/-]+\.md", source.read_text(encoding="utf-8")):
                assert (ROOT / name).exists(), source
