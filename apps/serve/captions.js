// Live captions of a microphone, over the Realtime protocol. They use the helpers of page.js.

// It hands over 16-bit samples, some 40 ms at a time.
const RECORDER = `registerProcessor("pcm", class extends AudioWorkletProcessor {
  samples = [];
  process([[channel = []]]) {
    for (const sample of channel) this.samples.push(Math.max(-1, Math.min(1, sample)) * 32767);
    if (this.samples.length >= sampleRate / 25) this.port.postMessage(Int16Array.from(this.samples.splice(0)));
    return true;
  }
})`;

function showCaption({ type, delta, text, error }) {
  if (type === "error") $("problem").textContent = error.message;
  if (type === "melisma.partial") $("tail").textContent = text;
  if (type.endsWith(".delta")) {
    $("settled").append(delta);
    $("tail").textContent = "";
  }
  if (type.endsWith(".completed")) $("settled").append(" ");
  $("captions").scrollTop = $("captions").scrollHeight;
}

// Returns a function that stops them.
async function startCaptions(microphone) {
  const context = new AudioContext();
  const module = URL.createObjectURL(new Blob([RECORDER], { type: "text/javascript" }));
  await context.audioWorklet.addModule(module);
  URL.revokeObjectURL(module);

  const key = $("key").value;
  const url = new URL("v1/realtime?intent=transcription", location.href.replace(/^http/, "ws"));
  const socket = new WebSocket(url, ["realtime", ...(key ? [`openai-insecure-api-key.${key}`] : [])]);
  const transcription = { language: $("language").value, keywords: [$("hotwords").value] };
  const input = { format: { type: "audio/pcm", rate: context.sampleRate }, transcription, turn_detection: null };
  const unsent = [{ type: "session.update", session: { type: "transcription", audio: { input } } }];
  socket.onmessage = ({ data }) => showCaption(JSON.parse(data));
  socket.onerror = () => ($("problem").textContent = "There are no live captions, but the recording goes on.");

  const recorder = new AudioWorkletNode(context, "pcm", { channelCount: 1, channelCountMode: "explicit", numberOfOutputs: 0 });
  recorder.port.onmessage = ({ data }) => {
    if (socket.readyState > WebSocket.OPEN) return;
    unsent.push({ type: "input_audio_buffer.append", audio: btoa(String.fromCharCode(...new Uint8Array(data.buffer))) });
    if (socket.readyState === WebSocket.OPEN) for (const event of unsent.splice(0)) socket.send(JSON.stringify(event));
  };
  context.createMediaStreamSource(microphone).connect(recorder);

  for (const id of ["settled", "tail", "problem"]) $(id).replaceChildren();
  $("captions").hidden = false;
  return () => {
    socket.onerror = null;
    socket.close();
    context.close();
    $("captions").hidden = true;
  };
}
