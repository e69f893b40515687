// The review page. The trims live here until they are saved, and go to the server with each request for a frame.
// All text from the source or the trims file is set as text, never as markup.
"use strict";

const $ = (id) => document.getElementById(id);
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
const address = (path) => `api/${path}${location.search}`;
const hdrDisplay = matchMedia("(dynamic-range: high)");
const NEAR = 0.001, ALWAYS = [-1e9, 1e9], UNDO_STEPS = 200;

let programme, pictures, frame, saved, revision;
let scan = { shots: [], chart: { seconds: [] }, frames: 0, done: false };
let trims = []; // Each has `values`, as the file holds them, and a `span` in seconds.
let view = "picture", scope = "shot", wanted = 0, problem = "", sourceAt = null, lastEdit = null;
const past = [], future = [];

async function call(path, body) {
  const posted = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address(path), posted).catch(() => { throw new Error("hdrtv review has stopped."); });
  if (!response.ok) throw new Error((await response.json().catch(() => ({}))).error ?? response.statusText);
  return response;
}

// Frames. Only one is asked for at a time, so a control that is dragged skips the values that it has passed.

let loading = false, stale = false;
async function refresh() {
  stale = true;
  if (loading) return;
  for (loading = document.body.dataset.busy = true; stale;) {
    stale = false;
    await loadFrame().then(() => (problem = ""), (error) => (problem = error.message));
    showAll();
  }
  loading = false;
  delete document.body.dataset.busy;
}

function showBlob(image, blob) {
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(blob);
}

async function loadFrame() {
  const at = wanted, hdr = hdrDisplay.matches;
  const needed = at === frame?.seconds ? trims.filter((trim) => covers(trim, at)) : trims; // A film may have thousands.
  const response = await call("frame", { at, hdr, trims: needed.map((trim) => trim.values) }).catch((error) => {
    if (wanted === at) wanted = frame?.seconds ?? 0;
    throw error;
  });
  const about = JSON.parse(response.headers.get("X-Frame")), body = await response.arrayBuffer(), size = about.width * about.height;
  frame = { ...about, size, planes: new Uint16Array(body, 0, 4 * size) };
  if (wanted === at) wanted = frame.seconds;
  if (hdr) showBlob($("hdr"), new Blob([body.slice(8 * size)], { type: "image/png" }));
  pictures.draw($("picture"), frame, view);
  pictures.waveform($("waveform"), frame, axisPeak());
  if (view === "wipe" && sourceAt !== frame.seconds) {
    showBlob($("source"), await (await call("source", { at: frame.seconds })).blob());
    sourceAt = frame.seconds;
  }
}

function goTo(time) {
  wanted = typeof time === "number" ? Math.max(0, time) : time;
  lastEdit = null;
  refresh();
}

const axisPeak = () => Math.min(10000, 1.3 * programme.settings.peak);
const length = () => Math.max(programme.seconds ?? 1, scan.chart.seconds.at(-1) ?? 0);
const now = () => frame?.seconds ?? 0;
const shotNow = () => scan.shots.find((shot) => now() < shot.end_seconds - NEAR);
const stepBack = () => goTo(wanted === now() ? frame.previous ?? 0 : (+wanted || 0) - 1 / programme.rate);
const stepOn = () => goTo(wanted === now() ? now() + 2.5 * NEAR : (+wanted || 0) + 1 / programme.rate);

function stepShot(by) {
  const here = shotNow(), next = scan.shots[(here ? here.number : scan.shots.length + 1) - 1 + by];
  if (next) goTo(next.start_seconds);
}

// Trims.

const spanOf = (shot) => [shot.start_seconds, shot.end_seconds];
const spanNow = () => (scope === "programme" ? ALWAYS : shotNow() && spanOf(shotNow()));
const trimOf = (span) => span && trims.findLast((trim) => trim.span.every((time, side) => Math.abs(time - span[side]) < 2 * NEAR));
const covers = (trim, seconds) => trim.span[0] - NEAR <= seconds && seconds < trim.span[1] - NEAR;

