"""Model.open_stream, and calls on a pipe that stalls."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from program import GREETING_TEXT, HELLO_TEXT, PATIENCE, stalling_audio, wait_until, words

import melisma


def text_of(events):
    return "".join(event.segment.text for event in events if event.kind == "segment")


def test_pushes_of_a_refilled_buffer_give_the_transcript_of_one_call(model, hello_samples):
    buffer = np.empty(4000, np.float32)
    with model.open_stream(word_timestamps=True) as stream:
        for start in range(0, len(hello_samples), len(buffer)):
            piece = hello_samples[start : start + len(buffer)]
            buffer[: len(piece)] = piece
            stream.push(buffer[: len(piece)])
            buffer[:] = 1
        stream.finish()
        *events, end = stream
        assert list(stream) == []
        with pytest.raises(ValueError, match="has ended"):
            stream.take()
        with pytest.raises(ValueError, match="finished"):
            stream.push(buffer)
    assert end.kind == "end"
    assert end.transcript == model.transcribe(hello_samples, word_timestamps=True)
    assert [event.segment for event in events if event.segment] == end.transcript.segments


def test_a_flush_reaches_a_thread_that_iterates(model, hello_pcm):
    def read_until_flushed(stream):
        events = []
        for event in stream:
            if event.kind == "flushed":
                return event.seconds, words(text_of(events))
            events.append(event)

    with ThreadPoolExecutor() as pool, model.open_stream(language="en") as stream:
        assert stream.take(0) is None and stream.take(0.01) is None
        reading = pool.submit(read_until_flushed, stream)
        stream.push(hello_pcm[:28_000])
        stream.flush()
        assert reading.result(PATIENCE) == (1.75, GREETING_TEXT)
        stream.push([])
        stream.finish()
        assert words(list(stream)[-1].transcript.text) == GREETING_TEXT


def test_leaving_the_with_cancels_a_thread_that_waits(model):
    with ThreadPoolExecutor() as pool:
        with model.open_stream() as stream:
            waiting = pool.submit(stream.take)
        with pytest.raises(RuntimeError, match="cancelled"):
            waiting.result(PATIENCE)
    for call in (stream.flush, stream.finish, lambda: stream.push([0.0])):
        with pytest.raises(RuntimeError, match="cancelled"):
            call()
    stream.cancel()


def test_what_is_refused_leaves_the_stream_as_it_was(model):
    with pytest.raises(ValueError, match="are for files"):
        model.open_stream(channels="split")
    with pytest.raises(TypeError, match="unknown option 'beam'"):
        model.open_stream(beam=2)
    with model.open_stream(language="en") as stream:
        for samples, error, message in [
            (np.append(np.zeros(40_000), np.nan), melisma.AudioError, "sample 40000"),
            (np.zeros((9, 2)), melisma.AudioError, "two channels"),
            (np.zeros(9, np.int32), melisma.AudioError, "int32"),
            (bytes(8), TypeError, "frombuffer"),
        ]:
            with pytest.raises(error, match=message):
                stream.push(samples)
        for timeout in (-1, np.nan):
            with pytest.raises(ValueError, match="timeout"):
                stream.take(timeout)
        stream.push(np.zeros(1600))
        stream.finish()
        assert list(stream)[-1].transcript.duration == 0.1


def has_reader(pipe):
    try:
        os.close(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True


def test_a_stalled_pipe_gives_its_complete_windows_and_is_closed_by_a_cancel(model, tmp_path):
    pipe = tmp_path / "live.au"
    os.mkfifo(pipe)
    segments = model.stream(pipe)
    with ThreadPoolExecutor() as pool, pipe.open("wb") as file:
        file.write(stalling_audio())
        file.flush()
        assert words(pool.submit(next, segments).result(PATIENCE).text) == GREETING_TEXT
        assert has_reader(pipe)
        segments.close()
        wait_until(lambda: not has_reader(pipe))


def test_live_yields_final_words_while_the_chunks_wait_and_raises_their_failure(model, hello_pcm):
    finals = []

    def microphone():
        yield hello_pcm[:-16_000]
        wait_until(lambda: finals)
        yield hello_pcm[-16_000:]
        raise OSError("unplugged")

    with pytest.raises(OSError, match="unplugged"):
        for event in model.live(microphone(), language="en"):
            if event.kind == "final":
                finals += [word.text for word in event.segment.words]
    assert words("".join(finals)) == HELLO_TEXT
    with pytest.raises(ValueError, match="expected live"):
        model.live([], mode="batched")
