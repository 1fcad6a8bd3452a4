// A figure in SVG. Marks carry class names, so the style sheet colours them for each theme.

import { scale, ticks } from "labs/shared/axes.js";
import { html, svg } from "labs/shared/dom.js";
import { clamp } from "labs/shared/numbers.js";

/** @import { Axis } from "labs/shared/axes.js" */
/** @typedef {[number, number]} Point */
/** @typedef {{ x: Axis, y: Axis }} Axes */

const WIDTH = 360;
const MARGIN = { left: 54, right: 14, top: 8, bottom: 40 };
const MARKERS = {
  disc: "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
  triangle: "m0-3.8l3.5 6.2h-7z",
};

export class Plot {
  #ground = svg("g");
  #marks;
  #box;
  #x;
  #y;

  /**
   * @param {Axes & { title: string, caption: string, alt: string, height?: number }} options
   */
  constructor({ x, y, title, caption, alt, height = 240 }) {
    this.height = height;
    const { left, right, top, bottom } = MARGIN;
    this.#box = { x: left, y: top, width: WIDTH - left - right, height: height - top - bottom };
    // An inner svg clips what it holds.
    this.#marks = svg("svg", { ...this.#box, viewBox: Object.values(this.#box).join(" ") });
    this.picture = svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": alt },
      this.#ground,
      this.#marks,
    );
    this.frame = html("div", { class: "lab-frame" }, this.picture);
    const words = html("figcaption", {}, html("strong", {}, `${title}. `), caption);
    this.element = html("figure", {}, this.frame, words);
    [this.#x, this.#y] = this.#scales({ x, y });
    this.setAxes({ x, y });
  }

  /** @param {Axes} axes */
  #scales({ x, y }) {
    const box = this.#box;
    return [scale(x, box.x, box.x + box.width), scale(y, box.y + box.height, box.y)];
  }

  /** @param {Axes} axes */
  setAxes({ x, y }) {
    [this.#x, this.#y] = this.#scales({ x, y });
    const { x: left, y: top, width, height } = this.#box;
    this.#ground.replaceChildren(
      ...ticks(x).flatMap(({ value, text }) => [
        svg("path", { class: "grid", d: `M${this.#x.pixel(value)} ${top}v${height}` }),
        svg("text", { x: this.#x.pixel(value), y: top + height + 16 }, text),
      ]),
      ...ticks(y).flatMap(({ value, text }) => [
        svg("path", { class: "grid", d: `M${left} ${this.#y.pixel(value)}h${width}` }),
        svg("text", { class: "end", x: left - 5, y: this.#y.pixel(value) + 4 }, text),
      ]),
      svg("path", { class: "spine", d: `M${left} ${top}v${height}h${width}` }),
      svg("text", { x: left + width / 2, y: this.height - 5 }, x.label),
      svg("text", { transform: `translate(12 ${top + height / 2})rotate(-90)` }, y.label),
    );
  }

  /** @param {Point} point */
  #at([x, y]) {
    return `${this.#x.pixel(x).toFixed(1)} ${this.#y.pixel(y).toFixed(1)}`;
  }

  /** @param {Point[]} points */
  #placed(points) {
    return points.filter((point) => !point.some(Number.isNaN)).map((point) => this.#at(point));
  }

  /** @type {(shapes: Point[][]) => string} */
  #path(shapes) {
    const drawn = shapes.map((shape) => this.#placed(shape)).filter((shape) => shape.length);
    return drawn.map((shape) => `M${shape.join("L")}`).join("");
  }

  /** @type {(curves: Point[][], look: string) => SVGElement} */
  lines(curves, look) {
    return svg("path", { class: `line ${look}`, d: this.#path(curves) });
  }

  /** @type {(outlines: Point[][], look: string) => SVGElement} */
  areas(outlines, look) {
    return svg("path", { class: `area ${look}`, d: this.#path(outlines) });
  }

  /** @type {(points: Point[], look: string, marker?: keyof typeof MARKERS) => SVGElement} */
  dots(points, look, marker = "disc") {
    const marks = this.#placed(points).map((at) => `M${at}${MARKERS[marker]}`);
    return svg("path", { class: `dots ${look}`, d: marks.join("") });
  }

  /**
   * A dashed line across the plot, with its name under it if there is room.
   * @type {(y: number, name: string) => SVGElement}
   */
  level(y, name) {
    const { x, y: top, width, height } = this.#box;
    const at = this.#y.pixel(y);
    const place = { x: x + 5, y: at + (at < top + height - 16 ? 13 : -5) };
    return svg(
      "g",
      {},
      svg("path", { class: "line grey dashed", d: `M${x} ${at}h${width}` }),
      svg("text", { class: "note start", ...place }, name),
    );
  }

  /** @param {SVGElement[]} marks They replace those that are there. */
  draw(...marks) {
    this.#marks.replaceChildren(...marks);
  }

  /**
   * Where a point lies in `frame`, for CSS.
   * @param {Point} point
   */
  position([x, y]) {
    const [left, top] = [this.#x.pixel(x) / WIDTH, this.#y.pixel(y) / this.height];
    return { left: `${100 * left}%`, top: `${100 * top}%` };
  }

  /** @type {(event: MouseEvent) => Point} The nearest point within the axes. */
  under(event) {
    const { left, top, width } = this.picture.getBoundingClientRect();
    const box = this.#box;
    return [
      this.#x.value(clamp(((event.clientX - left) * WIDTH) / width, box.x, box.x + box.width)),
      this.#y.value(clamp(((event.clientY - top) * WIDTH) / width, box.y, box.y + box.height)),
    ];
  }
}

/** @type {(xs: number[], ys: number[]) => Point[]} */
export const zip = (xs, ys) => xs.map((x, i) => [x, ys[i]]);
