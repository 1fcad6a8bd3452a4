// A lab's settings live in the page's query, so that a link brings them back.

import { argmin } from "labs/shared/numbers.js";

/**
 * @typedef {object} Setting
 * @property {string} label
 * @property {number[]} stops The values that it can take; 0 and 1 alone make a switch.
 * @property {number} start
 */

/** @param {string} text */
export const parseNumber = (text) => (text.trim() ? Number(text) : Number.NaN);

/**
 * Each setting at the stop nearest to the query's value, and a sentence for each that differs.
 * @template {string} Name
 * @param {Record<Name, Setting>} settings
 * @param {URLSearchParams} query
 */
export function readSettings(settings, query) {
  const values = /** @type {Record<Name, number>} */ ({});
  const complaints = [];
  for (const name in settings) {
    const { stops, start } = settings[name];
    const text = query.get(name) ?? `${start}`;
    const asked = parseNumber(text);
    const inRange = Math.min(asked, Math.max(...stops));
    values[name] = stops[argmin(stops.map((stop) => Math.abs(stop - inRange)))] ?? start;
    if (values[name] !== asked) {
      complaints.push(
        `This lab has no ${name} of “${text.slice(0, 20)}”, so it took ${values[name]}.`,
      );
    }
  }
  return { values, complaints };
}

let pending = 0;

/**
 * Waits for a pause, since browsers refuse a page that rewrites its address too often.
 * @param {Record<string, string | number>} values
 */
export function writeAddress(values) {
  clearTimeout(pending);
  const query = new URLSearchParams(Object.entries(values).map(([name, v]) => [name, `${v}`]));
  pending = setTimeout(() => history.replaceState(null, "", `?${query}#lab`), 100);
}
