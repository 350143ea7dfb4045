"""Runs tocsin with one injected fault: `python -m tests.stream.kafka.fault_injection POINT FAULT FLAG ARG...`

FAULT is a signal name, or `block`, which blocks the calling thread while the file FLAG exists.
FLAG is created when the fault is triggered. An environment variable overrides each of OVERRIDABLE_CONSTANTS.
"""

import faulthandler
import os
import signal
import sys
import time
from importlib import import_module
from pathlib import Path

from kafka import KafkaProducer
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor

from tocsin.archive import Archive
from tocsin.cli.main import main
from tocsin.model import Classifier
from tocsin.stream.kafka.consumer import POLL_TIMEOUT_MS

POISON_TEXT = "the model rejects this"
# Numbered as in docs/guarantee.md. Each value names a method, and whether the fault precedes or follows it.
INJECTION_POINTS = {
    "1-joined": (KafkaProducer, "init_transactions", "after"),
    "2-polled": (Classifier, "predict", "before"),
    "3-scored": (Archive, "write_batch", "before"),
    "4-archived": (Archive, "write_batch", "after"),
    "5-sent": (Archive, "get_corrections", "before"),
    "7-checkpointed": (KafkaProducer, "send_offsets_to_transaction", "before"),
    "8-offsets-sent": (KafkaProducer, "commit_transaction", "before"),
    "8-committed": (KafkaProducer, "commit_transaction", "after"),
}
OVERRIDABLE_CONSTANTS = {
    "LIVENESS_TIMEOUT_SECONDS": "tocsin.stream.service.health",
    "MAX_POLL_INTERVAL_MS": "tocsin.stream.kafka.consumer",
    "METADATA_MAX_AGE_MS": "tocsin.stream.kafka.consumer",
    "CHECKS_BEFORE_WARNING": "tocsin.stream.kafka.surge.detection",
}


def add_hook(owner, method_name, timing, hook):
    original = getattr(owner, method_name)

    def call_with_hook(*arguments, **options):
        if timing == "before":
            hook(*arguments)
        result = original(*arguments, **options)
        if timing == "after":
            hook(*arguments)
        return result

    setattr(owner, method_name, call_with_hook)


def inject_fault(point, fault, flag_path):
    # From step 4 on, skip the commits that contain only offsets: a fault there could not lose a post.
    is_enabled, is_triggered = point < "4", False

    def enable_fault(*_):
        nonlocal is_enabled
        is_enabled = True

    def trigger_fault(*_):
        nonlocal is_triggered
        if is_enabled and not is_triggered:
            is_triggered = True
            flag_path.touch()
            if fault != "block":
                os.kill(os.getpid(), signal.Signals[fault])
            while fault == "block" and flag_path.exists():
                time.sleep(0.05)

    add_hook(*INJECTION_POINTS[point], trigger_fault)
    add_hook(Archive, "write_batch", "before", enable_fault)
    add_hook(KafkaProducer, "send", "before", enable_fault)


def delay_large_transaction(_archive, messages):
    if len(messages) > 20:
        time.sleep(5)  # the test's transaction timeout, and the broker's interval for enforcing it


def reject_poison_text(_classifier, texts, *_):
    if POISON_TEXT in texts:
        raise ValueError(POISON_TEXT)


if __name__ == "__main__":
    point, fault, flag_path, *sys.argv[1:] = sys.argv[1:]
    if point == "assigning":
        add_hook(CooperativeStickyAssignor, "assign", "before", lambda *_: time.sleep(POLL_TIMEOUT_MS / 1000))
    elif point == "large-transaction":
        add_hook(Archive, "get_corrections", "before", delay_large_transaction)
    elif point != "never":
        inject_fault(point, fault, Path(flag_path))
    add_hook(Classifier, "predict", "before", reject_poison_text)
    for name in OVERRIDABLE_CONSTANTS.keys() & os.environ.keys():
        module = import_module(OVERRIDABLE_CONSTANTS[name])
        assert hasattr(module, name), name
        setattr(module, name, int(os.environ[name]))
    faulthandler.register(signal.SIGUSR1)  # dumps the stacks of a hung worker
    main()
