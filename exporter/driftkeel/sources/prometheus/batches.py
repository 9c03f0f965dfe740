"""Which models share a ledger. One that makes its ledger's queries fail is split off from the others."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from driftkeel.errors import DataError
from driftkeel.sources.prometheus.accounts import Account
from driftkeel.sources.prometheus.client import Client, QueryError, TooSlowError
from driftkeel.sources.prometheus.ledger import Ledger
from driftkeel.sources.prometheus.subject import Shape, Subject
from driftkeel.summaries.readings import Failure
from driftkeel.summaries.window import Window

_METRICS_PER_LEDGER = 48
_SUBJECTS_PER_LEDGER = 2000
# Bounds on the search for a culprit, for when the fault is the server's after all.
_MOST_SPLITS = 32
_TIMEOUTS_PER_UPDATE = 3

# A subject's whole window or, with a time, the rest of the bucket that the time is in.
Request = tuple[Subject, float | None]


class Batches:
    def __init__(self, client: Client, replica_label: str | None) -> None:
        self._client, self._replica_label = client, replica_label
        self._ledgers: dict[Request, Ledger] = {}
        self._failing: set[Ledger] = set()
        self._splits = 0

    def update(self, requests: set[Request], now: float) -> dict[Request, Account | Failure]:
        self._open_for(requests - self._ledgers.keys())
        starts = {self._ledgers[request]: request[1] for request in requests}
        # Taken from the end, so those that failed last time cannot use up the others' patience.
        pending = sorted(starts.items(), key=lambda item: item[0] not in self._failing)
        accounts: dict[Request, Account | Failure] = {}
        outage, timeouts = None, 0
        while pending:
            ledger, start = pending.pop()
            failure = outage
            try:
                if outage is None:
                    ledger.update(_window(ledger.subjects[0].shape, start, now))
                    self._failing.discard(ledger)
            except DataError as error:
                failure = Failure(str(error))
                timeouts += isinstance(error, TooSlowError)
                if not isinstance(error, QueryError) or timeouts == _TIMEOUTS_PER_UPDATE:
                    outage = failure
                if isinstance(error, QueryError) and (halves := self._split(ledger, start)):
                    pending += [(half, start) for half in halves]
                    continue
                self._failing.add(ledger)
            accounts |= {(subject, start): failure or ledger.accounts[subject] for subject in ledger.subjects}
        return accounts

    def keep_only(self, requests: Collection[Request]) -> None:
        self._ledgers = {request: ledger for request, ledger in self._ledgers.items() if request in requests}
        self._failing &= set(self._ledgers.values())

    def _split(self, ledger: Ledger, start: float | None) -> list[Ledger]:
        middle = len(ledger.subjects) // 2
        if not middle or self._splits == _MOST_SPLITS:
            return []
        self._splits += 1
        return [self._open(half, start) for half in (ledger.subjects[:middle], ledger.subjects[middle:])]

    def _open_for(self, requests: Iterable[Request]) -> None:
        alike: dict[tuple[Shape, float | None], list[Subject]] = defaultdict(list)
        for subject, start in requests:
            alike[subject.shape, start].append(subject)
        for (_, start), subjects in alike.items():
            for batch in _batches(sorted(subjects)):
                self._open(batch, start)

    def _open(self, subjects: Sequence[Subject], start: float | None) -> Ledger:
        ledger = Ledger(self._client, subjects, self._replica_label)
        self._ledgers.update({(subject, start): ledger for subject in subjects})
        return ledger


def _batches(subjects: Sequence[Subject]) -> list[list[Subject]]:
    batches: list[list[Subject]] = [[]]
    metrics: set[str] = set()
    for subject in subjects:
        metrics.add(subject.metric)
        if len(metrics) > _METRICS_PER_LEDGER or len(batches[-1]) == _SUBJECTS_PER_LEDGER:
            batches.append([])
            metrics = {subject.metric}
        batches[-1].append(subject)
    return batches


def _window(shape: Shape, start: float | None, now: float) -> Window:
    window = Window.ending(now, shape.window)
    if start is None:
        return window
    return Window(start, min(now, (start // window.width + 1) * window.width), window.width)
