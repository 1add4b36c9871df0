// Turns a call tree into the flow of time between groups, and lays that out as a Sankey diagram.
//
// Groups call each other in circles, which a Sankey diagram cannot have. So a group appears again
// wherever a flow would have to go back to reach it, and every flow stays whole.

import { totalsBy } from "viewer/calls";
import { fullName, functionCount } from "viewer/data";

const MOST_PARTS = 80;
const MOST_COLUMNS = 40;
const GAP = 10;
// A node needs room for its label, however little time it has.
const LEAST_SLOT = 27;
// Every stack starts with these and their callers, which would only add two columns.
const STARTUP = /^(__libc_start_(call_)?main|start_thread\b)/;

// The edges of `report supergraph`. Stacks start at the source -1.
export function edgesOf(weighed) {
  const { parents, groups } = weighed.tree;
  const keys = [];
  const selves = new Map();
  const isEntry = (node) => groups[parents[node] - 1] !== groups[node];
  groups.forEach((group, node) => {
    keys[node] = isEntry(node)
      ? `${groups[parents[node] - 1] ?? -1} ${group}`
      : keys[parents[node] - 1];
    selves.set(keys[node], (selves.get(keys[node]) ?? 0) + weighed.weights[node]);
  });
  return [...totalsBy(weighed, (node) => (isEntry(node) ? keys[node] : undefined))].map(
    ([key, total]) => {
      const [source, target] = key.split(" ").map(Number);
      return { source, target, total, self: selves.get(key) };
    },
  );
}

function findStartup({ parents, functions }) {
  const isNamed = Array.from({ length: functionCount }, (_, id) => STARTUP.test(fullName(id)));
  const isStartup = new Uint8Array(parents.length + 1);
  for (let node = parents.length - 1; node >= 0; node--)
    if (isStartup[node + 1] || isNamed[functions[node]])
      isStartup[node + 1] = isStartup[parents[node]] = 1;
  isStartup[0] = 1;
  return isStartup;
}

// The call paths as steps from part to part. A part is a group, or in an open group a function: the
// one by which a path enters, and the one in which it ends or by which it leaves. Functions that
// `isKept` refuses are one part together.
function stepsOf({ tree, weights, totals }, open, isKept) {
  const start = { total: 0, self: 0, next: new Map() };
  const steps = [start];
  const isStartup = findStartup(tree);
  const entries = [];

  function stepFrom(parent, node) {
    const [group, id] = [tree.groups[node], tree.functions[node]];
    const shown = open.has(group) && isKept(`${group} ${id}`) ? id : -1;
    const part = `${group} ${shown}`;
    if (parent.part === part) return parent;
    if (!parent.next.has(part)) {
      steps.push({ parent, part, group, id: shown, total: 0, self: 0, next: new Map() });
      parent.next.set(part, steps.at(-1));
    }
    return parent.next.get(part);
  }

  const exitOf = (node) => (isStartup[node + 1] ? start : stepFrom(entries[node], node));
  tree.parents.forEach((above, node) => {
    if (!totals[node]) return;
    if (!isStartup[node + 1]) {
      const staysInGroup = !isStartup[above] && tree.groups[above - 1] === tree.groups[node];
      entries[node] = staysInGroup ? entries[above - 1] : stepFrom(exitOf(above - 1), node);
    }
    if (weights[node]) exitOf(node).self += weights[node];
  });
  for (const step of [...steps].reverse()) {
    step.total += step.self;
    if (step.parent) step.parent.total += step.total;
  }
  return steps;
}

function heavyParts(steps, least) {
  const sums = new Map();
  for (const { part, total } of steps) sums.set(part, (sums.get(part) ?? 0) + total);
  const heavy = [...sums]
    .filter(([, total]) => total >= least)
    .sort((left, right) => right[1] - left[1]);
  return new Set(heavy.slice(0, MOST_PARTS).map(([part]) => part));
}

// The heaviest steps come first, so that it is light ones that make a part appear again.
function joinSteps(steps, heavy) {
  const start = { total: steps[0].total, self: steps[0].self, links: new Map(), column: 0 };
  const [nodes, appearances] = [new Map([[steps[0], start]]), new Map()];
  for (const step of steps.slice(1).sort((left, right) => right.total - left.total)) {
    const { part, group, id } = step;
    const source = nodes.get(step.parent);
    if (!source || source.column === MOST_COLUMNS || !heavy.has(part)) continue;
    if (!source.links.has(part)) {
      const known = appearances.get(part) ?? appearances.set(part, []).get(part);
      const isAhead = ({ column }) => column > source.column;
      if (!known.some(isAhead))
        known.push({ group, id, total: 0, self: 0, links: new Map(), column: source.column + 1 });
      source.links.set(part, { source, target: known.find(isAhead), total: 0 });
    }
    const link = source.links.get(part);
    link.total += step.total;
    link.target.total += step.total;
    link.target.self += step.self;
    nodes.set(step, link.target);
  }
  return start;
}

// The nodes that flows of at least that weight lead to.
export function flowOf(weighed, open, least) {
  let steps = stepsOf(weighed, open, () => true);
  if (open.size) {
    const heavy = heavyParts(steps, least);
    steps = stepsOf(weighed, open, (part) => heavy.has(part));
  }
  const start = joinSteps(steps, heavyParts(steps, least));
  const nodes = new Set([start]);
  for (const node of nodes) {
    node.out = [...node.links.values()]
      .filter(({ total }) => total >= least)
      .sort((left, right) => right.total - left.total);
    for (const { target } of node.out) nodes.add(target);
  }
  const columns = [...new Set([...nodes].map(({ column }) => column))].sort(
    (left, right) => left - right,
  );
  for (const node of nodes) node.column = columns.indexOf(node.column);
  return [...nodes];
}

function stack(links, top, scale) {
  let free = top;
  for (const link of links) {
    (link.course ??= []).push(free);
    free += scale * link.total;
  }
}

// Gives each node a `top`, and each link a `course`: its top at each column that it touches. A link
// that passes a column gets a slot of its own there. Returns the height that is needed.
export function arrange(nodes, scale) {
  let [passing, height] = [[], 0];
  for (let column = 0; column === 0 || passing.length; column++) {
    const slots = nodes
      .filter((node) => node.column === column)
      .map((node) => ({ node, links: passing.filter(({ target }) => target === node) }));
    for (const link of passing) if (link.target.column > column) slots.push({ links: [link] });
    for (const slot of slots) {
      const weight = slot.links.reduce((sum, { total }) => sum + total, 0);
      slot.wanted = slot.links.reduce(
        (sum, link) => sum + (link.course.at(-1) * link.total) / weight,
        0,
      );
    }
    passing = [];
    let free = 0;
    for (const { node, links } of slots.sort((upper, lower) => upper.wanted - lower.wanted)) {
      const top = Math.max(free, Math.min(links[0]?.course.at(-1) ?? 0, free + 4 * GAP));
      const thickness = scale * (node ?? links[0]).total;
      stack(links, top, scale);
      stack(node?.out ?? [], top, scale);
      if (node) node.top = top;
      passing.push(...(node?.out ?? links));
      free = top + (node ? Math.max(thickness + GAP, LEAST_SLOT + 2) : thickness + 3);
    }
    height = Math.max(height, free);
  }
  return height;
}
