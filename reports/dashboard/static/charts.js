// Draws each .chart with uPlot. A point is [time, value, low, high, commit, flagged], as charts.py writes it.
"use strict";

const DAY = 86400;
const HEIGHT = 160;
const FEW_POINTS = 50; // Up to so many get a dot and an error bar each; more get a band.
const [TIME, VALUE, LOW, HIGH, COMMIT, FLAGGED] = [0, 1, 2, 3, 4, 5];

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const figure = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
const dated = (time, parts) => new Date(time * 1000).toLocaleString("en-GB", { timeZone: "UTC", ...parts });
const made = (tag, properties) => Object.assign(document.createElement(tag), properties);
const NOWHERE = { left: -10, top: -10 };
const DATE = { day: "numeric", month: "short" };
const CLOCK = { hour: "2-digit", minute: "2-digit" };

class TimeChart {
  constructor(box) {
    this.series = JSON.parse(box.firstElementChild.textContent);
    this.kind = box.dataset.kind;
    this.unit = this.kind === "ratio" ? "×" : "";
    this.times = [...new Set(this.series.flatMap(({ points }) => points.map((point) => point[TIME])))];
    this.times.sort((a, b) => a - b);
    this.since = -Infinity;
    this.tip = box.appendChild(made("div", { className: "tip", hidden: true }));
    this.tip.setAttribute("role", "status");
    this.plot = new uPlot(this.options(box.clientWidth), this.columns(), box);
    if (this.series.length > 1) box.append(this.legend());
    box.tabIndex = 0;
    box.setAttribute("aria-description", "The arrow keys, Home and End go from run to run. Plus and minus zoom.");
    box.addEventListener("focus", () => box.matches(":focus-visible") && this.pointAt(Infinity));
    box.addEventListener("blur", () => this.plot.setCursor(NOWHERE));
    box.addEventListener("keydown", (event) => this.press(event));
    new ResizeObserver(() => this.plot.setSize({ width: box.clientWidth, height: HEIGHT })).observe(box);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.plot.redraw());
  }

  show(since) {
    this.since = since;
    this.plot.setData(this.columns());
  }

  press(event) {
    const index = this.index ?? Infinity;
    const action = {
      ArrowLeft: () => this.pointAt(Math.min(index, this.shown[0].length) - 1),
      ArrowRight: () => this.pointAt(index + 1),
      Home: () => this.pointAt(0),
      End: () => this.pointAt(Infinity),
      Escape: () => this.plot.setCursor(NOWHERE),
      "+": () => this.zoom(index),
      "-": () => (this.plot.batch(() => this.show(this.since)), this.pointAt(index)),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  /** Puts the cursor on the run with this index, or on the nearest that is in view. */
  pointAt(index) {
    const { data: [times], scales: { x } } = this.plot;
    const [first, last] = [times.findIndex((time) => time >= x.min), times.findLastIndex((time) => time <= x.max)];
    // Runs that are seconds apart share a pixel, so the position alone would not say which is meant.
    this.wanted = Math.max(first, Math.min(last, index));
    this.plot.setCursor({ left: this.plot.valToPos(times[this.wanted], "x"), top: 10 });
    this.wanted = null;
  }

  /** Halves the span of time in view, round the run with this index. */
  zoom(index) {
    const { data: [times], scales: { x } } = this.plot;
    const time = times[Math.min(index, times.length - 1)];
    this.plot.batch(() => this.plot.setScale("x", { min: (x.min + time) / 2, max: (x.max + time) / 2 }));
    this.pointAt(index);
  }

  /** The times, and then for each series its values, lows and highs. */
  columns() {
    const times = this.times.filter((time) => time >= Math.min(this.since, this.times.at(-1)));
    const byTime = this.series.map(({ points }) => new Map(points.map((point) => [point[TIME], point])));
    this.shown = byTime.map((points) => times.map((time) => points.get(time)));
    const columns = (points) => [VALUE, LOW, HIGH].map((part) => points.map((point) => point?.[part] ?? null));
    return [times, ...this.shown.flatMap(columns)];
  }

  options(width) {
    const axis = { stroke: () => colour("soft"), font: "11px system-ui, sans-serif", ticks: { show: false }, gap: 4 };
    const grid = { stroke: () => colour("faint"), width: 1 };
    const edge = { spanGaps: true, width: 0, points: { show: false } };
    const line = (n) => ({ ...edge, width: 1.5, stroke: () => colour(`series-${n}`) });
    const band = (n) => ({ series: [3 * n + 3, 3 * n + 2], fill: () => `${colour(`series-${n}`)}2b` });
    const values = (_, ticks) => ticks.map((tick) => tick.toLocaleString("en", { maximumSignificantDigits: 4 }) + this.unit);
    const size = (_, labels) => 12 + 6.5 * Math.max(2, ...(labels ?? []).map((label) => label.length));
    const whole = this.kind === "count" && { incrs: [0, 1, 2, 3, 4].flatMap((n) => [1, 2, 5].map((m) => m * 10 ** n)) };
    return {
      width,
      height: HEIGHT,
      padding: [14, 24, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false } },
      tzDate: (time) => uPlot.tzDate(new Date(time * 1000), "Etc/UTC"),
      scales: { x: { range: (_, min, max) => this.timeRange(min, max) }, y: { range: (_, min, max) => this.range(min, max) } },
      axes: [
        { ...axis, grid: { show: false }, size: 22, space: 64, values: timeLabels },
        { ...axis, grid, space: 26, values, size, ...whole },
      ],
      series: [{}, ...this.series.flatMap((_, n) => [line(n), edge, edge])],
      bands: this.series.map((_, n) => band(n)),
      hooks: { draw: [(plot) => this.drawMarks(plot)], setCursor: [(plot) => this.describe(plot)] },
    };
  }

  timeRange(min, max) {
    // uPlot widens a range of one time by years.
    if (this.shown[0].length === 1) return [this.times.at(-1) - 3600, this.times.at(-1) + 3600];
    const margin = (max - min) * 0.03;
    return [min - margin, max + margin];
  }

  /** Ratios get a range of at least 10%, so that noise does not look like news. Other figures start from zero. */
  range(min, max) {
    if (min == null) return [0, 1];
    if (this.kind !== "ratio") return [0, Math.max(max * 1.1, this.kind === "count" ? 2 : 0)];
    const margin = Math.max((max - min) * 0.08, (max * 0.1 - (max - min)) / 2);
    return [Math.max(0, min - margin), max + margin];
  }

  drawMarks(plot) {
    const { ctx: pen, bbox: area, scales } = plot;
    const unit = uPlot.pxRatio;
    const y = (value) => plot.valToPos(value, "y", true);
    const draw = (name, style, path) => {
      pen.strokeStyle = pen.fillStyle = colour(name);
      pen.beginPath();
      path();
      pen[style]();
    };
    const trace = (...corners) => corners.forEach((corner, n) => (n ? pen.lineTo(...corner) : pen.moveTo(...corner)));
    pen.save();
    pen.lineWidth = unit;
    if (this.kind === "ratio" && scales.y.min < 1 && scales.y.max > 1) {
      pen.setLineDash([3 * unit, 3 * unit]);
      draw("soft", "stroke", () => trace([area.left, y(1)], [area.left + area.width, y(1)]));
    }
    pen.setLineDash([]);
    const inView = (time) => time >= scales.x.min && time <= scales.x.max;
    const hasRoom = plot.data[0].filter(inView).length <= FEW_POINTS;
    this.shown.forEach((all, n) => {
      const points = all.filter((point) => point && inView(point[TIME]));
      for (const point of points) {
        const x = plot.valToPos(point[TIME], "x", true);
        if (hasRoom || points.length === 1) {
          draw(`series-${n}`, "fill", () => pen.arc(x, y(point[VALUE]), 2.5 * unit, 0, 2 * Math.PI));
          if (point[LOW] != null) draw(`series-${n}`, "stroke", () => trace([x, y(point[LOW])], [x, y(point[HIGH])]));
        }
        if (point[FLAGGED]) {
          const [top, half] = [area.top - 10 * unit, 5 * unit];
          draw("bad", "fill", () => trace([x - half, top], [x + half, top], [x, top + 8 * unit]));
          draw("bad", "stroke", () => trace([x, top], [x, y(point[VALUE])]));
        }
      }
    });
    pen.restore();
  }

  describe(plot) {
    const index = (this.index = this.wanted ?? plot.cursor.idx);
    const lines = this.shown.flatMap((points, n) => {
      const point = points[index];
      if (!point) return [];
      const interval = point[LOW] == null ? "" : ` (${figure(point[LOW])}–${figure(point[HIGH])})`;
      const where = [dated(point[TIME], { ...DATE, year: "numeric", ...CLOCK }), point[COMMIT]];
      const reading = `${figure(point[VALUE])}${this.unit}${interval}${point[FLAGGED] ? ", a regression" : ""}`;
      return [reading, where.filter(Boolean).join(" · "), this.series[n].name].filter(Boolean);
    });
    this.tip.hidden = !lines.length;
    this.tip.textContent = lines.join("\n");
    // It is measured at the left edge, where it has the most room, and goes below where the screen ends above.
    this.tip.style.left = "0";
    const { width, height } = this.tip.getBoundingClientRect();
    this.tip.style.left = `${Math.max(0, Math.min(plot.cursor.left, plot.width - Math.ceil(width)))}px`;
    this.tip.classList.toggle("below", plot.root.getBoundingClientRect().top < height);
  }

  legend() {
    const legend = made("div", { className: "legend" });
    this.series.forEach(({ name }, n) => {
      legend.appendChild(made("span", { textContent: name || "now" })).style.setProperty("--colour", `var(--series-${n})`);
    });
    return legend;
  }
}

function timeLabels(_plot, ticks, _axis, _space, step) {
  const parts = (tick) => {
    if (step >= 28 * DAY) return { month: "short", year: "numeric" };
    if (step >= DAY || tick % DAY === 0) return DATE;
    return step >= 60 ? CLOCK : { ...CLOCK, second: "2-digit" };
  };
  return ticks.map((tick) => dated(tick, parts(tick)));
}

const charts = [...document.querySelectorAll(".chart")].map((box) => new TimeChart(box));
