/** How many tokens a Pi session's next request holds. What no provider has counted yet is estimated high. */
import { calculateContextTokens, type ExtensionContext, type SessionEntry } from "@mariozechner/pi-coding-agent";
import { ANSWERING_TOOLS, MESSAGE_TYPE, trimIn } from "./entries.ts";
import { contextEntries, isAnswered } from "./pi-context.ts";

/** Prose and code take about four bytes a token. */
const BYTES_PER_TOKEN = 3;
const IMAGE_TOKENS = 1600;
const TOOL_DEFINITION_TOKENS = 2000;

export function tokensUsed(ctx: Pick<ExtensionContext, "sessionManager" | "getSystemPrompt">): number {
  const { sessionManager } = ctx;
  let uncounted = 0;
  let entry = sessionManager.getLeafEntry();
  for (; entry && entry.type !== "compaction"; entry = sessionManager.getEntry(entry.parentId ?? "")) {
    const counted = tokensCounted(entry);
    if (counted > 0) return counted + uncounted;
    uncounted += estimate(entry);
  }
  const fixed = tokensOf(ctx.getSystemPrompt()) + TOOL_DEFINITION_TOKENS;
  return fixed + uncounted + (entry ? tokensKept(contextEntries(sessionManager.getBranch(entry.id))) : 0);
}

/** The estimate for the content of a message or a tool result. */
export function tokensOf(content: string | { type: string; text?: string }[]): number {
  if (typeof content === "string") return Buffer.byteLength(content) / BYTES_PER_TOKEN;
  return content.reduce(
    (sum, part) => sum + (part.type === "image" ? IMAGE_TOKENS : tokensOf(part.text ?? JSON.stringify(part))),
    0,
  );
}

/** What a compaction has left. The growth between two responses is what the entries between them really cost. */
function tokensKept(entries: SessionEntry[]): number {
  let total = 0;
  let stretch = 0;
  let before = Number.POSITIVE_INFINITY;
  for (const entry of entries) {
    stretch += estimate(entry);
    const counted = tokensCounted(entry);
    if (counted === 0) continue;
    total = Math.min(counted, total + (counted >= before ? counted - before : Math.max(0, stretch)));
    stretch = 0;
    before = counted;
  }
  return total + stretch;
}

function tokensCounted(entry: SessionEntry): number {
  if (entry.type !== "message" || entry.message.role !== "assistant" || !isAnswered(entry)) return 0;
  return calculateContextTokens(entry.message.usage);
}

/** Text from other sessions counts a token a byte, as the budget that let it in did. */
function estimate(entry: SessionEntry): number {
  if (entry.type === "compaction" || entry.type === "branch_summary") return tokensOf(entry.summary);
  if (entry.type === "custom_message")
    return tokensOf(entry.content) * (entry.customType === MESSAGE_TYPE ? BYTES_PER_TOKEN : 1);
  if (entry.type !== "message") return -(trimIn(entry)?.tokens ?? 0);
  const { message } = entry;
  const isOurs = message.role === "toolResult" && ANSWERING_TOOLS.has(message.toolName);
  return (
    tokensOf(("content" in message && message.content) || JSON.stringify(message)) * (isOurs ? BYTES_PER_TOKEN : 1)
  );
}
