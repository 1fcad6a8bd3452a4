// Gaussian XOR in the plane, with the clean labels.

import { range } from "labs/shared/numbers.js";

/** @typedef {{ x: [number, number], label: number, mirrored: boolean }} Example */

/**
 * Standard Gaussians that a seed repeats: Box–Muller on a hashed counter.
 * @param {number} seed
 */
export function gaussians(seed) {
  let counter = Math.imul(seed, 0x632be5ab);
  function uniform() {
    counter = (counter + 0x9e3779b9) | 0;
    let bits = Math.imul(counter ^ (counter >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return (((bits ^ (bits >>> 16)) >>> 0) + 0.5) / 2 ** 32;
  }
  return () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
}

/**
 * Each point comes with its mirror image, so the sample has the law's symmetry exactly.
 * @type {(perCluster: number, noise: number, gaussian: () => number) => Example[]}
 */
export function sample(perCluster, noise, gaussian) {
  return range(2 * perCluster).flatMap((i) => {
    const label = i % 2 ? -1 : 1;
    const [x1, x2] = [1 + noise * gaussian(), label + noise * gaussian()];
    return [
      { x: [x1, x2], label, mirrored: false },
      { x: [-x1, -x2], label, mirrored: true },
    ];
  });
}
