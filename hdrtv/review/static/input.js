// What the mouse and the keys do. An edit takes its target when it begins, and keeps it wherever the cursor goes.
"use strict";

// Moving about.

function goTo(seconds, wanted = seconds) {
  state.loop = null;
  moveCursor(seconds, wanted);
}

function goToShot(shot) {
  if (!shot) return;
  if (state.chosen !== "programme" && trimOf(currentTarget())) state.chosen = "shot";
  goTo(shot.start_seconds);
}

function stepShot(by) {
  goToShot(state.scan.shots[(shotAt(state.cursor)?.number ?? state.scan.shots.length + 1) - 1 + by]);
}

function stepFrame(by) {
  const { frame } = state, from = state.loop?.shown?.seconds ?? state.cursor;
  if (frame?.at !== state.wanted || from !== frame.seconds) goTo(Math.min(from + by / state.programme.rate, programmeLength()));
  else if (by < 0) goTo(frame.previous ?? 0);
  else goTo(frame.end, frame.seconds + 2.5 * NEAR);
}

function chooseTrim(trim) {
  if (!trim) return;
  state.chosen = targetOf(trim);
  if (!covers(trim, state.cursor)) goTo(trim.span[0]);
}

function stepTrim(by) {
  const index = state.trims.indexOf(trimOf(currentTarget()));
  chooseTrim(state.trims.at(index < 0 ? Math.min(0, by) : (index + by) % state.trims.length));
}

function toggleLoop() {
  const shot = shotAt(state.cursor);
  if (state.loop) goTo(state.loop.shown?.seconds ?? state.cursor);
  else if (shot) (state.problem = ""), play(shot);
}

// Editing.

// The marks of a range that has been trimmed stay with that trim while the cursor is in it. Elsewhere they begin anew.
async function markHere(name) {
  if (state.loop) toggleLoop();
  const target = currentTarget() ?? targetOver(ALWAYS, {}), isOwn = typeof state.chosen !== "string";
  const frame = await settledFrame(), keepsTrim = isOwn && covers(target, frame.seconds);
  const [seconds, timecode] = name === "start" ? [frame.seconds, frame.timecode] : [frame.end, frame.endTimecode];
  const isBeyond = isOwn && (name === "end" ? frame.seconds >= target.span[1] - NEAR : frame.seconds < target.span[0]);
  mark(target, name, seconds, timecode, keepsTrim || isBeyond);
}

async function markTyped(target, name, text) {
  const time = text ? await readTime(text, name === "end") : {};
  mark(trimOf(target) ? targetOf(trimOf(target)) : target, name, time.seconds, time.timecode, true);
}

function copyTrim() {
  const trim = trimOf(currentTarget());
  if (!trim) return;
  const { start, end, ...values } = trim.values;
  Object.assign(state, { copied: values, news: "Copied. Go to another shot, and paste." });
}

function pasteTrim() {
  const target = currentTarget();
  if (!target || !state.copied) return;
  const { start, end, ...old } = trimOf(target)?.values ?? {};
  const cleared = Object.fromEntries(Object.keys(old).map((name) => [name, undefined]));
  const fits = !rampsOf(state.copied.ramp).some((ramp) => ramp > target.span[1] - target.span[0]);
  setValues(target, { ...cleared, ...state.copied, ...(fits ? {} : { ramp: undefined }) });
}

