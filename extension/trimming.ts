/**
 * Takes mail that has been read out of a context that it has filled. A compaction cannot always do so: Pi keeps the
 * last 20,000 tokens by its own low estimate, which can be more than a small window holds. The session file is not changed.
 */
import type { ContextEvent, SessionEntry } from "@mariozechner/pi-coding-agent";
import { ANSWERING_TOOLS, MESSAGE_TYPE, mailIn, mailInResult, type Trim } from "./entries.ts";
import { isAnswered } from "./pi-context.ts";

type Message = ContextEvent["messages"][number];
type Holder = { customType?: string; toolName?: string; toolCallId?: string; content?: unknown; details?: unknown };

/** Below Pi's own threshold for compacting, so that a compaction gets the first try. */
const NEARLY_FULL = { share: 3 / 16, atMost: 12_288 };
/** Mail counts as the cause when its bytes reach this share of the window. The same share is then freed. */
const MAIL_SHARE = 1 / 4;
const MIN_BYTES = 200;
/** On the high side, so that what is freed is never overestimated. */
const BYTES_PER_TOKEN = 4;

export function isNearlyFull(window: number, free: number): boolean {
  return free < Math.min(NEARLY_FULL.atMost, window * NEARLY_FULL.share);
}

/** What to trim from these context entries, largest first. Undefined when mail is not what fills them. */
export function planTrim(entries: SessionEntry[], trimmed: ReadonlySet<string>, window: number): Trim | undefined {
  const candidates = entries.slice(0, entries.findLastIndex(isAnswered) + 1).flatMap((entry) => {
    const holder = (entry.type === "message" ? entry.message : entry) as Holder;
    const key = keyOf(holder);
    if (key === undefined || trimmed.has(key)) return [];
    const bytes = Buffer.byteLength(JSON.stringify(holder.content));
    return bytes < MIN_BYTES ? [] : { key, bytes: bytes - placeholder(holder).length, ids: idsIn(holder) };
  });
  if (candidates.reduce((sum, { bytes }) => sum + bytes, 0) < window * MAIL_SHARE) return undefined;
  const trim: Trim = { keys: [], messageIds: [], tokens: 0 };
  for (const { key, bytes, ids } of candidates.sort((a, b) => b.bytes - a.bytes)) {
    if (trim.tokens >= window * MAIL_SHARE) break;
    trim.keys.push(key);
    trim.messageIds.push(...ids);
    trim.tokens += Math.floor(bytes / BYTES_PER_TOKEN);
  }
  return trim;
}

export function withoutTrimmed(messages: Message[], trimmed: ReadonlySet<string>): Message[] {
  return messages.map((message) => {
    const key = keyOf(message as Holder);
    if (key === undefined || !trimmed.has(key)) return message;
    return { ...message, content: [{ type: "text", text: placeholder(message as Holder) }] } as Message;
  });
}

/** Names a batch of mail or a result of parley's, both as an entry and as a message. */
function keyOf({ customType, toolName = "", toolCallId, details }: Holder): string | undefined {
  if (customType === MESSAGE_TYPE) return mailIn(details)[0]?.message.id;
  return ANSWERING_TOOLS.has(toolName) ? toolCallId : undefined;
}

function idsIn({ customType, details }: Holder): string[] {
  return (customType === MESSAGE_TYPE ? mailIn(details) : mailInResult(details)).map(({ message }) => message.id);
}

function placeholder(holder: Holder): string {
  const ids = idsIn(holder);
  const what =
    ids.length > 0
      ? `mail that you have read, which parley read still has: ${ids.join(" ")}`
      : "a result that you have read";
  return `[parley: removed to make room: ${what}]`;
}
