import { range } from "labs/shared/numbers.js";

/** @type {(u: number[], v: number[], cos: number, sin: number) => void} */
function rotate(u, v, cos, sin) {
  for (let k = 0; k < u.length; k++) {
    const first = u[k];
    u[k] = cos * first - sin * v[k];
    v[k] = sin * first + cos * v[k];
  }
}

/**
 * The eigenpairs of a symmetric matrix, largest first, by Jacobi's rotations.
 * @param {number[][]} matrix
 */
export function eigenpairs(matrix) {
  const indices = range(matrix.length);
  const a = matrix.map((row) => [...row]);
  const vectors = indices.map((i) => indices.map((j) => Number(i === j)));
  const negligible = 1e-17 * Math.hypot(...matrix.flat());
  for (let rotated = true; rotated; ) {
    rotated = false;
    for (const q of indices) {
      for (let p = 0; p < q; p++) {
        if (!(Math.abs(a[p][q]) > negligible)) continue;
        const angle = Math.atan((2 * a[p][q]) / (a[q][q] - a[p][p])) / 2;
        const shift = Math.tan(angle) * a[p][q];
        const diagonal = [a[p][p] - shift, a[q][q] + shift];
        rotate(a[p], a[q], Math.cos(angle), Math.sin(angle));
        rotate(vectors[p], vectors[q], Math.cos(angle), Math.sin(angle));
        [a[p][p], a[q][q], a[p][q], a[q][p]] = [diagonal[0], diagonal[1], 0, 0];
        for (const k of indices) {
          a[k][p] = a[p][k];
          a[k][q] = a[q][k];
        }
        rotated = true;
      }
    }
  }
  const pairs = indices.map((i) => ({ value: a[i][i], vector: vectors[i] }));
  return pairs.sort((first, second) => second.value - first.value);
}
