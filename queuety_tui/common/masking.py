"""The secrets that this process keeps off the terminal: those of every recording that it shows.

Values are shown through `MASKING.view` and `MASKING.summary`. All other text is masked by `printable`.
"""

from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary, proxy

from queuety.recording import Blobs, Recording, SecretSearch
from queuety.secrets import Secrecy, Secrets, environment_secrets, mask_view, secrecy_of
from queuety.values import Value
from queuety_tui.common.jobs import Job, on_thread

SEARCHING = "Looking for secrets to mask"
FRAMES_A_SLICE = 2000
BYTES_A_SLICE = 1_000_000  # These take about 5 ms.
_BEFORE_A_CUT = 20_000  # Characters that are masked with an ending, since a secret may begin among them.


class _Finder(SecretSearch):
    """The search, as the screen's gate still asks for it. It is never behind."""

    is_behind = False

    def is_behind_at(self, frame: float) -> bool:
        return False

    def read(self, frames: float) -> None:
        self.catch_up()

    def search_more(self, budget: float, up_to: float = 0) -> None:
        self.catch_up()


class Masking:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.is_revealed = False
        self.secrets = Secrets()
        self._finders: WeakKeyDictionary[Blobs, _Finder] = WeakKeyDictionary()  # A replay shares its source's.

    @property
    def version(self) -> tuple[bool, int]:
        """What has been drawn under another version is out of date."""
        return self.is_revealed, len(self.secrets)

    def learn(self, recording: Recording) -> None:
        """Find the secrets in what has been recorded since the last call. Call it before showing new frames."""
        self.follow(recording).catch_up()

    def current_secrets(self) -> Secrets:
        """The known secrets, with any that the environment has gained since the last call."""
        self.secrets.include(environment_secrets())
        return self.secrets

    def learn_key(self, key: str, value: object) -> None:
        """Take a string that a running step has put under a secret name, since the step may print it next."""
        if type(value) is str and secrecy_of(key).spreads(value):
            self.secrets.add([value])

    def follow(self, recording: Recording) -> "_Finder":
        if recording.values not in self._finders:
            self._finders[recording.values] = _Finder(proxy(recording), self.current_secrets())
        return self._finders[recording.values]

    def finder(self, recording: Recording) -> "_Finder":
        if recording.values not in self._finders:
            self.learn(recording)
        return self._finders[recording.values]

    def search(self, recording: Recording) -> Job:
        yield from on_thread(SEARCHING, lambda: self.learn(recording))

    def text(self, text: str, *, is_name: bool = False) -> str:
        return text if self.is_revealed else self.secrets.mask(text, is_name=is_name, labelled=True)

    def ending(self, text: str, most: int) -> str:
        """Return the last characters of a text. A secret that the cut falls inside is masked too."""
        return self.text(text[-most - _BEFORE_A_CUT :])[-most:]

    def view(self, recording: Recording, key: str, value: Value) -> Any:
        return self.mask(recording, key, value, recording.values.view(value))

    def mask(self, recording: Recording, key: str, value: Value, view: Any) -> Any:
        """The same as `view`, for a caller that has decoded the value already."""
        return view if self.is_revealed else self.finder(recording).mask(key, value, view)

    def summary(self, recording: Recording, key: str, value: Value) -> str:
        return recording.values.summary(value) if self.is_revealed else self.finder(recording).summary(key, value)

    def derived(self, recording: Recording, inputs: Iterable[tuple[str, Value]], view: Any, secrecy: Secrecy) -> Any:
        """Mask the view of something that was worked out from these keys' values."""
        if self.is_revealed:
            return view
        self.learn(recording)
        return mask_view(view, secrecy, self.secrets)


MASKING = Masking()
