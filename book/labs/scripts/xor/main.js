// The XOR lab: its settings, and the loop that trains between frames.

import { readSettings, writeAddress } from "labs/shared/address.js";
import { button, controls, notice, readouts } from "labs/shared/controls.js";
import { html } from "labs/shared/dom.js";
import { range } from "labs/shared/numbers.js";
import { Run, STEPS } from "labs/xor/run.js";
import { view } from "labs/xor/view.js";

const SETTINGS = {
  noise: { label: "Noise τ", stops: [0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5], start: 0.1 },
  width: { label: "Width", stops: [2, 3, 4, 6, 8, 12, 16], start: 12 },
  depth: { label: "Hidden layers", stops: [1, 2, 3], start: 1 },
  decay: { label: "Weight decay", stops: [0, 0.001, 0.003, 0.01, 0.03], start: 0.003 },
  seed: { label: "Seed", stops: range(20), start: 0 },
  biases: { label: "Biases", stops: [0, 1], start: 0 },
};
// Time runs on a log scale, like the plots, but a frame never keeps a control waiting.
const GROWTH_PER_FRAME = 1.04;
const MILLISECONDS_PER_FRAME = 16;

/** @param {HTMLElement} root */
export function start(root) {
  const { values, complaints } = readSettings(SETTINGS, new URLSearchParams(location.search));
  const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
  let run = new Run(values);
  let [stopAt, paused, frame] = [STEPS, false, 0];

  const message = notice(complaints);
  const numbers = readouts({
    steps: "Step",
    accuracy: "Accuracy",
    trace: "Trace ratio T",
    pseudo: "Pseudo-inverse P",
  });
  const plots = view(run, {
    move(index, weights) {
      run.neuron(index).set(weights);
      show();
    },
    hold(index) {
      run.held = index;
    },
  });
  const play = button("", () => {
    paused = isTraining();
    if (run.steps >= stopAt) stopAt += STEPS;
    resume();
  });

  const isTraining = () => !paused && run.steps < stopAt;

  function show() {
    const found = run.measure();
    if (!(still && isTraining() && run.steps)) plots.draw(run, found);
    numbers.show({ ...found, steps: run.steps });
    play.textContent = isTraining() ? "Pause" : "Train";
    root.ariaBusy = `${isTraining()}`;
    if (Number.isNaN(found.trace)) {
      message.textContent = "The class means coincide, so NC1 is undefined. Try another seed.";
    }
  }

  function train() {
    const goal = Math.min(still ? stopAt : run.steps * GROWTH_PER_FRAME, stopAt);
    const deadline = performance.now() + MILLISECONDS_PER_FRAME;
    do run.step();
    while (run.steps < goal && performance.now() < deadline);
    resume();
  }

  function resume() {
    cancelAnimationFrame(frame);
    show();
    if (isTraining()) frame = requestAnimationFrame(train);
  }

  function restart() {
    [run, stopAt] = [new Run(values), STEPS];
    message.textContent = "";
    writeAddress(values);
    resume();
  }

  root.replaceChildren(
    controls(SETTINGS, values, restart),
    html("div", { class: "lab-bar" }, play, button("Restart", restart), numbers.element),
    message,
    html("div", { class: "lab-plots" }, ...plots.figures),
  );
  resume();
}
