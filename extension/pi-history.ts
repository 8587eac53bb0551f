import { closeSync, openSync, readSync, statSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@mariozechner/pi-coding-agent";
import { HISTORY_FORMAT_VERSION, type HistoryEvent, type HistoryStore } from "../conversation-history.ts";
import type { Incoming } from "../types.ts";
import { ENTRY_PREFIX, MESSAGE_TYPE } from "./definitions.ts";

export const ANSWERING_TOOLS = new Set(["parley", "contact_supervisor"]);

/** The `details` of a `parley_message`: its first message, and the rest of the batch in `more`. */
export interface MessageDetails extends Incoming {
  version: number;
  self: string;
  more?: Incoming[];
}

export function messageDetails([first, ...more]: Incoming[], self: string): MessageDetails {
  return { version: HISTORY_FORMAT_VERSION, self, ...(first as Incoming), more: more.length > 0 ? more : undefined };
}

/** The batch in a `parley_message`. Empty for details that this release did not write. */
export function mailIn(details: unknown): Incoming[] {
  const { version, self: _, more = [], ...first } = (details ?? {}) as MessageDetails;
  return version === HISTORY_FORMAT_VERSION ? [first, ...more] : [];
}

export function compactionEventId({ id, timestamp }: Pick<SessionEntry, "id" | "timestamp">): string {
  return `${id}@${timestamp}`;
}

/** What one of Pi's entries means to parley, if anything. */
function eventIn(entry: SessionEntry): { event: HistoryEvent; self?: string } | undefined {
  switch (entry.type) {
    case "custom": {
      const stored = entry.data as (HistoryEvent & { version?: number; self?: string }) | undefined;
      const isOurs = stored?.version === HISTORY_FORMAT_VERSION && entry.customType === ENTRY_PREFIX + stored.type;
      return isOurs ? { event: stored, self: stored.self } : undefined;
    }
    case "custom_message": {
      const mail = entry.customType === MESSAGE_TYPE ? mailIn(entry.details) : [];
      return mail.length > 0
        ? { event: { type: "received", mail }, self: (entry.details as MessageDetails).self }
        : undefined;
    }
    case "message": {
      const { message } = entry;
      const answer: Incoming | undefined =
        message.role === "toolResult" && ANSWERING_TOOLS.has(message.toolName) ? message.details?.answer : undefined;
      return answer?.message ? { event: { type: "received", mail: [answer] } } : undefined;
    }
    case "compaction":
      return { event: { type: "compaction", eventId: compactionEventId(entry) } };
    default:
      return undefined;
  }
}

/** A Pi session as the store of a conversation's history. */
export class PiHistory implements HistoryStore {
  /** The newest entry that `newMail` has looked at. */
  private seenLeaf: string | null;
  /** The IDs in one stretch of the file. It starts where mail that is shown from now on will be. */
  private searched = stretchAt(0);

  constructor(
    private readonly pi: ExtensionAPI,
    private readonly sessions: ExtensionContext["sessionManager"],
    private readonly self: string,
  ) {
    this.seenLeaf = sessions.getLeafId();
  }

  *past(): Iterable<{ event: HistoryEvent; self?: string }> {
    for (const entry of this.sessions.getEntries()) {
      const found = eventIn(entry);
      if (found) yield found;
    }
  }

  append(event: HistoryEvent): void {
    this.pi.appendEntry(ENTRY_PREFIX + event.type, { version: HISTORY_FORMAT_VERSION, self: this.self, ...event });
  }

  /** Pi keeps an entry in memory before it has a file, and when a write fails, so only the file is believed. */
  keeps(messageId: string, ending = false): boolean {
    const file = this.sessions.getSessionFile();
    if (file === undefined) return true;
    try {
      const size = statSync(file, { throwIfNoEntry: false })?.size;
      if (size === undefined) return ending;
      extend(this.searched, file, size);
      if (!this.searched.ids.has(messageId) && this.searched.from > 0) {
        // Mail that is offered again, because its release was lost, is further back.
        this.searched = stretchAt(0);
        extend(this.searched, file, size);
      }
      return this.searched.ids.has(messageId);
    } catch {
      return false;
    }
  }

  /** Call when nothing is waiting to be shown or released, so that later looks skip what is there now. */
  markCaughtUp(): void {
    const file = this.sessions.getSessionFile();
    this.seenLeaf = this.sessions.getLeafId();
    this.searched = stretchAt((file && statSync(file, { throwIfNoEntry: false })?.size) || 0);
  }

  /** The mail of each entry added since the last call, oldest first. */
  newMail(): Incoming[][] {
    const batches: Incoming[][] = [];
    const leaf = this.sessions.getLeafId();
    for (let id = leaf; id !== null && id !== this.seenLeaf; ) {
      const entry = this.sessions.getEntry(id);
      const event = entry && eventIn(entry)?.event;
      if (event?.type === "received") batches.push(event.mail);
      id = entry?.parentId ?? null;
    }
    this.seenLeaf = leaf;
    return batches.reverse();
  }
}

interface Stretch {
  readonly from: number;
  to: number;
  readonly ids: Set<string>;
}

function stretchAt(offset: number): Stretch {
  return { from: offset, to: offset, ids: new Set() };
}

/** Reads on, to the last whole line of a file that has `size` bytes. */
function extend(stretch: Stretch, file: string, size: number): void {
  if (size <= stretch.to) return;
  const bytes = Buffer.allocUnsafe(size - stretch.to);
  const descriptor = openSync(file, "r");
  try {
    const text = bytes.toString("latin1", 0, readSync(descriptor, bytes, 0, bytes.length, stretch.to));
    // A line without its end was cut short, and Pi will not read it back.
    const whole = text.slice(0, text.lastIndexOf("\n") + 1);
    // A quote inside a JSON string is escaped, so no message's text can look like this.
    for (const [, id] of whole.matchAll(/"id":"([\w.:-]+)"/g)) stretch.ids.add(id as string);
    stretch.to += whole.length;
  } finally {
    closeSync(descriptor);
  }
}
