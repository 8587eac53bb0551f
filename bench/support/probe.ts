import { fileURLToPath } from "node:url";
import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";
import type { PiOptions, Sandbox } from "../../test/support/sandbox.ts";

/** The two ends of a stopwatch around the extension that is loaded between them. */
export function probe(pi: ExtensionAPI, side: "before" | "after"): void {
  const mark = (span: string, edge: string): void => console.error(`probe ${span} ${edge} ${performance.now()}`);
  mark("load", side);
  pi.on("session_start", () => mark("start", side));
  if (side === "before") pi.on("tool_call", () => mark("tool", side));
  else pi.on("tool_result", () => mark("tool", side));
}

/** The options that load the two ends around parley. */
export function probes(sandbox: Pick<Sandbox, "write">): PiOptions {
  const self = JSON.stringify(fileURLToPath(import.meta.url));
  const end = (side: string): string[] => [
    sandbox.write(`${side}.ts`, `import { probe } from ${self}; export default (pi) => probe(pi, "${side}");`),
  ];
  return { extensions: end("before"), extensionsAfter: end("after") };
}

/** The milliseconds of each span of this kind in a Pi's standard error. */
export function spans(stderr: string, span: string): number[] {
  const edges = (side: string): number[] =>
    Array.from(stderr.matchAll(new RegExp(`probe ${span} ${side} (\\S+)`, "g")), ([, at]) => Number(at));
  const starts = edges("before");
  return edges("after").map((end, index) => end - (starts[index] as number));
}
