// The kernel lab: its settings, and what a reader can do to the points.

import { correlations } from "labs/kernels/kernel.js";
import { inWidestGap, MOST_POINTS, readPoints, snapped, written } from "labs/kernels/points.js";
import { GRID, regress } from "labs/kernels/ridge.js";
import { view } from "labs/kernels/view.js";
import { readSettings, writeAddress } from "labs/shared/address.js";
import { button, controls, notice, readouts } from "labs/shared/controls.js";
import { html } from "labs/shared/dom.js";

const SETTINGS = {
  depth: { label: "Hidden layers", stops: [1, 2, 3, 4, 6, 8, 12, 16, 24, 32], start: 1 },
  bias: { label: "Size of biases", stops: [0, 0.1, 0.2, 0.5, 1, 2], start: 1 },
  ridge: { label: "Ridge λ", stops: [0, 0.001, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100], start: 0 },
  frozen: { label: "Train the last layer only", stops: [0, 1], start: 0 },
};

/** @param {HTMLElement} root */
export function start(root) {
  const query = new URLSearchParams(location.search);
  const { values, complaints } = readSettings(SETTINGS, query);
  const { points, complaints: aboutPoints } = readPoints(query);
  let selected = Math.min(7, points.length - 1);

  const message = notice([...complaints, ...aboutPoints]);
  const numbers = readouts({
    noise: "Noise let through",
    error: "Training error",
    dimension: "Effective dimension",
  });
  const plots = view({
    add,
    remove,
    move(index, to) {
      points[index] = snapped(to);
      changed();
    },
    select(index) {
      selected = index;
      show();
    },
  });

  function show() {
    const found = regress(points, values);
    const similarity = correlations(points[selected][0], GRID, values);
    plots.draw({ points, selected, similarity, ridge: values.ridge, found });
    numbers.show({ ...found, error: found.error < 1e-12 ? 0 : found.error });
  }

  function changed() {
    message.textContent = "";
    writeAddress({ ...values, ...written(points) });
    show();
  }

  /** @param {number[]} point */
  function add(point) {
    if (points.length === MOST_POINTS) {
      message.textContent = `The lab takes at most ${MOST_POINTS} points.`;
      return;
    }
    selected = points.push(snapped(point)) - 1;
    changed();
  }

  /** @param {number} index */
  function remove(index) {
    if (points.length === 1) {
      message.textContent = "A fit needs at least one point.";
      return;
    }
    points.splice(index, 1);
    selected = Math.min(index, points.length - 1);
    changed();
  }

  root.replaceChildren(
    controls(SETTINGS, values, changed),
    html(
      "div",
      { class: "lab-bar" },
      button("Add a point", () => add(inWidestGap(points))),
      button("Remove", () => remove(selected)),
      numbers.element,
    ),
    message,
    html("div", { class: "lab-plots" }, ...plots.figures),
  );
  show();
}
