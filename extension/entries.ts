/** Parley's entries in a Pi session, and what each means. */
import type { SessionEntry } from "@mariozechner/pi-coding-agent";
import { HISTORY_FORMAT_VERSION, type HistoryEvent } from "../conversation-history.ts";
import type { Incoming } from "../types.ts";

/** The `customType` of incoming mail. */
export const MESSAGE_TYPE = "parley_message";
/** The start of the `customType` of every entry of parley's. */
export const ENTRY_PREFIX = "parley_";
/** The tools whose results can carry mail. */
export const ANSWERING_TOOLS = new Set(["parley", "contact_supervisor"]);

/** Who wrote an entry. `self` is the parley ID. */
export interface Author {
  self: string;
  name?: string;
  scope?: string;
}

/** The `details` of a `parley_message`: its first message, and the rest of the batch in `more`. */
export interface MessageDetails extends Incoming, Author {
  version: number;
  more?: Incoming[];
}

export const TRIM_TYPE = "parley_trimmed";

/** The data of an entry from which on some of parley's earlier text is left out of requests. */
export interface Trim {
  /** The batches and results, as `trimming.ts` names them. */
  keys: string[];
  messageIds: string[];
  /** A low estimate of what that frees. */
  tokens: number;
}

export function trimIn(entry: SessionEntry): Trim | undefined {
  const data = entry.type === "custom" && entry.customType === TRIM_TYPE ? entry.data : undefined;
  return (data as { version?: number } | undefined)?.version === HISTORY_FORMAT_VERSION ? (data as Trim) : undefined;
}

export function messageDetails([first, ...more]: Incoming[], author: Author): MessageDetails {
  return {
    version: HISTORY_FORMAT_VERSION,
    ...author,
    ...(first as Incoming),
    more: more.length > 0 ? more : undefined,
  };
}

/** The batch in a `parley_message`. Empty for details in a format that this release does not know. */
export function mailIn(details: unknown): Incoming[] {
  const { version, self: _self, name: _name, scope: _scope, more = [], ...first } = (details ?? {}) as MessageDetails;
  return version === HISTORY_FORMAT_VERSION ? [first, ...more] : [];
}

/** The mail in the `details` of a tool result. */
export function mailInResult(details: unknown): Incoming[] {
  const { answer, mail, notices } = (details ?? {}) as Record<string, Incoming | Incoming[] | undefined>;
  return [answer, mail, notices].flat().filter((incoming): incoming is Incoming => incoming?.message !== undefined);
}

/** The mail that an entry puts before the model. */
export function mailOf(entry: SessionEntry): Incoming[] {
  const event = eventIn(entry)?.event;
  return event?.type === "received" ? event.mail : [];
}

export function compactionEventId({ id, timestamp }: Pick<SessionEntry, "id" | "timestamp">): string {
  return `${id}@${timestamp}`;
}

/** What one of Pi's entries means to parley, if anything. */
export function eventIn(entry: SessionEntry): { event: HistoryEvent; self?: string } | undefined {
  const received = (mail: Incoming[], self?: string): ReturnType<typeof eventIn> =>
    mail.length > 0 ? { event: { type: "received", mail }, self } : undefined;
  switch (entry.type) {
    case "custom": {
      const stored = entry.data as (HistoryEvent & { version?: number; self?: string }) | undefined;
      const isOurs = stored?.version === HISTORY_FORMAT_VERSION && entry.customType === ENTRY_PREFIX + stored.type;
      return isOurs ? { event: stored, self: stored.self } : undefined;
    }
    case "custom_message":
      return entry.customType === MESSAGE_TYPE
        ? received(mailIn(entry.details), (entry.details as Author | undefined)?.self)
        : undefined;
    case "message": {
      const { message } = entry;
      const isOurs = message.role === "toolResult" && ANSWERING_TOOLS.has(message.toolName);
      return isOurs ? received(mailInResult(message.details)) : undefined;
    }
    case "compaction":
      return { event: { type: "compaction", eventId: compactionEventId(entry) } };
    default:
      return undefined;
  }
}
