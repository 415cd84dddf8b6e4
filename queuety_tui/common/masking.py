"""What a command or a debugger keeps off the terminal: the secrets of every recording that it shows.

Whoever shows recorded data is handed a `Masking`. A value or a long text goes through it before it is cut or wrapped,
or half a secret would show. Every row and line then goes through it once more as it is drawn, for the sake of the
names of keys and steps, which turn up everywhere.
"""

from typing import Any
from weakref import WeakKeyDictionary, proxy

from queuety.recording import Blobs, Recording, SecretSearch
from queuety.secrets import Secrecy, Secrets, environment_secrets, mask_view, secrecy_of
from queuety.values import Value

SEARCHING = "Looking for secrets to mask"
_BEFORE_A_CUT = 20_000  # So many characters are masked with an ending, since a secret may begin among them.


class Masking:
    def __init__(self) -> None:
        self.is_revealed = False
        self.secrets = Secrets(environment_secrets().found)
        self._searches: WeakKeyDictionary[Blobs, SecretSearch] = WeakKeyDictionary()  # A replay shares its source's.

    @property
    def version(self) -> tuple[bool, int]:
        """What has been drawn under another version is out of date."""
        return self.is_revealed, len(self.secrets)

    # Finding

    def search(self, recording: Recording) -> SecretSearch:
        if recording.values not in self._searches:
            self._searches[recording.values] = SecretSearch(proxy(recording), self.secrets)
        return self._searches[recording.values]

    def learn(self, recording: Recording) -> None:
        """Find the secrets in what has been recorded since the last call. Call it before showing new frames."""
        self.search(recording).catch_up()

    def learn_key(self, key: str, value: object) -> None:
        """Take a string that a running step has put under a secret name, since the step may print it next."""
        if type(value) is str and secrecy_of(key).spreads(value):
            self.secrets.add([value])

    def current_secrets(self) -> Secrets:
        """Return the known secrets, with any that the environment has gained since the last call."""
        self.secrets.include(environment_secrets())
        return self.secrets

    # Masking

    def text(self, text: str) -> str:
        return text if self.is_revealed else self.secrets.mask(text, labelled=True)

    def ending(self, text: str, most: int) -> str:
        """Return the last characters of a text. A secret that the cut falls inside is masked too."""
        return self.text(text[-most - _BEFORE_A_CUT :])[-most:]

    def line(self, text: str) -> str:
        """Mask the known secrets in a finished line. A plain word there may be a name, and a label one of our own."""
        return text if self.is_revealed else self.secrets.mask(text, is_name=True)

    def view(self, recording: Recording, key: str, value: Value) -> Any:
        """Return the inert view of a key's value."""
        return self.mask(recording, key, value, recording.values.view(value))

    def mask(self, recording: Recording, key: str, value: Value, view: Any) -> Any:
        """Mask the view of a key's value, which the caller has decoded."""
        return view if self.is_revealed else self.search(recording).mask(key, value, view)

    def summary(self, recording: Recording, key: str, value: Value) -> str:
        """Return one line about a key's value."""
        return recording.values.summary(value) if self.is_revealed else self.search(recording).summary(key, value)

    def result(self, view: Any, secrecy: Secrecy) -> Any:
        """Mask the view of something that was worked out from recorded values."""
        return view if self.is_revealed else mask_view(view, secrecy, self.secrets)
