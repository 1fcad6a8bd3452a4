// One training run, which its settings determine until a neuron is moved.

import { mean } from "labs/shared/numbers.js";
import { collapse } from "labs/xor/collapse.js";
import { gaussians, sample } from "labs/xor/data.js";
import { Network } from "labs/xor/network.js";

/** @typedef {Record<"noise" | "width" | "depth" | "biases" | "decay" | "seed", number>} Settings */

export const RATE = 0.25;
export const STEPS = 5000;

export class Run {
  steps = 0;
  /** @type {number | undefined} The first-layer neuron that training must leave in place. */
  held;
  /** @type {{ steps: number, trace: number, pseudo: number }[]} */
  history = [];

  /** @param {Settings} settings */
  constructor(settings) {
    this.settings = { ...settings };
    const gaussian = gaussians(settings.seed);
    this.training = sample(25, settings.noise, gaussian);
    this.fresh = sample(100, settings.noise, gaussian);
    this.network = new Network(settings, gaussian);
  }

  /** @param {number} index @returns {Float64Array} A view of its two weights. */
  neuron(index) {
    return this.network.layers[0].weights.subarray(2 * index, 2 * index + 2);
  }

  step() {
    const neuron = this.neuron(this.held ?? 0);
    const before = [...neuron];
    this.network.step(this.training, RATE, this.settings.decay);
    if (this.held !== undefined) neuron.set(before);
    this.steps++;
  }

  /** Measure on the fresh sample, and add the two NC1s to the history. */
  measure() {
    const { fresh, network, steps, history } = this;
    const found = collapse(
      fresh.map(({ x }) => network.features(x)),
      fresh.map(({ label }) => label),
    );
    // A drag measures many times at one step; its first and last are enough.
    if (history.at(-2)?.steps === steps) history.pop();
    history.push({ steps, trace: found.trace, pseudo: found.pseudo });
    const accuracy = mean(fresh.map(({ x, label }) => Number(label * network.output(x) > 0)));
    return { ...found, accuracy };
  }
}