// Each reads a field's text as a value for the file, or throws what is wrong with it.
const numbersIn = (text) => text.trim().split(/\s+|,\s+/).map((word) => +word.replace(",", "."));
const READERS = {
  ramp(text, { span }) {
    const ramps = numbersIn(text);
    if (ramps.length > 2 || !ramps.every((ramp) => ramp >= 0)) throw new Error("A ramp is one length in seconds, or two with a space between.");
    if (ramps.some((ramp) => ramp > Math.min(span[1] - span[0], programmeLength()))) throw new Error("The ramp is longer than the trim.");
    return ramps.length === 1 ? ramps[0] : ramps;
  },
  protect(text) {
    const rectangles = text.split(";").filter((part) => part.trim()).map(numbersIn);
    const fits = (each) => {
      const sides = Math.max(...each) > 1 ? state.programme.size : [1, 1];
      return each.length === 4 && [0, 1].every((axis) => each[axis] >= 0 && each[axis + 2] > 0 && each[axis] + each[axis + 2] <= 1.001 * sides[axis]);
    };
    if (!rectangles.every(fits)) throw new Error("A rectangle is its left, top, width and height, inside the picture.");
    return rectangles;
  },
};

function listenToControl(input) {
  const { name } = input;
  let gesture = null;
  const begin = () => (gesture ??= { target: currentTarget() });
  const end = () => (gesture = null);
  const set = (value) => begin().target && setValues(gesture.target, { [name]: value }, gesture);
  input.onblur = () => (end(), queueMicrotask(show));
  if (input.type === "range") {
    input.onpointerdown = () => (end(), begin());
    input.oninput = () => act(() => set(+input.value));
    input.onchange = end;
    input.ondblclick = () => act(() => (set(undefined), end()));
  } else if (input.type !== "text") {
    input.onchange = () => act(() => (set(input.value || undefined), end()));
  } else if (name === "start" || name === "end") {
    input.onfocus = begin;
    input.onchange = () => {
      const { target } = begin(), text = input.value.trim();
      typing = act(() => markTyped(target, name, text));
    };
  } else {
    input.onfocus = begin;
    input.oninput = () => act(() => {
      const text = input.value;
      input.setCustomValidity(" ");
      set(text.trim() ? READERS[name]?.(text, begin().target) ?? text : undefined);
      input.setCustomValidity("");
      state.problem = "";
    });
  }
}

// A timecode counts once the server has read it, so a save waits for that.
let typing = null;
async function saveAll() {
  const field = document.activeElement;
  if (field.matches("#controls :invalid")) throw new Error(`Not saved. ${state.problem.replace("Not saved. ", "")}`);
  if (field.name === "start" || field.name === "end") field.blur();
  await typing;
  await save();
}

function download() {
  const table = ({ values }) => Object.entries(values).map(([name, value]) => `${name} = ${JSON.stringify(value)}\n`).join("");
  const text = `version = 1\n${state.trims.map((trim) => `\n[[trims]]\n${table(trim)}`).join("")}`;
  make("a", { href: URL.createObjectURL(new Blob([text])), download: state.programme.file.split(/[\\/]/).at(-1) }).click();
}

function listenToTheStage() {
  const stage = $("stage");
  let drag = null;
  const place = (event) => {
    const { left, top, width, height } = stage.getBoundingClientRect();
    return [(event.clientX - left) / width, (event.clientY - top) / height].map((share) => Math.min(1, Math.max(0, share)));
  };
  stage.onpointerdown = (event) => {
    if (event.button !== 0 || event.target !== stage) return;
    drag = { from: place(event), target: currentTarget(), isWipe: state.view === "wipe" };
    stage.setPointerCapture(event.pointerId);
    stage.onpointermove(event);
  };
  stage.onpointermove = (event) => {
    state.pointer = place(event);
    if (drag?.isWipe) state.wipe = 100 * state.pointer[0];
    else if (drag?.target) state.dragged = rectangleBetween(drag.from, state.pointer);
    drag ? show() : showReadings();
  };
  stage.onpointerleave = () => ((state.pointer = null), showReadings());
  stage.onpointerup = stage.onpointercancel = (event) => act(() => {
    const drawn = state.dragged, target = drag?.target;
    drag = state.dragged = null;
    const isMeant = drawn && event.type === "pointerup" && Math.min(drawn[2], drawn[3]) > 0.005;
    if (isMeant) setValues(target, { protect: [...rectanglesOf(trimOf(target)), drawn] });
  });
}

