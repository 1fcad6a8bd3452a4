// A single-index target in the eigenbasis of the kernel 2 − ‖x − x′‖ on the unit sphere.

import { range } from "labs/shared/numbers.js";

/**
 * @typedef {object} Band Neighbouring degrees, which are taken to share an eigenvalue.
 * @property {number} eigenvalue
 * @property {number} count The number of modes.
 * @property {number} power The target's mean square in them.
 */

// One degree to a band up to 100, and then bands 2% wide, far past what any setting learns.
const EDGES = [1];
for (let edge = 1; edge < 1e6; EDGES.push(edge)) edge += Math.max(Math.floor(edge / 50), 1);

/** @type {(count: number, factor: (k: number) => number) => number} */
const product = (count, factor) => range(count).reduce((total, k) => total * factor(k), 1);

/** @param {number} dim */
function meanDistance(dim) {
  let distance = dim % 2 ? 1 : 4 / Math.PI; // in one dimension, and on the circle
  for (let d = 2 - (dim % 2); d < dim; d += 2) distance *= (d * d) / (d * d - 0.25);
  return distance;
}

/**
 * It falls by the factor (ℓ − ½)/(ℓ + d − ½) from each degree to the next.
 * @type {(degree: number, dim: number) => number}
 */
export function eigenvalue(degree, dim) {
  if (degree === 0) return 2 - meanDistance(dim);
  return -meanDistance(dim) * product(dim, (k) => (k - 0.5) / (degree + k - 0.5));
}

/**
 * How many modes of degree 0 to `degree` each learner has to fit. The feature learner keeps the
 * linear ones, which give it the direction, and one mode of every other degree.
 * @type {Record<"kernel" | "features", (degree: number, dim: number) => number>}
 */
export const modesUpTo = {
  kernel: (degree, dim) =>
    product(dim - 2, (k) => (degree + k + 1) / (k + 1)) * (1 + (2 * degree) / (dim - 1)),
  features: (degree, dim) => (degree ? dim + degree : 1),
};

/**
 * The target has mean 0 and variance 1, of which the degrees from ℓ on hold ℓ^(−2s).
 * @type {(learner: keyof typeof modesUpTo, dim: number, smoothness: number) => Band[]}
 */
export function bands(learner, dim, smoothness) {
  const below = EDGES.map((edge) => modesUpTo[learner](edge - 1, dim));
  const from = EDGES.map((edge, i) => (i + 1 < EDGES.length ? edge ** (-2 * smoothness) : 0));
  const rest = EDGES.slice(1).map((end, i) => ({
    eigenvalue: eigenvalue((EDGES[i] + end - 1) / 2, dim),
    count: below[i + 1] - below[i],
    power: from[i] - from[i + 1],
  }));
  return [{ eigenvalue: eigenvalue(0, dim), count: 1, power: 0 }, ...rest];
}
