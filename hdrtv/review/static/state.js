// All that the page knows, and the ways in which the trims change. Nothing here touches the document or the server.
"use strict";

const NEAR = 0.001; // Seconds. Two times this close are those of one frame.
const ALWAYS = [-1e9, 1e9];
const UNDO_STEPS = 200;

const state = {
  programme: null,
  scan: { shots: [], chart: { seconds: [] }, frames: 0, done: false },

  // Each trim has an `id`, its `values` as the file holds them, and a `span` in seconds. A change makes a new list.
  trims: [],
  saved: [], // The trims that the file has.
  revision: "", // The file's.
  conflict: null, // The file's own version, if it has changed outside the page.
  past: [],
  future: [],
  lastGesture: null,
  copied: null,
  drafted: null, // The trims that the server last kept, or found saved.

  // What the controls edit: "shot", "programme", or a target of its own for a marked range or a trim from the list.
  chosen: "shot",
  cursor: 0, // Where the user has gone, in seconds. The frame that shows may still be an earlier one.
  wanted: 0, // The server is asked for the first frame from this time on.
  frame: null, // With `left` and `right`, the pictures on each side of the wipe. Any other view shows `right`.
  view: "picture",
  sides: { left: "source", right: "trimmed" },
  wipe: 50,
  pointer: null, // Across and down the picture, from 0 to 1.
  dragged: null, // A rectangle that is being drawn.
  loop: null, // The shot that is playing, and its frames so far.
  problem: "",
  news: "",
  isStopped: false,
};

let nextId = 0;
const fromVersion = ({ trims, spans }) => trims.map((values, index) => ({ id: nextId++, values, span: spans[index] }));
const textOf = (trim) => JSON.stringify(Object.entries(trim.values).sort());
const valuesOf = (trims) => trims.map((trim) => trim.values);
const areSame = (one, other) => one === other || (one.length === other.length && one.every((trim, index) => trim === other[index] || textOf(trim) === textOf(other[index])));
const isUnsaved = () => !areSame(state.trims, state.saved);
const covers = ({ span }, seconds) => span[0] - NEAR <= seconds && seconds < span[1] - NEAR;
const shotAt = (seconds) => state.scan.shots.find((shot) => seconds < shot.end_seconds - NEAR);

function missingFrom(others, trims) {
  const known = new Set(others.map(textOf));
  return trims.filter((trim) => !known.has(textOf(trim)));
}

// A target is what an edit goes to. It has a `span`, the `times` that a new trim would get, and the `id` of its trim.

function targetOver(span, times) {
  const trim = state.trims.findLast((each) => each.span.every((time, side) => Math.abs(time - span[side]) < 2 * NEAR));
  return { id: trim?.id ?? nextId++, span, times };
}

function targetOf({ id, span, values: { start, end } }) {
  return { id, span, times: withoutGaps({ start, end }) };
}

const trimOf = (target) => target && state.trims.find((trim) => trim.id === target.id);
const withoutGaps = (values) => Object.fromEntries(Object.entries(values).filter(([, value]) => value !== undefined));

function currentTarget() {
  if (state.chosen === "programme") return targetOver(ALWAYS, {});
  if (state.chosen !== "shot") return trimOf(state.chosen) ? targetOf(trimOf(state.chosen)) : state.chosen;
  const shot = shotAt(state.cursor);
  return shot && targetOver([shot.start_seconds, shot.end_seconds], { start: shot.start, end: shot.end });
}

// The later trims that overrule one of a target's values at the cursor.
function overruling(target, name) {
  const index = trimOf(target) ? state.trims.indexOf(trimOf(target)) : target.span === ALWAYS ? -1 : Infinity;
  return state.trims.slice(index + 1).filter((trim) => covers(trim, state.cursor) && name in trim.values);
}

// Changes. Those of one gesture, such as a drag or a spell of typing, are one step to undo.