// Changes with one `kind` in a row, as those of a dragged control, are one step to undo.
function change(kind, apply) {
  if (!kind || kind !== lastEdit) past.push(JSON.stringify(trims)), past.splice(0, past.length - UNDO_STEPS);
  lastEdit = kind, future.length = 0;
  apply();
  trims = trims.filter((trim) => Object.keys(trim.values).some((name) => name !== "start" && name !== "end"));
  showAll(), refresh();
}

function setValue(name, value, kind) {
  const span = spanNow();
  if (!span) return;
  change(kind, () => {
    let trim = trimOf(span);
    if (!trim) {
      trim = { span, values: scope === "shot" ? { ...shotNow().span } : {} };
      scope === "shot" ? trims.push(trim) : trims.unshift(trim); // Later trims win, and a shot's should.
    }
    value === undefined ? delete trim.values[name] : (trim.values[name] = value);
  });
}

const remove = (trim) => change(null, () => (trims = trims.filter((each) => each !== trim)));

function travel(from, to) {
  if (!from.length) return;
  to.push(JSON.stringify(trims));
  trims = JSON.parse(from.pop()), lastEdit = null;
  showAll(), refresh();
}

async function save() {
  const snapshot = JSON.stringify(trims);
  try {
    revision = (await (await call("save", { revision, trims: trims.map((trim) => trim.values) })).json()).revision;
    saved = snapshot, problem = "";
  } catch (error) {
    problem = error.message;
  }
  showAll();
}

// Showing the state.

function showAll() {
  const unsaved = JSON.stringify(trims) !== saved, isReal = hdrDisplay.matches && (view === "picture" || view === "wipe");
  const share = programme.framesExpected ? `${Math.min(99, Math.floor((100 * scan.frames) / programme.framesExpected))}%` : `${scan.frames} frames`;
  const progress = scan.done ? `${scan.shots.length} shot${scan.shots.length === 1 ? "" : "s"}.` : `Finding shots: ${share}.`;
  const file = unsaved ? "Not saved yet." : revision ? `Saved in ${programme.file}.` : "";
  Object.assign($("status"), { textContent: problem || scan.error || `${progress} ${file}`, className: problem || scan.error ? "error" : "" });
  $("save").className = unsaved ? "unsaved" : "";
  $("undo").disabled = !past.length, $("redo").disabled = !future.length;
  for (const button of $("views").children) button.ariaPressed = button.dataset.view === view;
  $("display").textContent = view === "false" ? "" : isReal ? "Real PQ, on an HDR display" : "Tone-mapped for this screen";
  $("hdr").hidden = !isReal, $("key").hidden = view !== "false";
  $("source").hidden = $("divider").hidden = $("wipe-control").hidden = view !== "wipe";
  $("source").style.clipPath = `inset(0 ${100 - $("wipe").value}% 0 0)`, $("divider").style.left = `${$("wipe").value}%`;
  if (frame) {
    if (document.activeElement !== $("time")) $("time").value = frame.timecode;
    $("levels").value = "peak" in frame ? `Peak ${frame.peak.toFixed(0)} nits, average ${frame.average.toFixed(0)}` : "";
  }
  showControls(), showTrims(), showShots();
  pictures.chart($("chart"), scan, length(), now(), axisPeak());
}

function showControls() {
  const span = spanNow(), trim = trimOf(span), own = trim?.values ?? {};
  const under = trims.filter((each) => each !== trim && covers(each, now()) && (scope === "shot" || each.span[0] < -1e8));
  const inherited = Object.assign({}, programme.settings, ...under.map((each) => each.values), { look: "", graphics: "", ramp: "", note: "" });
  $("scope-shot").textContent = shotNow() ? `Shot ${shotNow().number}` : "Shot not found yet";
  for (const name of ["shot", "programme"]) $(`scope-${name}`).ariaPressed = scope === name;
  $("controls").disabled = !span, $("clear").disabled = !trim;
  $("controls").elements.ramp.disabled = scope === "programme";
  for (const input of $("controls").querySelectorAll("[name]")) {
    const value = own[input.name] ?? inherited[input.name];
    if (input !== document.activeElement || input.type === "range") input.value = value;
    input.parentNode.className = input.name in own ? "set" : "";
    if (input.type === "range") input.nextSibling.value = value;
  }
}

