// The kernels of an infinitely wide ReLU network on the line, with weights of variance 2.

/** @typedef {{ depth: number, bias: number, frozen: number }} Architecture */

/**
 * The NTK, or the NNGP kernel if the hidden layers are `frozen`.
 *
 * A neuron's inputs at the two points have the standard deviations s and t, and the covariance
 * st·cos θ. The recursion carries the gap st·(1 − cos θ), which keeps a small angle's digits.
 * @type {(x: number, y: number, architecture: Architecture) => number}
 */
export function kernel(x, y, { depth, bias, frozen }) {
  let [s, t] = [Math.SQRT2 * Math.abs(x), Math.SQRT2 * Math.abs(y)];
  let gap = x * y < 0 ? 2 * s * t : 0;
  let ntk = 0;
  for (let layer = 0; layer <= depth; layer++) {
    if (layer && gap > 0) {
      const half = Math.min(gap / (2 * s * t), 1); // sin²(θ/2)
      const angle = 2 * Math.asin(Math.sqrt(half));
      const closing = (2 * Math.sqrt(half * (1 - half)) - angle * (1 - 2 * half)) / Math.PI;
      gap -= s * t * closing;
      ntk *= 1 - angle / Math.PI;
    }
    if (bias) {
      const [lifted, other] = [Math.sqrt(s * s + bias * bias), Math.sqrt(t * t + bias * bias)];
      gap += (bias * (s - t)) ** 2 / (lifted * other + s * t + bias * bias);
      [s, t] = [lifted, other];
    }
    ntk += s * t - gap;
  }
  return frozen ? s * t - gap : ntk;
}

/** @type {(rows: number[], columns: number[], architecture: Architecture) => number[][]} */
export const gram = (rows, columns, architecture) =>
  rows.map((x) => columns.map((y) => kernel(x, y, architecture)));

/**
 * The kernel between x and each of `others`, as a correlation.
 * @type {(x: number, others: number[], architecture: Architecture) => number[]}
 */
export function correlations(x, others, architecture) {
  const size = (/** @type {number} */ t) => Math.sqrt(kernel(t, t, architecture));
  return others.map((y) => kernel(x, y, architecture) / (size(x) * size(y)));
}
