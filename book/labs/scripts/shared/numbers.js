/** @param {number} length */
export const range = (length) => Array.from({ length }, (_, i) => i);

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @param {number[]} values */
export const mean = (values) => sum(values) / values.length;

/** @type {(a: number[], b: number[]) => number} */
export const dot = (a, b) => a.reduce((total, value, i) => total + value * b[i], 0);

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** @param {number[]} values */
export const argmin = (values) => values.indexOf(Math.min(...values));

/** @type {(first: number, last: number, count: number) => number[]} */
export const linspace = (first, last, count) =>
  range(count).map((i) => first + ((last - first) * i) / (count - 1));
