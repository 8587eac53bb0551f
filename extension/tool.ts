/** Results of the parley tool, in the shape that Pi wants. */
import type { AgentToolResult, AgentToolUpdateCallback } from "@mariozechner/pi-coding-agent";
import type { CallOptions } from "../conversation/tool/tool.ts";
import type { Result } from "../message-results.ts";
import type { Author } from "./entries.ts";

export function callOptions(
  signal: AbortSignal | undefined,
  onUpdate: AgentToolUpdateCallback<unknown> | undefined,
): CallOptions {
  return { signal, onProgress: (progress) => onUpdate?.(toolResult(progress)) };
}

/** A result that carries mail says who received it, as every entry with mail does. */
export function toolResult({ text, details, mail }: Result, author?: Author): AgentToolResult<Result["details"]> {
  const stored = mail?.length ? { ...details, ...author } : details;
  // Newer hosts accept JSON values only, and undefined is not one.
  return { content: [{ type: "text", text }], details: JSON.parse(JSON.stringify(stored)) };
}
