"""2,000 mixed requests, a fifth of them malformed or abandoned. scripts/checks/soak runs this."""

import collections
import json
import random
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor

from program import PATIENCE, wait_until, words
from serving import TRANSCRIPTIONS, encode, error_of, form, serving

REQUESTS = 2000
ROUNDS = 10
CLIENTS = 8
MAX_GROWTH_MB = 10  # From the first half of the rounds to the second; 10 kB a request.


class Traffic:
    """Each method makes one request, checks the answer, and gives the status to be counted."""

    def __init__(self, server):
        self.server = server
        kinds = ("wav", "flac", "mp3", "ogg", "webm")
        self.clips = [encode("-t", "1.4", "-f", kind) for kind in kinds]

    def whole(self, pick):
        kind = pick(["json", "verbose_json", "text", "srt", "vtt"])
        result = self.server.transcribe(pick(self.clips), response_format=kind)
        assert "and welcome" in words(result if isinstance(result, str) else result.text)
        return "200"

    def stream(self, pick):
        *_, done = self.server.transcribe(pick(self.clips), stream=True, language="en")
        assert "and welcome" in words(done.text)
        return "200"

    def translation(self, pick):
        reply = self.server.post(form(pick(self.clips)), path="/v1/audio/translations")
        assert json.loads(reply.body)["text"]
        return "200"

    def malformed(self, pick):
        clip = pick(self.clips)
        bodies = [form(clip)[:-30], form(clip[:20]), form(b"noise" * 999), form(clip, stream="?")]
        error_of(self.server.post(pick([*bodies, form(None), clip])), 400)
        return "400"

    def oversized(self, pick):
        body = form(bytes(2 << 20))
        error_of(self.server.post(pick([body, [body]])), 413)
        return "413"

    def abandoned(self, pick):
        """Part-way through the upload, or just after it."""
        body = form(pick(self.clips), stream=pick(["true", "false"]))
        connection = self.server.begin_upload(body, pick([len(body) // 2, len(body)]))
        connection.close()
        return "499"

    def abandoned_stream(self, pick):
        connection = self.server.send("POST", TRANSCRIPTIONS, form(pick(self.clips), stream="true"))
        assert connection.getresponse().status == 200
        connection.close()
        return "499"


def resident_mb(process):
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.pid)])) / 1024


def test_soak():
    flags = ["--max-upload", "1", "--threads", "1"]  # The clients need a core too.
    with serving(*flags) as server, ThreadPoolExecutor(CLIENTS) as pool:
        traffic = Traffic(server)
        mix = [traffic.whole] * 22 + [traffic.stream] * 8 + [traffic.translation] * 2
        mix += [traffic.malformed] * 3 + [traffic.oversized]
        mix += [traffic.abandoned] * 3 + [traffic.abandoned_stream]

        def request(number):
            return mix[number * 17 % len(mix)](random.Random(number).choice)

        def counted(**labels):
            routes = (TRANSCRIPTIONS, "/v1/audio/translations")
            return sum(server.metric("requests_total", route=route, **labels) for route in routes)

        sent = collections.Counter()
        memory = []
        for first in range(0, REQUESTS, REQUESTS // ROUNDS):
            sent.update(pool.map(request, range(first, first + REQUESTS // ROUNDS)))
            wait_until(lambda: server.metric("uploads") + server.metric("queue_length") == 0)
            memory.append(resident_mb(server.process))

        seen = {status: int(counted(status=status)) for status in sent}
        print(f"\nsent {dict(sent)}\ncounted {seen}\nresident MB {[round(mb) for mb in memory]}")
        # An abandoned request may have been answered before its client was seen to leave.
        assert counted() == sum(seen.values()) == REQUESTS
        assert (seen["400"], seen["413"]) == (sent["400"], sent["413"])
        early, late = memory[: ROUNDS // 2], memory[ROUNDS // 2 :]
        assert statistics.median(late) - statistics.median(early) < MAX_GROWTH_MB

        server.process.terminate()
        assert server.process.wait(PATIENCE) == 0
        assert server.process.stderr.read() == ""
