"""Finding the files that kill actors.

Ray restarts a dead actor under the same id and gives it the same batch, without limit. The process
that died can tell nothing, so each one says beforehand what it is about to work on.
"""

from collections import Counter


class Ledger:
    """Counts, for each name, the deaths of actors that were working on it."""

    def __init__(self) -> None:
        self._held: dict[str, set[str]] = {}
        self._deaths: Counter[str] = Counter()

    def start(self, actor: str) -> None:
        """A new process runs `actor`. Any earlier one died of what it held, or with it."""
        self._deaths.update(self._held.pop(actor, ()))

    def deaths(self, names: list[str]) -> list[int]:
        return [self._deaths[name] for name in names]

    def hold(self, actor: str, names: list[str]) -> None:
        self._held[actor] = set(names)

    def release(self, actor: str) -> None:
        """The actor survived what it held, which clears those names of earlier deaths."""
        for name in self._held.pop(actor, ()):
            del self._deaths[name]