// Keys and buttons.

const choose = (chosen) => () => (state.chosen = chosen);
const setView = (view) => () => (state.view = view);
const moveWipe = (by) => () => Object.assign(state, { view: "wipe", wipe: Math.min(100, Math.max(0, state.wipe + by)) });
const nextSide = (name) => () => {
  const choices = [...$(name).options].map((option) => option.value);
  const sides = { ...state.sides, [name]: choices[(choices.indexOf(state.sides[name]) + 1) % choices.length] };
  Object.assign(state, { view: "wipe", sides });
};
const focus = (selector) => () => {
  const input = document.querySelector(selector);
  input.focus(), input.select();
};

// Each row has its keys, its words in the list of keys, and an action for each key.
const KEYS = [
  [["ArrowLeft", "ArrowRight"], "The previous or the next frame", () => stepFrame(-1), () => stepFrame(1)],
  [["ArrowUp", "ArrowDown"], "The previous or the next shot", () => stepShot(-1), () => stepShot(1)],
  [["T"], "Type a time to go to", focus("#time")],
  [["Space"], "Play the shot in a loop, or stop", toggleLoop],
  [["1", "2", "3", "4"], "The picture, a wipe, false colour, graphics", ...["picture", "wipe", "false", "graphics"].map(setView)],
  [["A", "B"], "Change the left or the right side of the wipe", nextSide("left"), nextSide("right")],
  [["[", "]"], "Move the wipe", moveWipe(-5), moveWipe(5)],
  [["S", "P"], "Trim the shot, or the programme", choose("shot"), choose("programme")],
  [["I", "O"], "Mark the first or the last frame of a range", () => markHere("start"), () => markHere("end")],
  [["J", "K"], "Choose the next or the previous trim", () => stepTrim(1), () => stepTrim(-1)],
  [["E"], "Go to the controls. Tab moves on, Backspace resets one, and Escape leaves", focus("#sliders input")],
  [["C", "V"], "Copy the trim, or paste it", copyTrim, pasteTrim],
  [["Delete"], "Remove the trim", () => removeTrim(trimOf(currentTarget()))],
  [["Ctrl-Z", "Ctrl-Shift-Z"], "Undo or redo", () => travel("past", "future"), () => travel("future", "past")],
  [["Ctrl-S"], "Save", saveAll],
  [["?"], "This list", () => $("keys").showModal()],
];
const ACTIONS = Object.fromEntries(KEYS.flatMap(([keys, , ...actions]) => keys.map((key, index) => [key, actions[index]])));
ACTIONS["Ctrl-Y"] = ACTIONS["Ctrl-Shift-Z"];

function onKey(event) {
  const field = event.target, hasControl = event.ctrlKey || event.metaKey;
  const plain = event.key === " " ? "Space" : event.key.length === 1 ? event.key.toUpperCase() : event.key;
  const key = hasControl ? `Ctrl-${event.shiftKey ? "Shift-" : ""}${plain}` : plain;
  if (document.querySelector("dialog[open]")) return;
  if (key === "Escape" || (key === "Enter" && field.type === "text")) return field.blur();
  if (key === "Backspace" && field.ondblclick) return field.ondblclick();
  // A list is opened with the space bar, so the arrows and the digits never change a look by accident.
  const isTheFields = field.type === "text" ? key !== "Ctrl-S"
    : field.type === "range" ? key.startsWith("Arrow")
    : key === "Space" && field.matches("select, button");
  if (isTheFields || event.altKey || !ACTIONS[key]) return;
  event.preventDefault();
  act(ACTIONS[key]);
}

