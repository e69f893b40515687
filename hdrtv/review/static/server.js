// Keeping the server in step with the state: frames, the draft, saving, and the search for shots.
"use strict";

const LOOP_BYTES = 400e6; // A loop's frames are shrunk to fit in this.
const address = (path) => `api/${path}${location.search}`;
const hdrDisplay = matchMedia("(dynamic-range: high)");
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function call(path, body) {
  const text = body && JSON.stringify(body);
  const keepalive = path === "draft" && text.length < 20000; // So it outlives the tab. Browsers allow that only for small ones.
  const posted = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: text, keepalive };
  const response = await fetch(address(path), posted).catch(() => null);
  state.isStopped = !response || response.status === 403;
  if (state.isStopped) throw new Error("hdrtv review has stopped.");
  if (!response.ok && response.status !== 409) throw new Error((await response.json().catch(() => ({}))).error ?? response.statusText);
  return response;
}

// Run an action, show its error if it has one, and then bring the page and the server up to date.
let pending = 0;
async function act(action) {
  pending++;
  try {
    const result = action?.();
    if (result instanceof Promise) (show(), await result);
  } catch (error) {
    state.problem = error.message;
  }
  const following = [followFrame(), followDraft()];
  show();
  await Promise.all(following);
  pending--;
  show();
}

// Makes a function that repeats a step until there is nothing more to do. So only one request is on its way at a time,
// and a control that is dragged skips the values that it has passed.
function follower(keyOf, step) {
  let done, running = null;
  async function run() {
    for (let key; (key = keyOf()) !== done; done = key) {
      await step().catch((error) => (state.problem = error.message));
      show();
    }
    running = null;
  }
  return () => (keyOf() === done ? running : (running ??= run()));
}

// Frames.

const sidesNow = () => (state.view === "wipe" ? state.sides : { right: "trimmed" });
const pictureKey = () => JSON.stringify([sidesNow(), hdrDisplay.matches, valuesOf(trimsNear())]);

// A film may have thousands of trims. One that is far from the frame cannot matter, unless it shortens a ramp here.
function trimsNear() {
  const isNear = ({ span }) => span[0] - 1 < state.wanted && state.wanted < span[1] + 1;
  const ramped = state.trims.filter((trim) => isNear(trim) && trim.values.ramp);
  const meetsARamp = ({ span, values }) => values.ramp && ramped.some((each) => span[0] < each.span[1] && each.span[0] < span[1]);
  return state.trims.filter((trim) => isNear(trim) || meetsARamp(trim));
}

async function loadConverted(at, trims) {
  const hdr = hdrDisplay.matches, response = await call("frame", { at, hdr, trims });
  const about = JSON.parse(response.headers.get("X-Frame")), body = await response.arrayBuffer(), size = about.width * about.height;
  const image = hdr ? new Blob([body.slice(8 * size)], { type: "image/png" }) : null;
  return { ...about, size, planes: new Uint16Array(body, 0, 4 * size), image };
}

let loadedSides = new Map();
async function loadFrame() {
  const at = state.wanted, trims = valuesOf(trimsNear()), known = loadedSides, sides = sidesNow();
  loadedSides = new Map();
  async function load(side) {
    const own = side === "trimmed" ? trims : side.startsWith("look:") ? [...trims, { look: side.slice(5) }] : [];
    const key = JSON.stringify([side === "source", at, hdrDisplay.matches, own]);
    const loaded = known.get(key) ?? loadedSides.get(key) ?? (side === "source" ? { image: await (await call("source", { at })).blob() } : await loadConverted(at, own));
    loadedSides.set(key, loaded);
    return loaded;
  }
  const right = await load(sides.right), left = sides.left && (await load(sides.left));
  const measured = right.planes ? right : left?.planes ? left : await load("trimmed");
  state.frame = { ...measured, at, left, right };
  if (state.wanted === at) state.cursor = measured.seconds;
}

const followFrame = follower(() => `${state.wanted} ${pictureKey()}`, loadFrame);

