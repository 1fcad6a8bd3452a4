// Kernel ridge regression, and the share of the labels' noise that it lets through.

import { eigenpairs } from "labs/kernels/eigen.js";
import { gram } from "labs/kernels/kernel.js";
import { dot, mean, range, sum } from "labs/shared/numbers.js";

/** @import { Architecture } from "labs/kernels/kernel.js" */

export const REACH = 3;
/** The test inputs: the midpoints of equal parts of the interval. */
export const GRID = range(240).map((i) => REACH * ((i + 0.5) / 120 - 1));

/**
 * Eigenvalues at the level of rounding count as zero, so no ridge means the pseudo-inverse.
 * @param {[number, number][]} points
 * @param {Architecture & { ridge: number }} settings
 */
export function regress(points, settings) {
  const [xs, ys] = [points.map(([x]) => x), points.map(([, y]) => y)];
  const pairs = eigenpairs(gram(xs, xs, settings));
  const rounding = 8 * xs.length * Number.EPSILON * pairs[0].value;
  const modes = pairs.filter(({ value }) => value > rounding);
  const labels = modes.map(({ vector }) => dot(vector, ys));
  // How much of each mode of the labels reaches the prediction at each of these inputs.
  const gains = (/** @type {number[]} */ inputs) =>
    gram(inputs, xs, settings).map((row) =>
      modes.map(({ value, vector }) => dot(row, vector) / (value + settings.ridge)),
    );
  const onGrid = gains(GRID);
  const noiseAt = onGrid.map((row) => dot(row, row));
  return {
    eigenvalues: modes.map(({ value }) => value),
    fit: onGrid.map((row) => dot(row, labels)),
    noiseAt,
    noise: mean(noiseAt),
    dimension: sum(modes.map(({ value }) => value / (value + settings.ridge))),
    error: mean(gains(xs).map((row, i) => (dot(row, labels) - ys[i]) ** 2)),
  };
}
