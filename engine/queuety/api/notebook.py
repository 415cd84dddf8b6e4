"""A run as a small HTML table, which is how a notebook shows it. It holds no value, and its secrets are masked."""

from collections.abc import Sequence
from html import escape

from queuety import words
from queuety.analysis import Finding
from queuety.recording import SecretSearch, Timeline
from queuety.records import FrameRecord
from queuety.secrets import Secrets, environment_secrets

_ROWS_AT_EACH_END = 10
_FINDINGS_SHOWN = 10
_KEYS_SHOWN = 6
_LONGEST_TEXT = 400
_COLUMNS = ("#", "Step", "Added", "Changed", "Pruned", "State", "Time")
_LEFT = 'style="text-align: left"'


def run_as_html(timeline: Timeline, title: str, findings: Sequence[Finding]) -> str:
    secrets = Secrets(environment_secrets().found)
    SecretSearch(timeline.recording, secrets).catch_up()
    return _Page(secrets).html(timeline, title, findings)


class _Page:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets

    def html(self, timeline: Timeline, title: str, findings: Sequence[Finding]) -> str:
        length = len(timeline)
        left_out = max(0, length - 2 * _ROWS_AT_EACH_END)
        rows = [self._frame(record) for record in timeline.records(0, _ROWS_AT_EACH_END)]
        if left_out:
            rows.append(self._note(f"… {words.plural(left_out, 'more frame')} …"))
        rows += [self._frame(record) for record in timeline.records(_ROWS_AT_EACH_END + left_out)]
        head = "".join(f"<th {_LEFT}>{name}</th>" for name in _COLUMNS)
        # These two classes keep a notebook from reading the text between dollar signs as a formula.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{self._text(title)}</strong></p>'
            f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
            f"{self._findings(findings)}</div>"
        )

    def _frame(self, record: FrameRecord) -> str:
        cells = [
            str(record.number),
            record.name,
            words.listing(record.marks["+"], _KEYS_SHOWN),
            words.listing(record.changed, _KEYS_SHOWN),
            words.listing([*record.pruned, *(f"{key} (deleted)" for key in record.deleted)], _KEYS_SHOWN),
            words.size(record.size),
            words.duration(record.duration) if record.is_timed else "",
        ]
        row = "".join(f"<td {_LEFT}>{self._text(cell)}</td>" for cell in cells)
        failure = self._note(f"{record.name} failed: {record.error}") if record.error else ""
        return f"<tr>{row}</tr>{failure}"

    def _note(self, text: str) -> str:
        return f'<tr><td colspan="{len(_COLUMNS)}" {_LEFT}><em>{self._text(text)}</em></td></tr>'

    def _findings(self, findings: Sequence[Finding]) -> str:
        if not findings:
            return "<p>No findings.</p>"
        items = [
            f"<li><strong>{self._text(finding.heading)}</strong>: {self._text(finding.message)}</li>"
            for finding in findings[:_FINDINGS_SHOWN]
        ]
        if len(findings) > _FINDINGS_SHOWN:
            items.append(f"<li>{len(findings) - _FINDINGS_SHOWN:,} more are in <code>run.findings</code>.</li>")
        return f"<ul>{''.join(items)}</ul>"

    def _text(self, text: str) -> str:
        text = words.storable(self._secrets.mask(text, labelled=True))
        return escape(text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…")
