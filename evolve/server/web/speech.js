// Records a question, and has the server's own Whisper model write it down.

import { send } from "./api.js";
import { button, fill, problem } from "./dom.js";

const RATE = 16_000;
const LONGEST_SECONDS = 29;

/** The browser decodes its own recording, so the server needs no codec. */
async function asWav(recording) {
  const sound = await new OfflineAudioContext(1, 1, RATE).decodeAudioData(await recording.arrayBuffer());
  const clipped = (sample) => Math.max(-1, Math.min(1, sample)) * 0x7fff;
  const samples = Int16Array.from(sound.getChannelData(0).subarray(0, RATE * LONGEST_SECONDS), clipped);
  const [short, long] = [(...each) => new Uint16Array(each), (...each) => new Uint32Array(each)];
  const format = ["fmt ", long(16), short(1, 1), long(RATE, 2 * RATE), short(2, 16)];
  return new Blob(["RIFF", long(36 + samples.byteLength), "WAVE", ...format, "data", long(samples.byteLength), samples]);
}

export function microphone(heard, messages, signal) {
  let recorder = null;
  const stop = () => recorder?.state === "recording" && recorder.stop();
  async function listen() {
    if (!navigator.mediaDevices) throw new Error("A browser allows the microphone only on localhost or HTTPS.");
    const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch(() => {
      throw new Error("The microphone cannot be used. Allow it in the browser, and try again.");
    });
    recorder = new MediaRecorder(stream);
    const recorded = new Promise((resolve) => recorder.addEventListener("dataavailable", resolve));
    recorder.start();
    const timer = setTimeout(stop, signal.aborted ? 0 : 1000 * LONGEST_SECONDS);
    label("Stop", false);
    const { data } = await recorded;
    clearTimeout(timer);
    for (const track of stream.getTracks()) track.stop();
    if (signal.aborted) return;
    label("Writing", true);
    const { text } = await send("POST", "transcripts", await asWav(data));
    if (!text) throw new Error("Nothing was heard.");
    heard(text);
  }
  function label(text, disabled) {
    Object.assign(control, { textContent: text, disabled });
    control.classList.toggle("recording", text === "Stop");
  }
  const control = button("Speak", async () => {
    if (recorder?.state === "recording") return stop();
    label("Speak", true);
    fill(messages, await listen().catch(problem));
    label("Speak", false);
  });
  signal.addEventListener("abort", stop);
  return control;
}
