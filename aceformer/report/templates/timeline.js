// A chart along many bars, evenly spaced as in a terminal: it is dragged, swiped, pinched and sent to a date.
// Only the bars in view are drawn. report/timeline.py writes the data, and parts.html the controls.
function summed(steps) {
  let sum = 0;
  return steps.map(step => sum += step);
}

// The first place in the rising `list` whose value is not below `value`.
function bisect(list, value) {
  let low = 0, high = list.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (list[middle] < value) low = middle + 1; else high = middle;
  }
  return low;
}

// Runs of [x, y] points as one trace, with a break after each run.
function trace(name, runs, style) {
  const points = runs.flatMap(run => [...run, [null, null]]);
  return {name, uid: name.replace(/\W/g, ""), x: points.map(([x]) => x), y: points.map(([, y]) => y), mode: "lines", showlegend: runs.length > 0, ...style};
}

function split(list, startsRun) {
  const runs = [];
  list.forEach((each, place) => (!place || startsRun(each, list[place - 1]) ? runs[runs.push([]) - 1] : runs.at(-1)).push(each));
  return runs;
}

class Timeline {
  static FEWEST = 15;  // bars in view
  static POINTS = 1000;  // stretches of a line, of which a screen shows no more

  // `draw()` gives the traces and the layout of the bars in view, and `read(event)` tells what is at the pointer.
  // `opening` is how many of the newest bars are shown at first.
  constructor(root, {opening, draw, read}) {
    const [chart, surface, slider, date, status] = [".chart", ".surface", "[type=range]", "[type=date]", "output"].map(each => root.querySelector(each));
    Object.assign(this, {root, chart, surface, slider, date, status, opening, draw, read});
    slider.oninput = () => this.view(slider.valueAsNumber + this.count / 2);
    date.onchange = () => date.value && date.validity.valid && this.goToDate();
    for (const button of root.querySelectorAll("[data-zoom]")) button.onclick = () => this.view(undefined, this.count * button.dataset.zoom);
    root.querySelector("[data-reset]").onclick = () => this.reset();
    darkMode.addEventListener("change", () => this.render());
    this.listen();
  }

  // A bar has a number among all, and a place among those that the page holds.
  load(data) {
    const [bars, seconds, close] = [data.bars, data.seconds, data.close].map(summed);
    Object.assign(this, {data, bars, seconds, close, total: bars.at(-1) + 1, from: null});
    Object.assign(this.date, {min: this.time(0).slice(0, 10), max: this.time(bars.length - 1).slice(0, 10)});
  }

  time(place) {
    const text = new Date(1000 * this.seconds[place]).toISOString();
    return this.data.daily ? text.slice(0, 10) : `${text.slice(0, 10)} ${text.slice(11, 19).replace(/:00$/, "")}`;
  }

  price(place, offset = 0) { return offset === null ? null : (this.close[place] + offset) / 10 ** this.data.digits; }
  inView(bar) { return bar >= this.from && bar < this.from + this.count; }
  box() { return this.surface.getBoundingClientRect(); }

  nearest(bar) {
    const after = Math.min(bisect(this.bars, bar), this.bars.length - 1);
    return after && bar - this.bars[after - 1] < this.bars[after] - bar ? after - 1 : after;
  }

  barAt(x) { return this.from + this.count * (x - this.box().left) / this.box().width - 0.5; }

  onScreen(bar, price = 0) {
    const box = this.box(), [low, high] = this.chart.layout.yaxis.range;
    return [box.left + box.width * (bar + 0.5 - this.from) / this.count, box.bottom - box.height * (price - low) / (high - low)];
  }

  // The traces of `value(place)`. Where bars that would show are left out of the page, the line is dotted.
  line(name, value, style) {
    const {bars, from, count} = this, first = Math.max(bisect(bars, from) - 1, 0), last = Math.min(bisect(bars, from + count), bars.length - 1);
    const points = Array.from({length: last + 1 - first}, (_, index) => [bars[first + index], value(first + index)]).filter(([, y]) => y !== null);
    const runs = split(points, ([bar], [before]) => bar - before > Math.max(count / 300, 1));
    const stretch = bar => Math.floor(bar / Math.ceil(count / Timeline.POINTS));
    const extremes = own => [own.reduce((a, b) => b[1] < a[1] ? b : a), own.reduce((a, b) => b[1] > a[1] ? b : a)].sort(([a], [b]) => a - b);
    const thinned = run => count <= 2 * Timeline.POINTS ? run
      : [...new Set([run[0], ...split(run, ([bar], [before]) => stretch(bar) !== stretch(before)).flatMap(extremes), run.at(-1)])];
    const holes = runs.slice(1).map((run, index) => [runs[index].at(-1), run[0]]);
    return [
      trace(name, runs.map(thinned), style),
      trace(`${name}, outline`, holes, {...style, line: {...style.line, dash: "dot", width: 1}, showlegend: false}),
    ];
  }

  // Shows `width` bars about `middle`.
  view(middle = this.from + this.count / 2, width = this.count) {
    const count = Math.min(Math.max(Math.round(width), Timeline.FEWEST), this.total);
    const from = clamp(Math.round(middle - count / 2), 0, this.total - count);
    if (from === this.from && count === this.count) return;
    Object.assign(this, {from, count});
    return this.render();
  }

  reset() {
    this.date.value = "";
    return this.view(this.total, this.opening);
  }

  goToDate() {
    const place = Math.min(bisect(this.seconds, this.date.valueAsNumber / 1000), this.bars.length - 1);
    const near = this.bars.slice(Math.max(place - 5, 0), place + 6);  // an outline needs a wider view
    return this.view(this.bars[place], Math.max(this.count > 600 || this.count === this.total ? 100 : this.count, near.at(-1) - near[0]));
  }

