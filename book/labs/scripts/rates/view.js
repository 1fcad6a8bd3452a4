// The rate lab's two plots.

import { modesUpTo } from "labs/rates/spectrum.js";
import { linspace, range } from "labs/shared/numbers.js";
import { Plot, zip } from "labs/shared/plot.js";

/** @import { learningCurve } from "labs/rates/risk.js" */
/** @typedef {{ curve: ReturnType<typeof learningCurve>, needed: number }} Learner */

const SIZES = linspace(0, 12, 73).map((exponent) => 10 ** exponent);
const DEGREES = range(30).map((i) => i + 1);
const LOOKS = /** @type {const} */ ([
  ["kernel", "red", "triangle"],
  ["features", "blue dashed", "disc"],
]);

/** @param {number} top */
const modeAxes = (top) => ({
  x: { label: "degree ℓ", from: 0, to: DEGREES.length },
  y: { label: "modes up to degree ℓ", from: 1, to: top, log: true },
});

export function view() {
  const curves = new Plot({
    x: { label: "samples n", from: 1, to: 1e12, log: true },
    y: { label: "risk", from: 1e-5, to: 2, log: true },
    height: 320,
    title: "The learning curves",
    caption:
      "The fixed kernel is solid, and the feature learner dashed. A marker shows where each reaches the goal.",
    alt: "The risks of the fixed kernel and the feature learner against the number of samples, on log axes",
  });
  const modes = new Plot({
    ...modeAxes(1e12),
    height: 320,
    title: "What each must fit",
    caption:
      "Both need the same degrees of the target, but the fixed kernel pays for every mode of each degree.",
    alt: "The number of modes up to each degree, for the fixed kernel and the feature learner",
  });

  /** @type {(learners: Record<keyof typeof modesUpTo, Learner>, dim: number, goal: number) => void} */
  function draw(learners, dim, goal) {
    curves.draw(
      curves.level(goal, "goal"),
      ...LOOKS.flatMap(([name, look, marker]) => [
        curves.lines([zip(SIZES, SIZES.map(learners[name].curve.risk))], look),
        curves.dots([[learners[name].needed, goal]], `${look} large`, marker),
      ]),
    );
    modes.setAxes(modeAxes(Math.max(1e12, 10 * modesUpTo.kernel(DEGREES.length, dim))));
    modes.draw(
      ...LOOKS.map(([name, look]) =>
        modes.lines([DEGREES.map((degree) => [degree, modesUpTo[name](degree, dim)])], look),
      ),
    );
  }

  return { figures: [curves.element, modes.element], draw };
}
