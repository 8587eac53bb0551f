import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";

/** The two ends of a stopwatch around the extension that is loaded between them. */
export function probe(pi: ExtensionAPI, side: "before" | "after"): void {
  const mark = (span: string, edge: string): void => console.error(`probe ${span} ${edge} ${performance.now()}`);
  mark("load", side);
  pi.on("session_start", () => mark("start", side));
  if (side === "before") pi.on("tool_call", () => mark("tool", side));
  else pi.on("tool_result", () => mark("tool", side));
}

/** The milliseconds of each span of this kind in a Pi's standard error. */
export function spans(stderr: string, span: string): number[] {
  const edges = (side: string): number[] =>
    Array.from(stderr.matchAll(new RegExp(`probe ${span} ${side} (\\S+)`, "g")), ([, at]) => Number(at));
  const starts = edges("before");
  return edges("after").map((end, index) => end - (starts[index] as number));
}
