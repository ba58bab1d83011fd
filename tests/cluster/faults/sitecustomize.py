"""Python imports this at startup, so with its folder on PYTHONPATH it reaches Ray's workers.

It logs what each model is asked for, and plants faults by name:
crash.wav      crashes native code every time
stall.wav      waits to be killed, the first time
doom.wav       does so on a node that is marked as doomed; elsewhere, waits for that
crash-model    crashes native code as it loads
"""

import ctypes
import json
import os
import resource
import time
from pathlib import Path

from melisma import Model

FOLDER = Path(os.environ["MELISMA_TEST_FOLDER"])
load, transcribe_many = Model.__init__, Model.transcribe_many


def log(name, **entry):
    with open(FOLDER / name, "a") as file:
        file.write(json.dumps({"pid": os.getpid(), **entry}) + "\n")


def crash():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)


def logged_load(self, model, *arguments, **settings):
    log("loads.log", threads=settings["threads"])
    if model == "crash-model":
        crash()
    load(self, model, *arguments, **settings)


def logged_transcribe_many(self, audios, **options):
    audios = list(audios)
    names = [os.path.basename(getattr(audio, "name", audio)) for audio in audios]
    log("batches.log", names=names)
    if "crash.wav" in names:
        crash()
    while not (FOLDER / "stalled.log").exists() and {"stall.wav", "doom.wav"} & {*names}:
        if "stall.wav" in names or "MELISMA_TEST_DOOMED_NODE" in os.environ:
            log("stalled.log")
            time.sleep(600)
        time.sleep(0.05)
    return transcribe_many(self, audios, **options)


Model.__init__, Model.transcribe_many = logged_load, logged_transcribe_many
