"""Requesting a reply for every test item that has none yet, and logging each outcome as it arrives."""

import json
import logging
import math
import os
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import track

from pixlm.console import show_line, shows_bars
from pixlm.errors import PixlmError
from pixlm.vlm_baseline.client import Client, Message, Outcome

log = logging.getLogger(__name__)

# This many failures in a row are the fault of the server or the settings, not of the items.
MOST_FAILURES_IN_A_ROW = 10
_PROGRESS_LINES = 10


class ReplyLog:
    """The outcomes of all calls, as JSON lines. Each is flushed to disk, so a killed run loses no reply."""

    def __init__(self, path: Path) -> None:
        self.path, self.lock = path, threading.Lock()
        self.records: list[Outcome] = []
        stored = path.read_bytes() if path.exists() else b""
        *lines, partial_line = stored.split(b"\n")
        for number, line in enumerate(lines, 1):
            try:
                self.records.append(json.loads(line))
            except ValueError:
                raise PixlmError(
                    f"{path}, line {number}: damaged. Delete the line to repeat its call."
                ) from None
        if partial_line:
            os.truncate(path, len(stored) - len(partial_line))

    def append(self, record: Outcome) -> None:
        with self.lock, self.path.open("ab") as file:
            file.write(json.dumps(record, ensure_ascii=False).encode(errors="backslashreplace") + b"\n")
            file.flush()
            os.fsync(file.fileno())
            self.records.append(record)

    def replies(self) -> dict[int, Outcome]:
        return {record["item"]: record for record in self.records if "reply" in record}

    def counts(self, items: int) -> dict[str, Any]:
        replies = self.replies()
        errors = {record["item"]: record["error"] for record in self.records if record["item"] not in replies}
        return {
            "answered": len(replies),
            "failed": items - len(replies),
            "empty": sum(not reply["reply"].strip() for reply in replies.values()),
            "cut_short": sum(reply["finish_reason"] == "length" for reply in replies.values()),
            "requests": sum(record["requests"] for record in self.records),
            "tokens": dict(sum((Counter(reply["tokens"]) for reply in replies.values()), Counter())),
            "errors": dict(Counter(errors.values()).most_common(10)),
            "endpoints": sorted({reply["endpoint"] for reply in replies.values()}),
        }


def ask_all(
    client: Client, stored: ReplyLog, items: int, messages: Callable[[int], Sequence[Message]]
) -> None:
    """Fill the log, and raise PixlmError as soon as more calls would be wasted."""
    answered = stored.replies()
    waiting = [item for item in range(items) if item not in answered]
    if answered:
        log.info("%d of the %d replies are stored from an earlier try.", len(answered), items)
    try:
        if waiting:
            with client.connected():
                _ask_in_threads(client, stored, waiting, messages)
        if not stored.replies():
            raise _failing(client, stored.records[-1], "Every call")
    finally:
        # With no reply to keep, the corrected command may use the same folder.
        if not stored.replies():
            stored.path.unlink(missing_ok=True)


def _ask_in_threads(
    client: Client, stored: ReplyLog, waiting: list[int], messages: Callable[[int], Sequence[Message]]
) -> None:
    # Items that always fail must not stop a resumed run short of its scores.
    failed_before = {record["item"] for record in stored.records}
    faults: list[BaseException] = []
    failures, interrupted = 0, threading.Event()

    def ask(item: int) -> None:
        nonlocal failures
        if faults or interrupted.is_set():
            return
        try:
            outcome = client.ask(messages(item))
        except PixlmError as error:
            faults.append(error)
            return
        if interrupted.is_set():
            return
        stored.append({"item": item, **outcome, "endpoint": client.address.shown})
        with stored.lock:
            failures = 0 if "reply" in outcome else failures + (item not in failed_before)
            if failures == MOST_FAILURES_IN_A_ROW:
                faults.append(_failing(client, outcome, f"{failures} calls in a row"))

    console = Console(stderr=True)
    # Unlike an executor's, these threads do not hold up Ctrl-C until their calls end.
    with ThreadPool(min(client.settings.concurrency, len(waiting))) as pool:
        hidden, total = not shows_bars(console), len(waiting)
        calls = track(pool.imap_unordered(ask, waiting), "Asking", total, console=console, disable=hidden)
        try:
            for done, _ in enumerate(calls, 1):
                if hidden and not faults and done % math.ceil(total / _PROGRESS_LINES) == 0:
                    show_line(console, f"Asking: {done:,} of {total:,}")
        finally:
            interrupted.set()
    if faults:
        raise faults[0]


def _failing(client: Client, last: Outcome, which: str) -> PixlmError:
    return PixlmError(
        f"{which} to {client.address.shown} failed, the last with: {last['error'].rstrip('.')}. Fix that, "
        "and run the command again: replies so far are kept."
    )
