// Whatever comes from a file or the server enters the page as text, never as markup.
const $ = (id) => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

let job; // The latest file, the means to cancel its request, its segments and its last event.
let words = []; // Each with its element.
let recorder;

function clock(seconds) {
  const time = new Date(seconds * 1000).toISOString().slice(11, 19);
  return time.replace(/^(00:)?0?/, "");
}

async function call(path, options) {
  const key = $("key").value;
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch(path, { ...options, headers });
  $("unlock").hidden = response.status !== 401;
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

async function showModel() {
  const { data } = await (await call("v1/models")).json();
  $("model").textContent = `Speech to text with ${data[0].id}`;
}

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece; !(piece = await reader.read()).done; ) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data: {")) yield JSON.parse(line.slice(6));
  }
}

function showSegment(event) {
  const [segment] = event.segments;
  const line = make("p", { dir: "auto", lang: segment.language });
  let rest = event.delta; // It has the spaces between the words, in scripts that use them.
  for (const word of event.words) {
    const at = Math.max(rest.indexOf(word.word), 0);
    word.element = make("span", { className: "word", textContent: word.word });
    word.element.onclick = () => play(word.start);
    line.append(rest.slice(0, at), word.element);
    rest = rest.slice(at + word.word.length);
    words.push(word);
  }
  const row = make("div");
  row.append(make("time", { textContent: clock(segment.start) }), line);
  const origin = ["track", "channel"].filter((key) => key in segment).map((key) => `${key} ${segment[key]}`);
  if (origin.length) line.before(make("span", { className: "origin", textContent: origin.join(", ") }));
  if (segment.speaker) line.before(speakerLabel(segment.speaker));
  job.segments.push(segment);
  $("transcript").append(row);
  $("status").textContent = `Transcribing… ${clock(segment.end)}`;
}

function showEnd(event, seconds) {
  const names = new Intl.DisplayNames("en", { type: "language" });
  const languages = event.languages.map(({ code }) => names.of(code)).join(", ");
  $("status").textContent = event.text
    ? `${languages && `${languages} · `}${clock(event.duration)} transcribed in ${seconds.toFixed(1)} s · click a word to hear it`
    : "No speech was heard";
  $("problem").textContent = (event.warnings ?? []).join("\n");
  job.end = event;
  offerDownloads();
}

function offerDownloads() {
  for (const link of $("downloads").children) URL.revokeObjectURL(link.href);
  $("downloads").replaceChildren();
  if (!job.end) return;
  const stem = job.file.name.replace(/\.[^.]*$/, "");
  for (const [type, text] of Object.entries(withNames(job.end, job.segments))) {
    const href = URL.createObjectURL(new Blob([text]));
    $("downloads").append(make("a", { href, download: `${stem}.${type}`, textContent: `↓ ${type}` }));
  }
}

function play(seconds) {
  $("player").currentTime = seconds;
  $("player").play().catch((error) => {
    if (error.name === "NotSupportedError") $("problem").textContent = "This browser cannot play the file.";
  });
}

function begin(file) {
  job?.request.abort();
  job = { file, request: new AbortController(), segments: [] };
  URL.revokeObjectURL($("player").src);
  offerDownloads();
  forgetSpeakers();
  for (const id of ["transcript", "problem"]) $(id).replaceChildren();
  words = [];
  $("player").src = URL.createObjectURL(file);
  $("name").textContent = file.name;
  $("status").textContent = "Transcribing…";
  $("result").hidden = $("cancel").hidden = false;
  return job.request;
}

async function transcribe(file) {
  const request = begin(file);
  const started = performance.now();
  const body = new FormData();
  body.append("model", "whisper-1");
  body.append("stream", "true");
  body.append("response_format", "verbose_json");
  body.append("timestamp_granularities[]", "segment");
  body.append("timestamp_granularities[]", "word");
  body.append("language", $("language").value);
  body.append("keywords[]", $("hotwords").value);
  body.append("diarize", $("diarize").checked);
  body.append("file", file);
  try {
    const response = await call("v1/audio/transcriptions", { method: "POST", body, signal: request.signal });
    for await (const event of eventsOf(response)) {
      if (event.error) throw new Error(event.error.message);
      if (event.type === "transcript.text.done") {
        return showEnd(event, (performance.now() - started) / 1000);
      }
      showSegment(event);
    }
    throw new Error("The connection ended early.");
  } catch (error) {
    if (request !== job.request) return;
    $("status").textContent = request.signal.aborted ? "Cancelled" : "Failed";
    if (!request.signal.aborted) $("problem").textContent = error.message;
  } finally {
    if (request === job.request) $("cancel").hidden = true;
  }
}

async function record() {
  if (!navigator.mediaDevices) throw new Error("browsers allow it only on localhost or over HTTPS");
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true });
  recorder = new MediaRecorder(stream);
  const captions = startCaptions(stream).catch((error) => {
    $("problem").textContent = `There are no live captions: ${error.message}`;
  });
  recorder.ondataavailable = ({ data }) => {
    captions.then((stop) => stop?.());
    for (const track of stream.getTracks()) track.stop();
    transcribe(new File([data], `recording.${data.type.match(/\/(\w+)/)?.[1] ?? "webm"}`));
  };
  recorder.start();
}

$("record").onclick = async () => {
  $("record").disabled = true;
  try {
    if (recorder?.state === "recording") recorder.stop();
    else await record();
  } catch (error) {
    $("problem").textContent = `Cannot record: ${error.message}`;
  }
  const on = recorder?.state === "recording";
  Object.assign($("record"), { disabled: false, textContent: on ? "Stop" : "Record", className: on ? "recording" : "" });
};

$("player").ontimeupdate = () => {
  const now = $("player").currentTime + 0.01; // A seek may land just short of its target.
  document.querySelector(".heard")?.classList.remove("heard");
  words.findLast((word) => word.start <= now && now < word.end + 0.2)?.element.classList.add("heard");
};

$("choose").onclick = () => $("file").click();
$("cancel").onclick = () => job.request.abort();
$("file").onchange = ({ target }) => {
  if (target.files[0]) transcribe(target.files[0]);
  target.value = ""; // So that the same file can be chosen again.
};

document.ondragover = (event) => {
  event.preventDefault();
  document.body.className = "dragging";
};
document.ondragleave = () => (document.body.className = "");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.className = "";
  if (event.dataTransfer.files[0]) transcribe(event.dataTransfer.files[0]);
};

$("unlock").onsubmit = async (event) => {
  event.preventDefault();
  $("problem").textContent = "";
  try {
    await showModel();
    if (job) transcribe(job.file);
  } catch (error) {
    $("problem").textContent = error.message;
  }
};

showModel().catch(() => {}); // Without the key this fails, and the form that asks for it appears.
