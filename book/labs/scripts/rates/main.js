// The rate lab: its settings, and the two learners.

import { learningCurve } from "labs/rates/risk.js";
import { bands } from "labs/rates/spectrum.js";
import { view } from "labs/rates/view.js";
import { readSettings, writeAddress } from "labs/shared/address.js";
import { controls, notice, readouts } from "labs/shared/controls.js";
import { html } from "labs/shared/dom.js";

const SETTINGS = {
  dim: { label: "Dimension d", stops: [2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 50], start: 10 },
  smoothness: { label: "Smoothness s", stops: [0.75, 1, 1.25, 1.5, 1.75, 2], start: 1 },
  noise: { label: "Noise σ", stops: [0.1, 0.2, 0.3, 0.5, 1, 2], start: 0.5 },
  goal: { label: "Goal for the risk", stops: [0.001, 0.003, 0.01, 0.03, 0.1, 0.3], start: 0.01 },
};

/** @param {HTMLElement} root */
export function start(root) {
  const { values, complaints } = readSettings(SETTINGS, new URLSearchParams(location.search));
  const message = notice(complaints);
  const plots = view();
  const numbers = readouts({
    kernel: "Samples for the kernel",
    features: "For the feature learner",
    kernelRate: "Kernel's final slope",
    featureRate: "Learner's final slope",
  });

  function show() {
    const { dim, smoothness, noise, goal } = values;
    const [kernel, features] = /** @type {const} */ (["kernel", "features"]).map((name) => {
      const curve = learningCurve(bands(name, dim, smoothness), noise);
      return { curve, needed: Math.ceil(curve.samples(goal)) };
    });
    plots.draw({ kernel, features }, dim, goal);
    numbers.show({
      kernel: kernel.needed,
      features: features.needed,
      kernelRate: (-2 * smoothness) / (2 * smoothness + dim - 1),
      featureRate: (-2 * smoothness) / (2 * smoothness + 1),
    });
  }

  root.replaceChildren(
    controls(SETTINGS, values, () => {
      message.textContent = "";
      writeAddress(values);
      show();
    }),
    html("div", { class: "lab-bar" }, numbers.element),
    message,
    html("div", { class: "lab-plots" }, ...plots.figures),
  );
  show();
}
