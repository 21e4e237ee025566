"""What AUTO CDC must make of a set of events, worked out one key at a time and without any batches."""

import itertools
from typing import NamedTuple


class Event(NamedTuple):
    id: int
    plan: str | None
    note: str | None
    op: str
    seq: int


def random_events(random, count, keys=8, truncates=False):
    """No two have one key and sequence."""
    slots = random.sample(list(itertools.product(range(keys), range(count))), count)
    operations = ["upsert"] * 16 + ["delete"] * 4 + ["truncate"] * truncates
    return [
        Event(
            key, random.choice(["free", "pro", None]), random.choice(["a", "b", None]), random.choice(operations), seq
        )
        for key, seq in slots
    ]


def in_batches(random, events, most=5):
    """Shuffled, some of them twice, and cut at random."""
    sent = events + random.choices(events, k=len(events) // 3)
    random.shuffle(sent)
    cuts = sorted(random.sample(range(1, len(sent)), random.randrange(1, most)))
    return [sent[start:end] for start, end in itertools.pairwise([0, *cuts, len(sent)])]


def states(events, ignores_nulls):
    """For each key, the (sequence, values) that it has gone through. The values are None while it is deleted."""
    truncated = max((event.seq for event in events if event.op == "truncate"), default=-1)
    lives = {}
    for event in sorted(set(events), key=lambda event: event.seq):
        if event.op == "truncate" or event.seq <= truncated:
            continue
        life = lives.setdefault(event.id, [])
        values = None if event.op == "delete" else (event.plan, event.note)
        if values and ignores_nulls and life and life[-1][1]:
            values = tuple(old if new is None else new for new, old in zip(values, life[-1][1], strict=True))
        life.append((event.seq, values))
    return lives


def latest_rows(events, ignores_nulls=False):
    """SCD type 1, as (id, plan, note)."""
    return [(key, *life[-1][1]) for key, life in sorted(states(events, ignores_nulls).items()) if life[-1][1]]


def history_rows(events, ignores_nulls=False, tracked=2):
    """SCD type 2, as (id, plan, note, start, end), where the first `tracked` values open a new row."""
    rows = []
    for key, life in sorted(states(events, ignores_nulls).items()):
        runs = [list(run) for _, run in itertools.groupby(life, lambda state: state[1] and state[1][:tracked])]
        ends = [run[0][0] for run in runs[1:]] + [None]
        rows += [(key, *run[-1][1], run[0][0], end) for run, end in zip(runs, ends, strict=True) if run[0][1]]
    return rows
