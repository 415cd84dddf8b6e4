"""Phrases that the screen and the plain output share."""

from queuety import words
from queuety.records import Entry


def remark(entry: Entry) -> str:
    """What is particular about a frame, in a few words: its jump, its pass, its parts, its attempts."""
    facts = entry.facts
    said = []
    if "passes" in facts:
        said.append(
            f"pass {facts['passes']:,}"
            if "jump" in facts
            else f"done in {words.plural(facts['passes'], 'pass', 'passes')}"
        )
    if "jump" in facts:
        said.append(f"→ {facts['jump']}")
    if "parts" in facts:
        said.append(words.plural(facts["parts"], *(("item",) if entry.kind == "for_each" else ("branch", "branches"))))
    if "child" in facts:
        said.append(words.plural(facts["child"][1] - 1, "step"))
    if "attempts" in facts:
        said.append(words.plural(facts["attempts"], "attempt"))
    if facts.get("skipped"):
        said.append("cut short")
    if "inferred" in facts:
        said.append("inferred")
    return f"({', '.join(said)})" if said else ""
