// Loads a trace with the engine of Chrome's DevTools, and prints each thread's stacks as JSON.
import { analyzeTrace } from "../../build/node/node_modules/@paulirish/trace_engine/analyze-trace.mjs";

function stacksOf(nodes, callers) {
  return [...nodes].flatMap((node) => {
    const stack = [...callers, node.entry.name];
    return [{ stack, microseconds: node.selfTime }, ...stacksOf(node.children, stack)];
  });
}

const { data } = (await analyzeTrace(process.argv[2])).parsedTrace;
const threads = [...data.Renderer.processes].flatMap(([pid, { threads }]) =>
  [...threads.values()].map((thread) => ({
    process: data.Meta.processNames.get(pid).args.name,
    thread: thread.name,
    stacks: stacksOf(thread.tree?.roots ?? [], []),
  })),
);
console.log(JSON.stringify(threads));
