import { format, powerOfTen } from "labs/shared/format.js";
import { clamp, range } from "labs/shared/numbers.js";

/**
 * @typedef {object} Axis
 * @property {string} label
 * @property {number} from
 * @property {number} to
 * @property {boolean} [log]
 */

/**
 * Map an axis onto the pixels from `first` to `last`, and back.
 * @param {Axis} axis
 * @param {number} first
 * @param {number} last
 */
export function scale({ from, to, log }, first, last) {
  const [warp, unwarp] = log ? [Math.log, Math.exp] : [Number, Number];
  const stretch = (last - first) / (warp(to) - warp(from));
  return {
    // Clamped far outside the picture, since a path cannot hold the logarithm of zero.
    pixel: (/** @type {number} */ value) =>
      clamp(first + stretch * (warp(value) - warp(from)), -1e5, 1e5),
    value: (/** @type {number} */ pixel) => unwarp(warp(from) + (pixel - first) / stretch),
  };
}

/**
 * At most seven round values: whole powers of ten on a log axis.
 * @param {Axis} axis
 */
export function ticks({ from, to, log }) {
  const [low, high] = log ? [Math.log10(from), Math.log10(to)] : [from, to];
  const least = Math.max((high - low) / 6, log ? 1 : 0);
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = decade * ([1, 2, 5].find((factor) => factor * decade >= least) ?? 10);
  const first = Math.ceil(low / step - 1e-9);
  return range(Math.floor(high / step + 1e-9) - first + 1).map((i) => {
    const at = (first + i) * step;
    if (!log) return { value: at, text: format(at) };
    return { value: 10 ** at, text: at === 0 || at === 1 ? `${10 ** at}` : powerOfTen(at) };
  });
}