function change(trims, gesture = null) {
  if (!gesture || gesture !== state.lastGesture) state.past = [...state.past, state.trims].slice(-UNDO_STEPS);
  Object.assign(state, { trims, lastGesture: gesture, future: [], problem: "", news: "" });
}

// A value of undefined is taken out, and a trim that is left with none is removed.
function setValues(target, values, gesture = null) {
  const old = trimOf(target);
  const trim = { id: target.id, span: old?.span ?? target.span, values: withoutGaps({ ...(old?.values ?? target.times), ...values }) };
  const kept = Object.keys(trim.values).some((name) => name !== "start" && name !== "end") ? [trim] : [];
  if (old) change(state.trims.flatMap((each) => (each === old ? kept : [each])), gesture);
  else if (kept.length) change(target.span === ALWAYS ? [trim, ...state.trims] : [...state.trims, trim], gesture); // Later trims win.
}

function removeTrim(trim) {
  if (trim) change(state.trims.filter((each) => each.id !== trim.id));
}

// Move one end of a range, or of a trim from the list. From a shot or the programme, it begins a new range.
function mark(target, name, seconds, timecode, keepsTrim) {
  const side = name === "start" ? 0 : 1;
  const span = target.span.with(side, seconds ?? ALWAYS[side]);
  const times = withoutGaps({ ...target.times, [name]: timecode });
  const trim = keepsTrim && trimOf(target);
  if (span[1] - span[0] < NEAR) {
    if (trim) throw new Error("A trim must end after it starts.");
    span[1 - side] = ALWAYS[1 - side];
    delete times[side ? "start" : "end"];
  }
  if (!trim) return void (state.chosen = targetOver(span, times));
  if (rampsOf(trim.values.ramp).some((ramp) => ramp > span[1] - span[0])) throw new Error("The trim would be shorter than its ramp.");
  const moved = { id: trim.id, span, values: withoutGaps({ ...trim.values, [name]: timecode }) };
  change(state.trims.map((each) => (each === trim ? moved : each)));
  state.chosen = targetOf(moved);
}

const rampsOf = (ramp) => [ramp ?? []].flat();

function travel(from, to) {
  if (!state[from].length) return;
  state[to] = [...state[to], state.trims];
  Object.assign(state, { trims: state[from].at(-1), [from]: state[from].slice(0, -1), lastGesture: null, problem: "", news: "" });
}

function resolveConflict(choice) {
  const mine = state.trims, theirs = fromVersion(state.conflict);
  const both = [...theirs, ...missingFrom(theirs, mine)];
  Object.assign(state, { saved: theirs, revision: state.conflict.revision, conflict: null });
  if (choice === "mine") change(theirs);
  change({ mine, theirs, both }[choice]);
}

function moveCursor(seconds, wanted = seconds) {
  Object.assign(state, { cursor: Math.max(0, seconds), wanted: Math.max(0, wanted), lastGesture: null, problem: "" });
}

// Rectangles. The file has them on the source's picture, in pixels or in shares, and the stage may have bars around it.

function rectanglesOf(trim) {
  const listed = trim?.values.protect ?? [];
  return listed.length && !Array.isArray(listed[0]) ? [listed] : listed;
}

function onStage(rectangle) {
  const { size, pictureShares } = state.programme, isInPixels = Math.max(...rectangle) > 1;
  const scaled = rectangle.map((value, index) => (value / (isInPixels ? size[index % 2] : 1)) * pictureShares[index % 2]);
  return scaled.map((share, index) => share + (index < 2 ? (1 - pictureShares[index]) / 2 : 0));
}

function rectangleBetween(one, other) {
  const inPicture = (point) => point.map((share, axis) => Math.min(1, Math.max(0, 0.5 + (share - 0.5) / state.programme.pictureShares[axis])));
  const [from, to] = [inPicture(one), inPicture(other)];
  const near = [0, 1].map((axis) => +Math.min(from[axis], to[axis]).toFixed(4));
  return [...near, ...near.map((share, axis) => +(Math.max(from[axis], to[axis]) - share).toFixed(4))];
}
