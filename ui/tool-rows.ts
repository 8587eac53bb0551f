import type { ToolDefinition } from "@mariozechner/pi-coding-agent";

/** How a call and its result look in the transcript. What is left out, Pi draws itself. */
export const TOOL_ROWS: Pick<ToolDefinition, "renderCall" | "renderResult"> = {};
