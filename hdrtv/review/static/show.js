// Drawing the page from the state. All text from the source or the trims file is set as text, never as markup.
"use strict";

const $ = (id) => document.getElementById(id);
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
const axisPeak = () => Math.min(10000, 1.3 * state.programme.settings.peak);
const programmeLength = () => Math.max(state.programme.seconds ?? 1, state.scan.chart.seconds.at(-1) ?? 0);
let pictures;

// Draw only if one of `inputs` is another object than last time. Pictures are costly, and a list that is rebuilt
// during a click loses the click.
function ifChanged(element, inputs, draw) {
  if (!element.drawnFrom?.every((each, index) => each === inputs[index])) draw();
  element.drawnFrom = inputs;
}

function show() {
  if (!pictures) return;
  const target = currentTarget();
  document.body.toggleAttribute("data-busy", pending > 0);
  showStatus();
  showStage();
  showReadings();
  showControls(target);
  showTrims(target);
  showShots();
  showConflict();
  pictures.chart($("chart"), state.scan, programmeLength(), state.cursor, target?.span, axisPeak());
}

function showStatus() {
  const { programme, scan } = state, unsaved = isUnsaved();
  const share = programme.framesExpected ? `${Math.min(99, Math.floor((100 * scan.frames) / programme.framesExpected))}%` : `${scan.frames} frames`;
  const progress = scan.done ? `${scan.shots.length} shot${scan.shots.length === 1 ? "" : "s"}.` : `Finding shots: ${share}.`;
  const file = unsaved ? "Not saved yet." : state.revision ? `Saved in ${programme.file}.` : "";
  const rescue = !unsaved ? "" : state.drafted === state.trims ? " Start it again, and its page will have your unsaved trims." : " Download the trims to keep your last changes.";
  const problem = state.isStopped ? `hdrtv review has stopped.${rescue}` : state.problem || scan.error;
  Object.assign($("status"), { textContent: problem || `${progress} ${state.news || file}`, className: problem ? "error" : "" });
  $("download").hidden = !(unsaved && problem);
  $("save").className = unsaved ? "unsaved" : "";
  $("undo").disabled = !state.past.length;
  $("redo").disabled = !state.future.length;
  const command = programme.commands[unsaved ? "draft" : state.revision ? "saved" : "plain"];
  ifChanged($("command"), [command], () => ($("command").textContent = command));
}

function showSide(holder, side) {
  const [canvas, image] = holder.children, { view, loop } = state;
  const isImage = Boolean(side.image) && !loop?.began && (view === "picture" || view === "wipe");
  image.hidden = !isImage;
  if (side.planes && !loop?.began) ifChanged(canvas, [side, view], () => pictures.draw(canvas, side, view));
  if (!isImage) return;
  ifChanged(image, [side], () => {
    URL.revokeObjectURL(image.src);
    image.src = URL.createObjectURL(side.image);
  });
}

function showLoop() {
  const canvas = $("right-side").firstChild, { bitmap } = state.loop.shown;
  $("right-side").lastChild.hidden = true;
  ifChanged(canvas, [bitmap], () => canvas.getContext("2d").drawImage(bitmap, 0, 0, canvas.width, canvas.height));
  showReadings();
}

function box(rectangle, ...children) {
  const element = make("div", {}, ...children), shares = onStage(rectangle);
  ["left", "top", "width", "height"].forEach((side, index) => (element.style[side] = `${100 * shares[index]}%`));
  return element;
}

function showStage() {
  const { frame, view } = state, isWipe = view === "wipe";
  const isReal = hdrDisplay.matches && !state.loop?.began && (view === "picture" || isWipe);
  for (const button of $("views").children) button.ariaPressed = button.dataset.view === view;
  $("display").textContent = view === "false" ? "" : isReal ? "Real PQ, on an HDR display" : "Tone-mapped for this screen";
  $("key").hidden = view !== "false";
  $("wipe-controls").hidden = $("divider").hidden = !isWipe;
  $("left-side").hidden = !(isWipe && frame?.left);
  $("stage").className = view;
  $("play").ariaPressed = Boolean(state.loop);
  $("wipe").value = state.wipe;
  $("divider").style.left = `${state.wipe}%`;
  $("left-side").style.clipPath = `inset(0 ${100 - state.wipe}% 0 0)`;
  for (const name of ["left", "right"]) {
    $(name).value = state.sides[name];
    if (frame?.[name]) showSide($(`${name}-side`), frame[name]);
  }
  if (frame) ifChanged($("waveform"), [frame.planes], () => pictures.waveform($("waveform"), frame, axisPeak()));
  const here = state.trims.filter((trim) => covers(trim, state.cursor) && trim.values.protect);
  ifChanged($("rectangles"), [JSON.stringify(here), state.dragged], () => {
    const boxes = here.flatMap((trim) => rectanglesOf(trim).map((rectangle, index) => {
      const rest = rectanglesOf(trim).toSpliced(index, 1);
      const onclick = () => act(() => setValues(targetOf(trim), { protect: rest.length ? rest : undefined }));
      return box(rectangle, make("button", { onclick, title: "Remove this rectangle" }, "×"));
    }));
    $("rectangles").replaceChildren(...boxes, ...(state.dragged ? [box(state.dragged)] : []));
  });
}

