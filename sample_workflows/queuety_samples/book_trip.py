"""A booking retries, times out, streams, and can be undone.

The airline answers 503 once, which is retried. The hotel hangs once, and times out. The itinerary
arrives word by word. `log` keeps its last two lines. The run then waits for the signal `confirm`:
cancel it, and the hotel and the flight are undone, in that order.

`python book_trip.py` cancels. `python book_trip.py --approve` sends the signal.
"""

import itertools
import sys
import time
from collections.abc import Iterator
from typing import Any

import queuety

# Every other call goes wrong, so that running a step again looks the same.
AIRLINE_STATUSES = itertools.cycle([503, 200])
HOTEL_SECONDS = itertools.cycle([60, 0])


class ServiceError(Exception):
    def __init__(self, status: int) -> None:
        super().__init__(f"the service answered {status}")
        self.status = status


def is_temporary(error: Exception) -> bool:
    return isinstance(error, ServiceError) and error.status >= 500


def book_flight(state: queuety.State) -> dict[str, Any]:
    if (status := next(AIRLINE_STATUSES)) != 200:
        raise ServiceError(status)
    return {"flight": "LX318", "log": queuety.append(f"flight to {state['city']} held", keep_last=2)}


def cancel_flight(state: queuety.State) -> str:
    return f"released seat on {state['flight']}"


def book_hotel(state: queuety.State) -> dict[str, Any]:
    time.sleep(next(HOTEL_SECONDS))
    return {"room": 214, "log": queuety.append("room held", keep_last=2)}


def cancel_hotel(state: queuety.State) -> str:
    return f"released room {state['room']}"


def write_itinerary(city: str, flight: str, room: int) -> Iterator[str]:
    """Stands in for a model's reply."""
    for word in f"Take {flight} to {city}, leave your bags in room {room}, and walk down to the river.".split():
        time.sleep(0.06)
        yield f"{word} "


def send_offer(state: queuety.State) -> dict[str, Any]:
    return {"offer": "".join(state["itinerary"]).strip(), "log": queuety.append("offer sent", keep_last=2)}


workflow = (
    queuety.workflow("book_trip")
    .then(book_flight, attempts=4, backoff=[0.2, 1, 5], retry_on=is_temporary, undo=cancel_flight)
    .then(book_hotel, attempts=2, timeout=0.3, undo=cancel_hotel)
    .then(queuety.step(write_itinerary, output="itinerary"))
    .then(send_offer)
    .wait_for_signal("confirm", "confirmed")
    .prune_state_after(2)
)

if __name__ == "__main__":
    run = workflow.dispatch({"city": "Lisbon"})
    if "--approve" in sys.argv:
        run.signal("confirm", True).resume()
    else:
        run.cancel()
    print(f"{run.data['offer']} The trip is {run.status}.")