  async render() {
    const {from, count, total, bars} = this, ticks = narrow ? 2 : 6, {data, layout} = this.draw();
    const places = [...new Set(Array.from({length: ticks}, (_, index) => this.nearest(from + Math.floor((index + 0.5) * count / ticks))))];
    const seen = data.filter(({yaxis}) => !yaxis).flatMap(({x, y}) => y.filter((value, index) => value !== null && this.inView(x[index])));
    if (!seen.length) seen.push(this.price(this.nearest(from)), this.price(this.nearest(from + count)));
    const low = seen.reduce((a, b) => Math.min(a, b)), high = seen.reduce((a, b) => Math.max(a, b)), pad = 0.05 * (high - low || high);
    const held = bisect(bars, from + count) - bisect(bars, from), whole = number => number.toLocaleString("en");
    Object.assign(this.slider, {max: total - count, value: from, disabled: total === count});
    this.status.value = `${count === total ? "All" : `${whole(count)} of`} ${whole(total)} bars, ${this.time(this.nearest(from))} to `
      + `${this.time(this.nearest(from + count - 1))}.${held < count ? ` The page holds only ${whole(held)} of these: the highest and lowest closes.` : ""}`;
    hideTip();
    await Plotly.react(this.chart, data, themed({
      ...layout, height: this.chart.clientHeight, hovermode: false, dragmode: false, margin: {l: narrow ? 46 : 60, r: 6, t: narrow ? 48 : 30, b: 24},
      legend: {itemclick: false, itemdoubleclick: false, traceorder: "normal", ...narrow && {entrywidth: 0.33, entrywidthmode: "fraction"}, ...layout.legend},
      xaxis: {range: [from - 0.5, from + count - 0.5], fixedrange: true, tickangle: 0, tickvals: places.map(place => bars[place]), ticktext: places.map(place => this.time(place)), ...layout.xaxis},
      yaxis: {range: [low - pad, high + pad], fixedrange: true, exponentformat: "none", ...layout.yaxis},
    }), {...config, doubleClick: false, modeBarButtons: [["toImage"]]});
    this.cover();
  }

  // Lays the surface that takes the gestures over the plot.
  cover() {
    const frame = this.chart.getBoundingClientRect(), plots = [...this.chart.querySelectorAll(".nsewdrag")].map(plot => plot.getBoundingClientRect());
    const [left, top, right, bottom] = [plots[0].left - frame.left, plots[0].top - frame.top, frame.right - plots[0].right, frame.bottom - plots.at(-1).bottom];
    this.surface.style.inset = `${top}px ${right}px ${bottom}px ${left}px`;
  }

  // Tells of the bar at the pointer: `rows(place)`.
  tell({clientX: x, clientY: y}, rows) {
    const place = this.nearest(this.barAt(x)), [left] = this.onScreen(this.bars[place]);
    if (!this.inView(this.bars[place])) return hideTip();
    this.surface.firstElementChild.style.left = `${left - this.box().left}px`;
    showTip(this.time(place), rows(place), partOf(this.box(), left), "bar", y);
  }

  // One finger or the mouse moves the bars and two fingers stretch them, from the view in which they were put down.
  listen() {
    const {surface} = this, fingers = new Map();
    let start, moved;
    const grip = () => {
      const xs = [...fingers.values()];
      return {x: (xs[0] + xs.at(-1)) / 2, apart: Math.max(Math.abs(xs[0] - xs.at(-1)), 30)};
    };
    const hold = () => start = fingers.size ? {...grip(), bar: this.barAt(grip().x), count: this.count} : null;
    const show = (bar, x, count) => this.view(bar + 0.5 + count * (0.5 - (x - this.box().left) / this.box().width), count);
    surface.onpointerdown = event => {
      if (event.button) return;
      surface.setPointerCapture(event.pointerId);
      fingers.set(event.pointerId, event.clientX);
      moved = fingers.size > 1;
      hold();
    };
    surface.onpointermove = event => {
      if (!fingers.has(event.pointerId)) return event.pointerType === "mouse" && this.read(event);
      fingers.set(event.pointerId, event.clientX);
      const {x, apart} = grip();
      if (moved ||= Math.abs(x - start.x) > 6) show(start.bar, x, clamp(start.count * start.apart / apart, Timeline.FEWEST, this.total));
    };
    surface.onpointerup = surface.onpointercancel = event => {
      if (fingers.delete(event.pointerId) && !moved && event.type === "pointerup") this.read(event);
      hold();
    };
    surface.onpointerleave = event => event.pointerType === "mouse" && hideTip();
    surface.addEventListener("wheel", event => {  // a touchpad's pinch comes with Ctrl. A plain wheel scrolls the page
      const {deltaX, deltaY, clientX: x} = event, away = (size, value) => Math.sign(value) * Math.max(Math.abs(size), 1);
      if (event.ctrlKey) show(this.barAt(x), x, Math.max(this.count + away(this.count * clamp(deltaY, -40, 40) / 150, deltaY), Timeline.FEWEST));
      else if (Math.abs(deltaX) > Math.abs(deltaY)) this.view(this.from + this.count / 2 + away(this.count * deltaX / this.box().width, deltaX));
      else return;
      event.preventDefault();
    }, {passive: false});
    new ResizeObserver(() => this.chart.layout && Plotly.Plots.resize(this.chart).then(() => this.cover())).observe(this.chart);
  }
}