// The frame that the user has gone to, once it has come.
async function settledFrame() {
  await followFrame();
  return state.frame;
}

// A loop converts its shot once, as fast as it can, and then plays the kept pictures in real time.
async function play(shot) {
  const loop = (state.loop = { shot, frames: [] });
  const drop = () => loop.frames.splice(0).forEach(({ bitmap }) => bitmap.close());
  while (state.loop === loop && !state.problem) {
    if (loop.trims !== state.trims || loop.view !== state.view) {
      drop();
      Object.assign(loop, { trims: state.trims, view: state.view, began: null, shown: null });
      moveCursor(shot.start_seconds);
    }
    if (loop.began) {
      const seconds = shot.start_seconds + (((performance.now() - loop.began) / 1000) % (shot.end_seconds - shot.start_seconds));
      loop.shown = loop.frames.findLast((each) => each.seconds <= seconds + NEAR) ?? loop.frames[0];
      showLoop();
      await new Promise(requestAnimationFrame);
      continue;
    }
    const frame = await settledFrame();
    if (state.loop !== loop || loop.trims !== state.trims || loop.view !== state.view) continue;
    if (state.view !== "wipe") {
      const scale = Math.min(1, Math.sqrt(LOOP_BYTES / (4 * frame.size * shot.frames)));
      const bitmap = await createImageBitmap($("right-side").firstChild, { resizeWidth: Math.ceil(scale * frame.width) });
      loop.frames.push({ bitmap, seconds: frame.seconds, timecode: frame.timecode });
    }
    if (frame.end < shot.end_seconds - NEAR && frame.seconds >= state.wanted - NEAR) moveCursor(frame.end, frame.seconds + 2.5 * NEAR);
    else if (state.view === "wipe") moveCursor(shot.start_seconds);
    else loop.began = performance.now();
  }
  if (state.loop === loop) state.loop = null;
  drop();
  act();
}

// The draft and the file.

let adopted = []; // The name of the draft that this page took over, until its own is written.
async function keepDraft() {
  const { trims, revision } = state, body = { trims: valuesOf(trims), revision, unsaved: isUnsaved() };
  await call("draft", { ...body, name: state.programme.draftName, replaces: adopted });
  adopted = [];
  state.drafted = trims;
  followScan();
}

const followDraft = follower(() => JSON.stringify([valuesOf(state.trims), state.revision, isUnsaved()]), keepDraft);

// Saves take turns, so each goes over the revision that the one before it made.
let saving = Promise.resolve();
function save() {
  const turn = saving.then(async () => {
    const trims = state.trims, answer = await (await call("save", { revision: state.revision, trims: valuesOf(trims) })).json();
    if (answer.theirs) (state.conflict = answer.theirs), (state.programme.looks = answer.looks);
    else Object.assign(state, { saved: trims, revision: answer.revision, problem: "", news: "" });
  });
  saving = turn.catch(() => {});
  return turn;
}

const readTime = async (time, isEnd = false) => (await call("time", { time, isEnd })).json();

// Shots and levels.

let scanRequests = 0;
async function followScan() {
  if (scanRequests++) return;
  for (let asked; ; await pause(400)) {
    asked = scanRequests;
    if (pending && state.frame && !state.loop) continue; // A frame that the user waits for goes first.
    const scan = await call("scan").then((response) => response.json(), () => null);
    if (scan) state.scan = scan;
    show();
    if (!scan || (asked === scanRequests && scan.done && !scan.shots.some((shot) => shot.stale))) break;
  }
  scanRequests = 0;
}

async function loadProgramme() {
  const programme = (state.programme = await (await call("programme")).json()), { saved, draft } = programme;
  state.trims = state.saved = fromVersion(saved);
  state.revision = saved.revision;
  if (!draft) return;
  adopted = [draft.name];
  const trims = fromVersion(draft);
  if (areSame(trims, state.saved)) return;
  change(trims);
  state.news = "Unsaved work was restored. Undo goes back to the saved trims.";
  if (draft.revision !== saved.revision) Object.assign(state, { conflict: saved, revision: draft.revision });
}