function listen() {
  const resolve = (choice) => () => (resolveConflict(choice), choice === "theirs" || save());
  const clicks = {
    undo: ACTIONS["Ctrl-Z"], redo: ACTIONS["Ctrl-Y"], save: saveAll, help: ACTIONS["?"], download,
    previous: ACTIONS.ArrowLeft, next: ACTIONS.ArrowRight, "previous-shot": ACTIONS.ArrowUp, "next-shot": ACTIONS.ArrowDown, play: toggleLoop,
    "target-shot": ACTIONS.S, "target-range": () => typeof state.chosen === "string" && markHere("start"), "target-programme": ACTIONS.P,
    "copy-trim": copyTrim, "paste-trim": pasteTrim, remove: ACTIONS.Delete,
    "keep-both": resolve("both"), "keep-mine": resolve("mine"), "keep-theirs": resolve("theirs"),
    "copy-command": () => Promise.all([navigator.clipboard.writeText(state.programme.commands.saved), saveAll()]),
    chart: (event) => goTo((event.offsetX / $("chart").clientWidth) * programmeLength()),
  };
  for (const [id, action] of Object.entries(clicks)) $(id).onclick = (event) => act(() => action(event));
  for (const button of $("views").children) button.onclick = () => act(setView(button.dataset.view));
  for (const name of ["left", "right"]) $(name).onchange = () => act(() => (state.sides = { ...state.sides, [name]: $(name).value }));
  $("controls").querySelectorAll("[name]").forEach(listenToControl);
  $("time").onchange = () => {
    const text = $("time").value;
    act(async () => goTo((await readTime(text)).seconds));
  };
  $("wipe").oninput = () => act(() => (state.wipe = +$("wipe").value));
  $("conflict").oncancel = () => (state.conflict = null); // The next save asks again.
  // The command for a draft would stop working at the next save. So copying saves, and gives the lasting one.
  document.oncopy = (event) => {
    if (!isUnsaved() || !getSelection().containsNode($("command"), true)) return;
    event.preventDefault();
    event.clipboardData.setData("text/plain", state.programme.commands.saved);
    act(saveAll);
  };
  // Once the mouse has let go of a slider or a button, the arrows and the space bar are the page's again.
  document.onpointerup = ({ target }) => target.closest?.("[type=range], button")?.blur();
  document.onkeydown = onKey;
  window.onresize = show;
  hdrDisplay.onchange = () => act();
  window.onbeforeunload = (event) => { if (isUnsaved() && state.drafted !== state.trims) event.preventDefault(); };
  listenToTheStage();
}

function addControls({ controls, settings, looks, views }) {
  $("sliders").append(...controls.map(({ name, help, within }) => {
    const range = name === "white" ? { min: 50, max: Math.min(500, settings.peak), step: 1 } : { min: within[0], max: within[1], step: 0.05 };
    const title = `${help} Double-click to reset.`, label = name[0].toUpperCase() + name.slice(1);
    return make("label", { title }, label, make("input", { type: "range", name, ...range }), make("output", {}));
  }));
  $("controls").elements.graphics.append(new Option("as is", ""), ...["auto", "on", "off"].map((value) => new Option(value)));
  for (const name of ["left", "right"]) {
    $(name).append(new Option("Source", "source"), new Option("Untrimmed", "untrimmed"), new Option("Trimmed", "trimmed"));
    $(name).append(...looks.map((look) => new Option(`Look: ${look}`, `look:${look}`)));
  }
  for (const { colour, label } of views.scale) {
    const swatch = make("i", {});
    swatch.style.background = colour;
    $("key").append(swatch, label);
  }
  const rows = KEYS.map(([keys, words]) => make("tr", {}, make("td", {}, keys.join(", ").replaceAll("Arrow", "")), make("td", {}, words)));
  $("keys").querySelector("table").append(...rows);
}

async function start() {
  await loadProgramme();
  const { programme } = state;
  pictures = new Pictures(programme.views);
  document.title = `${programme.name}: hdrtv review`;
  $("name").textContent = programme.name;
  $("stage").style.setProperty("--shape", programme.shape);
  addControls(programme);
  listen();
  act();
}

start().catch((error) => Object.assign($("status"), { textContent: error.message, className: "error" }));
