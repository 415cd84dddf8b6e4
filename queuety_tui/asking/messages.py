"""What an evaluator and its helper say to each other. It is plain data in MessagePack, and never a pickle."""

from multiprocessing.connection import Connection
from typing import Literal

import msgspec
from msgspec import Struct

from queuety.values import Form

Goal = Literal["value", "truth", "names"]  # "names" are the completions of the expression, or of nothing.


class Part(Struct):
    """An encoded text."""

    text: bytes
    form: Form


class Parcel(Struct, tag=True):
    """A stored value, with all that is needed to build it. With `is_list`, each part is one item."""

    parts: list[Part]
    chunks: dict[str, bytes]
    is_list: bool = False


class Missing(Struct, tag=True):
    """A key that this state lacks. `is_known` says whether the run has had it at another frame."""

    why: str
    is_known: bool


class Keys(Struct, tag=True):
    names: list[str]


class Question(Struct, tag=True):
    expression: str
    goal: Goal
    restores: bool  # Whether objects are built as themselves, which runs the code that they name.
    named: dict[str, Parcel | Missing]  # The keys that the expression uses as names.


class Want(Struct, tag=True):
    """The helper needs a key of `state` or of `before`. With no key, it needs their names."""

    is_before: bool
    key: str | None


class Reply(Struct, tag=True):
    """`problem` says what the expression raised. Otherwise the field that the goal asks for is set."""

    result: Parcel | None = None
    is_repr: bool = False  # The result could not be encoded, and is its `repr`.
    holds: bool = False
    names: list[str] = []
    items: list[str] = []  # The strings that can go between its brackets.
    problem: str = ""
    has_raised: bool = False  # Whether `problem` begins with the name of an exception.
    printed: str = ""
    unknown: list[str] = []  # Its names that are no key so far, and no global, builtin or module.
    uses_script: bool = False  # Whether it names something of the script's that can change.


class Hello(Struct, tag=True):
    pid: int
    is_fork: bool


Message = Parcel | Missing | Keys | Question | Want | Reply | Hello
_decoder = msgspec.msgpack.Decoder(Message)


def send(connection: Connection, message: Message) -> None:
    connection.send_bytes(msgspec.msgpack.encode(message))


def receive(connection: Connection) -> Message:
    message: Message = _decoder.decode(connection.recv_bytes())
    return message