function rectangle([left, top, width, height], ...children) {
  const box = make("div", {}, ...children);
  Object.entries({ left, top, width, height }).forEach(([side, share]) => (box.style[side] = `${100 * share}%`));
  return box;
}

// Lists are rebuilt only when they change, or a click that spans a rebuilding would be lost.
function rebuilt(list, state, children) {
  if (list.state !== (state = JSON.stringify(state))) list.replaceChildren(...children()), (list.state = state);
}

function showTrims() {
  rebuilt($("trims"), trims, () => trims.map((trim, index) => {
    const { start, end, ...rest } = trim.values;
    const what = Object.entries(rest).map(([name, value]) => (name === "protect" ? `${value.length} protected` : `${name} ${value}`));
    const where = start === undefined && end === undefined ? "Programme" : `${start ?? "Start"} to ${end ?? "end"}`;
    const go = make("button", { onclick: () => goTo(trim.span[0]) }, `${where}: ${what.join(", ")}`);
    return make("li", {}, go, make("button", { onclick: () => remove(trims[index]), title: "Remove this trim" }, "×"));
  }));
  const boxes = trims.flatMap((trim, index) => (covers(trim, now()) ? trim.values.protect ?? [] : []).map((box, at) => [box, index, at]));
  rebuilt($("rectangles"), boxes, () => boxes.map(([box, index, at]) => {
    const drop = () => change(null, () => {
      const { values } = trims[index];
      values.protect.splice(at, 1);
      if (!values.protect.length) delete values.protect;
    });
    return rectangle(box, make("button", { onclick: drop, title: "Remove this rectangle" }, "×"));
  }));
}

function showShots() {
  const list = $("shots"), here = shotNow();
  for (const shot of scan.shots.slice(list.children.length)) {
    const picture = make("img", { loading: "lazy", alt: "", src: address(`thumbnail/${shot.first_frame}`) });
    const parts = [picture, make("span", {}, `${shot.number}  ${shot.start}`), make("em", {})];
    list.append(make("li", {}, make("button", { onclick: () => goTo(shot.start_seconds) }, ...parts)));
  }
  const trimmed = new Set(trims.map((trim) => Math.round(100 * trim.span[0])));
  scan.shots.forEach((shot, index) => {
    const button = list.children[index].firstChild, marks = shot.marks.join(", ");
    if (shot === here && button.ariaCurrent !== "true") button.scrollIntoView({ inline: "nearest", block: "nearest" });
    button.ariaCurrent = shot === here, button.title = [shot.name, marks].filter(Boolean).join(": ");
    button.classList.toggle("trimmed", trimmed.has(Math.round(100 * shot.start_seconds)));
    if (button.lastChild.textContent !== marks) button.lastChild.textContent = marks;
  });
}

// Input.

function setView(name) {
  view = name;
  if (name === "wipe") refresh();
  if (frame) pictures.draw($("picture"), frame, view);
  showAll();
}

function addControls() {
  const sliders = programme.controls.map(({ name, help, within }) => {
    const range = name === "white" ? { min: 50, max: Math.min(500, programme.settings.peak), step: 1 } : { min: within[0], max: within[1], step: 0.05 };
    const input = make("input", { type: "range", name, ...range });
    input.oninput = () => setValue(name, +input.value, name);
    input.onchange = () => (lastEdit = null);
    input.ondblclick = () => setValue(name, undefined);
    return make("label", { title: `${help} Double-click to reset.` }, name[0].toUpperCase() + name.slice(1), input, make("output", {}));
  });
  $("controls").prepend(...sliders);
  const { look, graphics, ramp, note } = $("controls").elements;
  for (const [select, choices] of [[look, programme.looks], [graphics, ["auto", "on", "off"]]]) {
    select.append(make("option", { value: "" }, "unchanged"), ...choices.map((value) => make("option", { value }, value)));
  }
  for (const input of [look, graphics, note]) input.onchange = () => setValue(input.name, input.value || undefined);
  ramp.onchange = () => setValue("ramp", +ramp.value || undefined);
}

