// What the state means for the data: which dataset, function, lanes and time all views are about.

import { rowsOf, weigh } from "viewer/calls";
import { fullName, functionCount, moduleName, page, summaryOf } from "viewer/data";
import { moment, SECOND } from "viewer/format";
import { indexIn, state, update } from "viewer/state";

// Keeps the last outcome for as long as the inputs are the same.
export function remembered(inputsOf, compute) {
  let inputs, outcome;
  return () => {
    const now = inputsOf();
    if (!inputs || now.some((input, index) => input !== inputs[index])) outcome = compute(...now);
    inputs = now;
    return outcome;
  };
}

export const datasetsOf = (run) => page.datasets.filter((each) => each.run === run);

export function dataset() {
  const choices = datasetsOf(indexIn("run", 0, page.runs.length));
  return choices.find(({ metric }) => metric === state.metric) ?? choices[0];
}

const allFunctions = Array.from({ length: functionCount }, (_, id) => id);

// Its id, or -1. The address has its name, so that a link outlasts the page that it was made in.
export const chosenFunction = remembered(
  () => [state.function, state.module],
  (name, module) =>
    name
      ? allFunctions.findIndex(
          (id) => fullName(id) === name && (!module || moduleName(id) === module),
        )
      : -1,
);

export const naming = (id) => ({
  function: id < 0 ? "" : fullName(id),
  module: id < 0 ? "" : moduleName(id),
});

export const chooseFunction = (id, options) => update(naming(id), options);

// For each function, whether the search finds it; or null if there is no search.
export const matches = remembered(
  () => [state.search],
  (search) => {
    if (!search) return null;
    const words = search.toLowerCase().split(/\s+/);
    return allFunctions.map((id) => {
      const text = `${fullName(id)} ${moduleName(id)}`.toLowerCase();
      return words.every((word) => text.includes(word));
    });
  },
);

export const sliceWidth = ({ binWidth, cells }) => binWidth * cells.binsPerSlice;
export const sliceCount = ({ bins, cells }) => Math.ceil(bins / cells.binsPerSlice);

// "FROM:TO" in seconds becomes whole slices, as only for those the page has call paths.
export function parseRange(text) {
  const { timeline } = dataset();
  const ends = (text ?? "").split(":");
  if (ends.length !== 2) return null;
  const slices = sliceCount(timeline);
  const sliceAt = (end) =>
    Math.round((Number(end) * SECOND - timeline.start) / sliceWidth(timeline));
  const first = Math.max(sliceAt(ends[0]), 0);
  const end = Math.min(ends[1] ? sliceAt(ends[1]) : slices, slices);
  return first < end ? sliceRange(first, end) : null;
}

export function sliceRange(first, end) {
  const { timeline } = dataset();
  const [from, to] = [first, end].map((slice) => timeline.start + slice * sliceWidth(timeline));
  return { first, end, from, to, text: `${moment(from)}:${moment(to)}` };
}

export const chosenRange = () => parseRange(state.range);

// The first lane and the one after the last; or null for all.
export function chosenLanes() {
  const { lanes, cells } = dataset().timeline;
  const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(state.lanes ?? "") ?? [];
  return cells.hasLanes && +first <= +last && +last < lanes.length ? [+first, +last + 1] : null;
}

// The value of `lanes` that chooses a rank; or "" if the page cannot tell it from others.
export function lanesOfRank(rank) {
  const { lanes, cells } = dataset().timeline;
  const first = lanes.findIndex((lane) => lane.rank === rank);
  return first < 0 || !cells.hasLanes
    ? ""
    : `${first}-${lanes.findLastIndex((lane) => lane.rank === rank)}`;
}

export function laneName(index) {
  const { timeline, run } = dataset();
  const { first, last, rank } = timeline.lanes[index];
  const name = first === last ? first : `${first} – ${last}`;
  if (timeline.key === "rank" || timeline.key === "cpu") return `${timeline.key} ${name}`;
  return rank !== null && summaryOf(run).ranks > 1 ? `rank ${rank} · ${name}` : name || "[none]";
}

// Calls `visit` with the slice, node and weight of each cell in those lanes, or in all.
export function visitCells(timeline, lanes, range, visit) {
  const { counts, steps, weights } = timeline.cells;
  const slices = sliceCount(timeline);
  for (let row = 0, cell = 0; row < counts.length; row++) {
    const [lane, slice, end] = [Math.floor(row / slices), row % slices, cell + counts[row]];
    if (
      (!lanes || (lane >= lanes[0] && lane < lanes[1])) &&
      (!range || (slice >= range.first && slice < range.end))
    )
      for (let node = 0; cell < end; cell++)
        visit(slice, (node += steps[cell]), weights[cell], lane);
    cell = end;
  }
}

export const isNarrowed = () => Boolean(chosenRange() || chosenLanes());

export const weighed = remembered(
  () => [dataset(), state.range, state.lanes],
  ({ tree, timeline }) => {
    if (!isNarrowed()) return weigh(tree, tree.weights);
    const weights = new Float64Array(tree.weights.length);
    visitCells(
      timeline,
      chosenLanes(),
      chosenRange(),
      (_, node, weight) => (weights[node] += weight),
    );
    return weigh(tree, weights);
  },
);

// By function: `self` and `total`, which may be shorter than the list of functions; and `whole`.
export const rows = remembered(
  () => [weighed()],
  (now) => (isNarrowed() ? rowsOf(now) : dataset().rows),
);

// One row for each function that has any time.
export function listFunctions({ self, total }, found = matches()) {
  return allFunctions
    .filter((id) => total[id] && (!found || found[id]))
    .map((id) => ({ id, self: self[id], total: total[id] }))
    .sort((left, right) => right.total - left.total);
}
