/** @param {number} exponent */
export function powerOfTen(exponent) {
  const raised = (/** @type {string} */ sign) => "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"["0123456789-".indexOf(sign)];
  return `10${[...`${exponent}`].map(raised).join("")}`;
}

/**
 * A number as the book prints it.
 * @param {number} value
 */
export function format(value, digits = 3) {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "undefined" : "∞";
  const [mantissa, exponent] = value
    .toExponential(digits - 1)
    .split("e")
    .map(Number);
  const text =
    exponent < -4 || exponent > 5
      ? `${mantissa} × ${powerOfTen(exponent)}`
      : value.toLocaleString("en", { maximumSignificantDigits: digits });
  return text.replace("-", "−");
}
