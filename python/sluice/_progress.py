"""How far a loader has come, and what its next iteration gives."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple


class Place(NamedTuple):
    epoch: int
    sample: int
    """It counts those of all ranks. After an epoch's last batch, it is the number of samples."""


@dataclasses.dataclass
class Progress:
    samples: int
    next: Place = Place(0, 0)
    """Where the next iteration starts."""
    place: Place = Place(0, 0)
    """After the last batch."""
    turn: int = 0
    """Counts the iterations and jumps. Only the newest iteration moves `place`."""
    choices: int = 0
    """Counts the epochs that were set, and the states that were loaded."""
    loaded: bool = False
    """`place` is from a state, and no iteration has started since."""
    chosen: int | None = None
    """The epoch that was set since the last iteration started."""
    with_workers: bool = False
    """The last iteration was in other processes, so `place` is not known."""
    teams: dict[object, tuple[int, Place]] = dataclasses.field(default_factory=dict)
    """The turn and start of the last few iterations in workers, for those that join late."""

    def begin(self) -> Place:
        start = self.next
        self._jump(start, Place(start.epoch + 1, 0))
        self.chosen = None
        return start

    def set_epoch(self, epoch: int) -> None:
        if self.loaded and epoch == self.place.epoch:
            self.next = self.place
        else:
            self._jump(Place(epoch, 0), Place(epoch, 0))
        self.chosen = epoch
        self.choices += 1

    def load(self, place: Place) -> None:
        """An epoch with nothing left is passed over, unless the caller's loop is still in it."""
        is_over = 0 < place.sample == self.samples and self.chosen != place.epoch
        self._jump(place, Place(place.epoch + 1, 0) if is_over else place)
        self.loaded = True
        self.choices += 1

    def _jump(self, place: Place, upcoming: Place) -> None:
        self.place, self.next = place, upcoming
        self.turn += 1
        self.loaded = self.with_workers = False


def state_of(place: Place, samples: int) -> dict[str, int]:
    if 0 < place.sample == samples:
        return {"epoch": place.epoch + 1, "sample": 0, "in_last_batch": 1}
    return {"epoch": place.epoch, "sample": place.sample, "in_last_batch": 0}


def place_of(state: Mapping[str, int], samples: int) -> Place:
    if state.get("in_last_batch") and state["epoch"] and not state["sample"]:
        return Place(state["epoch"] - 1, samples)
    return Place(state["epoch"], state["sample"])