function listenToTheStage() {
  const stage = $("stage");
  let from = null, box = null;
  const place = (event) => {
    const { left, top, width, height } = stage.getBoundingClientRect();
    return [(event.clientX - left) / width, (event.clientY - top) / height].map((share) => Math.min(1, Math.max(0, share)));
  };
  const between = (one, other) => {
    const corner = (pick) => [0, 1].map((axis) => +pick(one[axis], other[axis]).toFixed(4)), [near, far] = [corner(Math.min), corner(Math.max)];
    return [...near, ...far.map((share, axis) => +(share - near[axis]).toFixed(4))];
  };
  stage.onpointerdown = (event) => {
    if (event.button === 0 && event.target === stage && spanNow()) (from = place(event)), stage.setPointerCapture(event.pointerId);
  };
  stage.onpointermove = (event) => {
    const nits = frame && pictures.nitsAt(frame, ...place(event));
    if (frame) $("pointer").value = `${nits.toFixed(nits < 10 ? 2 : 0)} nits`;
    if (from) box?.remove(), $("rectangles").append((box = rectangle(between(from, place(event)))));
  };
  stage.onpointerleave = () => ($("pointer").value = "");
  stage.onpointerup = stage.onpointercancel = (event) => {
    const drawn = from && event.type === "pointerup" && between(from, place(event));
    box?.remove(), (from = box = null);
    if (drawn && Math.min(drawn[2], drawn[3]) > 0.005) setValue("protect", [...(trimOf(spanNow())?.values.protect ?? []), drawn]);
  };
}

function listen() {
  const undo = () => travel(past, future), redo = () => travel(future, past);
  const setScope = (name) => () => ((scope = name), (lastEdit = null), showAll());
  const clicks = {
    undo, redo, save, previous: stepBack, next: stepOn, "previous-shot": () => stepShot(-1), "next-shot": () => stepShot(1),
    "scope-shot": setScope("shot"), "scope-programme": setScope("programme"), clear: () => remove(trimOf(spanNow())),
    chart: (event) => goTo((event.offsetX / $("chart").clientWidth) * length()),
  };
  for (const [id, action] of Object.entries(clicks)) $(id).onclick = action;
  for (const button of $("views").children) button.onclick = () => setView(button.dataset.view);
  $("time").onchange = () => (goTo($("time").value), $("time").blur());
  $("wipe").oninput = window.onresize = showAll;
  hdrDisplay.onchange = refresh;
  window.onbeforeunload = (event) => { if (JSON.stringify(trims) !== saved) event.preventDefault(); };
  // The arrow keys step through frames again once the mouse has let go of a slider.
  document.onpointerup = (event) => { if (event.target.type === "range") event.target.blur(); };
  document.onkeydown = (event) => {
    const isTyping = event.target.matches("input, select"), key = event.key.toLowerCase();
    const withControl = { s: save, ...(isTyping && event.target.type !== "range" ? {} : { z: event.shiftKey ? redo : undo, y: redo }) };
    const alone = { arrowleft: stepBack, arrowright: stepOn, arrowup: clicks["previous-shot"], arrowdown: clicks["next-shot"] };
    [...$("views").children].forEach((button, index) => (alone[index + 1] = button.onclick));
    const action = event.ctrlKey || event.metaKey ? withControl[key] : !isTyping && !event.altKey && frame && alone[key];
    if (action) event.preventDefault(), action();
  };
  listenToTheStage();
}

async function start() {
  programme = await (await call("programme")).json();
  pictures = new Pictures(programme.views);
  trims = programme.trims.map((values, index) => ({ values, span: programme.spans[index] }));
  saved = JSON.stringify(trims), revision = programme.revision;
  document.title = `${programme.name}: hdrtv review`;
  $("name").textContent = programme.name, $("command").textContent = programme.command;
  $("stage").style.setProperty("--shape", programme.shape);
  for (const { colour, label } of programme.views.scale) {
    const swatch = make("i", {});
    swatch.style.background = colour;
    $("key").append(swatch, label);
  }
  addControls(), listen(), refresh();
  while (!scan.done) {
    await new Promise((resolve) => setTimeout(resolve, 400));
    if (!loading) (scan = await (await call("scan")).json()), showAll();
  }
}

start().catch((error) => Object.assign($("status"), { textContent: error.message, className: "error" }));
