import { randomUUID } from "node:crypto";
import { textOf } from "./bench.ts";

/** A Pi session file of `count` entries, a tenth of them parley mail, compacted near its end as a long one would be. */
export function sessionFile(count: number, cwd: string): string {
  const timestamp = new Date().toISOString();
  const text = textOf(300);
  const content = [{ type: "text", text }];
  const usage = {
    input: 100,
    output: 1,
    cacheRead: 0,
    cacheWrite: 0,
    totalTokens: 101,
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 },
  };
  const entry = (index: number): object => {
    if (index === count - 21)
      return { type: "compaction", summary: "Earlier work.", firstKeptEntryId: `e${index - 1}`, tokensBefore: 90_000 };
    if (index % 10 === 0) {
      const message = { id: `old${index}`, timestamp: 1, kind: "note", content: { text } };
      return {
        type: "custom_message",
        customType: "parley_message",
        content: text,
        display: true,
        details: { version: 1, from: { id: "peer", name: "peer", cwd }, message },
      };
    }
    const answer = {
      role: "assistant",
      api: "openai-completions",
      provider: "local",
      model: "scripted",
      usage,
      stopReason: "stop",
    };
    return { type: "message", message: { content, timestamp: Date.now(), ...(index % 2 ? answer : { role: "user" }) } };
  };
  const entries = Array.from({ length: count }, (_, index) => ({
    ...entry(index),
    id: `e${index}`,
    parentId: index ? `e${index - 1}` : null,
    timestamp,
  }));
  return [{ type: "session", version: 3, id: randomUUID(), timestamp, cwd }, ...entries]
    .map((line) => `${JSON.stringify(line)}\n`)
    .join("");
}
