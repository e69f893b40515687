// Drawing a frame and its levels. A frame has planes of 16-bit codes: PQ R', G' and B', and the graphics mask.
// The curves and colours come from the server, as those of hdrtv's reports.
"use strict";

class Pictures {
  constructor(views) {
    this.views = views;
    this.shift = 16 - Math.log2(views.nits.length);
    this.nits = Float32Array.from(views.nits);
    this.gains = Float32Array.from(views.gains);
    this.colours = views.scale.map(({ colour }) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16)));
    this.bands = Uint8Array.from(views.nits, (nits) => views.scale.findLastIndex(({ from }) => nits >= from));
    this.signal = Uint8Array.from({ length: 65536 }, (_, light) => Math.round(255 * (light / 65535) ** (1 / views.gamma)));
  }

  // An index into the tables, for max(R', G', B').
  top({ planes, size }, at) {
    return Math.max(planes[at], planes[at + size], planes[at + 2 * size]) >> this.shift;
  }

  nitsAt(frame, across, down) {
    const [x, y] = [[across, frame.width], [down, frame.height]].map(([share, side]) => Math.min(side - 1, Math.floor(share * side)));
    return this.nits[this.top(frame, y * frame.width + x)];
  }

  // The height of a level, from 0 to 1, on a PQ axis that ends at `peak` nits.
  height(nits, peak) {
    const place = (level) => {
      let [low, high] = [0, this.nits.length - 1];
      while (low < high) this.nits[(low + high) >> 1] < level ? (low = ((low + high) >> 1) + 1) : (high = (low + high) >> 1);
      return low;
    };
    return place(nits) / place(peak);
  }

  draw(canvas, frame, view) {
    const { planes, size } = frame, { nits, gains, shift, signal } = this, [a, b, c, d, e, f, g, h, i] = this.views.matrix;
    const image = new ImageData(frame.width, frame.height), out = image.data;
    for (let at = 0, to = 0; at < size; at++, to += 4) {
      const top = this.top(frame, at);
      out[to + 3] = 255;
      if (view === "false") {
        const colour = this.colours[this.bands[top]];
        out[to] = colour[0], out[to + 1] = colour[1], out[to + 2] = colour[2];
        continue;
      }
      const gain = gains[top];
      const red = gain * nits[planes[at] >> shift], green = gain * nits[planes[at + size] >> shift], blue = gain * nits[planes[at + 2 * size] >> shift];
      const r = Math.max(0, a * red + b * green + c * blue), gr = Math.max(0, d * red + e * green + f * blue), bl = Math.max(0, g * red + h * green + i * blue);
      const scale = 65535 / Math.max(1, r, gr, bl);
      out[to] = signal[(r * scale) | 0], out[to + 1] = signal[(gr * scale) | 0], out[to + 2] = signal[(bl * scale) | 0];
      if (view === "graphics") {
        const grey = 0.2 * (out[to] + out[to + 1] + out[to + 2]), share = Math.min(1, planes[at + 3 * size] / 32768);
        for (let channel = 0; channel < 3; channel++) out[to + channel] = grey + share * (this.views.mark[channel] - grey);
      }
    }
    Object.assign(canvas, { width: frame.width, height: frame.height }).getContext("2d").putImageData(image, 0, 0);
  }

  // Lines at round levels, each with its number at the left.
  grid(context, levels, peak) {
    const { width, height } = context.canvas;
    context.font = "10px system-ui, sans-serif";
    for (const level of levels.filter((each) => each <= peak)) {
      const y = Math.round((height - 1) * (1 - this.height(level, peak)));
      context.fillStyle = "#ffffff30", context.fillRect(0, y, width, 1);
      context.fillStyle = "#bbb", context.fillText(level, 2, y + 10);
    }
  }

  waveform(canvas, frame, peak) {
    const { width, height } = canvas, counts = new Uint16Array(width * height), image = new ImageData(width, height);
    const scale = (height - 1) * this.height(this.nits.at(-1), peak) / (this.nits.length - 1);
    for (let y = 0; y < frame.height; y += 2) {
      for (let x = 0; x < frame.width; x++) {
        const row = Math.max(0, height - 1 - Math.round(scale * this.top(frame, y * frame.width + x)));
        counts[row * width + Math.floor((x * width) / frame.width)]++;
      }
    }
    const full = frame.size / width / 30;
    counts.forEach((count, at) => image.data.fill(count && 60 + 195 * Math.sqrt(count / full), 4 * at, 4 * at + 3)[4 * at + 3] = 255);
    const context = canvas.getContext("2d");
    context.putImageData(image, 0, 0);
    this.grid(context, [1, 10, 50, 203, 1000, 4000], peak);
  }

  chart(canvas, { chart, shots }, length, now, span, peak) {
    const context = Object.assign(canvas, { width: canvas.clientWidth }).getContext("2d"), { width, height } = canvas;
    const place = (seconds) => Math.min(1, Math.max(0, seconds / length)) * width;
    const band = ([start, end], colour) => {
      context.fillStyle = colour;
      context.fillRect(place(start), 0, Math.max(1, place(end) - place(start)), height);
    };
    if (span) band(span, "#6cb4ff22");
    for (const shot of shots) band([shot.start_seconds, shot.start_seconds], "#444");
    this.grid(context, [10, 100, 1000], peak);
    for (const [name, colour] of [["peak_nits", "#ffb454"], ["average_nits", "#6cb4ff"]]) {
      context.beginPath();
      chart[name]?.forEach((nits, at) => context.lineTo(place(chart.seconds[at]), height * (1 - this.height(nits, peak))));
      context.strokeStyle = colour, context.stroke();
    }
    const stale = shots.filter((shot) => shot.stale);
    for (const shot of stale) band([shot.start_seconds, shot.end_seconds], "#181818b0");
    context.fillStyle = "#bbb";
    context.fillText(`Peak and average nits${stale.length ? "; the dimmed shots are being measured with their trims" : ""}`, 40, height - 4);
    context.fillStyle = "#fff", context.fillRect(place(now), 0, 2, height);
  }
}
