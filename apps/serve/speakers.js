// Colours for the speakers, and names of the user's own in the transcript and the downloads.
const speakers = new Map(); // From the server's label to the field with its name.

const nameOf = (label) => speakers.get(label).value.replace(/\s+/g, " ").trim() || label;

function forgetSpeakers() {
  speakers.clear();
  $("speakers").replaceChildren();
}

function speakerLabel(label) {
  if (!speakers.has(label)) {
    const field = make("input", { value: label, ariaLabel: `Name of ${label}`, className: "speaker", dir: "auto" });
    field.style.setProperty("--hue", 250 + 137.5 * speakers.size); // The golden angle keeps them apart.
    field.oninput = () => {
      for (const element of $("transcript").querySelectorAll(".speaker")) element.textContent = nameOf(element.label);
      offerDownloads();
    };
    speakers.set(label, field);
    $("speakers").append(field);
  }
  const element = make("span", { className: "speaker", textContent: nameOf(label), label });
  element.style.setProperty("--hue", speakers.get(label).style.getPropertyValue("--hue"));
  return element;
}

// Names are escaped as the server escapes speech. Each cue's label follows its line of times.
function withNames({ srt, vtt, lrc, ass, text }, segments) {
  if (!speakers.size) return { srt, vtt, lrc, ass, txt: text };
  const forSrt = (name) => name.replace(/[<{\\]|--(?=>)|&[#\w]*(?=;)/g, "$&\u2060");
  const forVtt = (name) => name.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const forLrc = (name) => name.replace(/[[<](?=\d)/g, "$&\u2060");
  const forAss = (name) => name.replaceAll("\\", "\\\u2060").replace(/[{}]/g, "\\$&");
  const renameInAss = (_, fields, label, margins) =>
    fields + nameOf(label).replaceAll(",", "\u201a") + margins + forAss(nameOf(label));
  return {
    srt: srt.replace(/( --> .*\n)(Speaker \d+)/g, (_, times, label) => times + forSrt(nameOf(label))),
    vtt: vtt.replace(/^<v (Speaker \d+)>/gm, (_, label) => `<v ${forVtt(nameOf(label))}>`),
    lrc: lrc.replace(/^(\[[\d:.]+\])(Speaker \d+)/gm, (_, time, label) => time + forLrc(nameOf(label))),
    ass: ass.replace(/^(Dialogue: [\d,:.]+Default,)(Speaker \d+)(,0,0,0,,)\2/gm, renameInAss),
    txt: segments.map((segment) => `${nameOf(segment.speaker)}: ${segment.text.trim()}\n`).join(""),
  };
}