function showReadings() {
  const { frame, pointer } = state, played = state.loop?.shown;
  if (!frame) return;
  if (document.activeElement !== $("time")) $("time").value = (played ?? frame).timecode;
  $("levels").value = played ? "" : `Peak ${frame.peak.toFixed(0)} nits, average ${frame.average.toFixed(0)}`;
  const side = pointer && frame.left && 100 * pointer[0] < state.wipe ? frame.left : frame.right;
  const nits = pointer && side.planes && !played ? pictures.nitsAt(side, ...pointer) : null;
  $("pointer").value = nits === null ? "" : `${nits.toFixed(nits < 10 ? 2 : 0)} nits`;
}

function typed(name, value) {
  if (name === "protect") return rectanglesOf({ values: { protect: value } }).map((each) => each.join(" ")).join("; ");
  return [value ?? []].flat().join(" ");
}

function showControls(target) {
  const trim = trimOf(target), own = trim?.values ?? target?.times ?? {};
  const earlier = state.trims.slice(0, trim ? state.trims.indexOf(trim) : target?.span === ALWAYS ? 0 : undefined);
  const inherited = Object.assign({}, state.programme.settings, ...valuesOf(earlier.filter((each) => covers(each, state.cursor))));
  const shot = shotAt(state.cursor), kind = typeof state.chosen === "string" ? state.chosen : "range", remarks = [];
  $("target-shot").textContent = shot ? `Shot ${shot.number}` : "Finding shot";
  for (const name of ["shot", "range", "programme"]) $(`target-${name}`).ariaPressed = kind === name;
  $("controls").disabled = !target;
  $("remove").disabled = $("copy-trim").disabled = !trim;
  $("paste-trim").disabled = !state.copied;
  const { look } = $("controls").elements, looks = state.programme.looks;
  ifChanged(look, [looks], () => look.replaceChildren(new Option("as is", ""), ...looks.map((name) => new Option(name))));
  for (const input of $("controls").querySelectorAll("[name]")) {
    const { name } = input, isOption = input.type !== "text";
    const [winner] = target && isOption ? overruling(target, name).slice(-1) : [];
    if (input.type === "range") input.value = input.nextSibling.value = own[name] ?? inherited[name];
    else if (isOption || input !== document.activeElement) (input.value = typed(name, own[name])), input.setCustomValidity("");
    input.parentNode.className = winner ? "overruled" : trim && name in own ? "set" : "";
    if (winner) remarks.push(`Here trim ${state.trims.indexOf(winner) + 1} overrules ${name}.`);
  }
  if (target && !covers(target, state.cursor)) remarks.unshift("This frame is outside the range, so the controls do not change it.");
  $("remark").textContent = remarks.join(" ");
}

function described({ values: { start, end, ...rest } }) {
  const what = Object.entries(rest).sort().map(([name, value]) => (name === "protect" ? `${rectanglesOf({ values: rest }).length} protected` : `${name} ${value}`));
  const where = start === undefined && end === undefined ? "Programme" : `${start ?? "Start"} to ${end ?? "end"}`;
  return `${where}: ${what.join(", ")}`;
}

function showTrims(target) {
  const list = $("trims");
  ifChanged(list, [state.trims.map((trim) => trim.id).join()], () => list.replaceChildren(...state.trims.map(({ id }) => {
    const choose = make("button", { onclick: () => act(() => chooseTrim(trimOf({ id }))) });
    return make("li", {}, choose, make("button", { onclick: () => act(() => removeTrim({ id })), title: "Remove" }, "×"));
  })));
  state.trims.forEach((trim, index) => {
    const button = list.children[index].firstChild, isCurrent = trim.id === target?.id;
    ifChanged(button, [trim], () => (button.textContent = `${index + 1}. ${described(trim)}`));
    if (isCurrent && button.ariaCurrent !== "true") button.scrollIntoView({ block: "nearest" });
    button.ariaCurrent = isCurrent;
  });
}

function showShots() {
  const list = $("shots"), { shots } = state.scan, here = shotAt(state.cursor);
  for (const shot of shots.slice(list.children.length)) {
    const picture = make("img", { loading: "lazy", alt: "", src: address(`thumbnail/${shot.first_frame}`) });
    const parts = [picture, make("span", {}, `${shot.number}  ${shot.start}`), make("em", {})];
    list.append(make("li", {}, make("button", { tabIndex: -1, onclick: () => act(() => goToShot(shot)) }, ...parts)));
  }
  ifChanged(list, [shots, here, state.trims], () => {
    const ranged = state.trims.filter(({ span }) => span[0] > ALWAYS[0] || span[1] < ALWAYS[1]);
    shots.forEach((shot, index) => {
      const button = list.children[index].firstChild, marks = shot.marks.join(", ");
      if (shot === here && button.ariaCurrent !== "true") button.scrollIntoView({ inline: "nearest", block: "nearest" });
      button.ariaCurrent = shot === here;
      button.title = [shot.name, marks].filter(Boolean).join(": ");
      button.classList.toggle("trimmed", ranged.some(({ span }) => span[0] < shot.end_seconds - NEAR && shot.start_seconds < span[1] - NEAR));
      if (button.lastChild.textContent !== marks) button.lastChild.textContent = marks;
    });
  });
}

function showConflict() {
  const dialog = $("conflict");
  if (!state.conflict) return dialog.close();
  if (dialog.open) return;
  const theirs = fromVersion(state.conflict), listed = (trims) => trims.map((trim) => make("li", {}, described(trim)));
  $("only-mine").replaceChildren(...listed(missingFrom(theirs, state.trims)));
  $("only-theirs").replaceChildren(...listed(missingFrom(state.trims, theirs)));
  dialog.showModal();
}
