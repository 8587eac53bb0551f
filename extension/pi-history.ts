import { closeSync, openSync, readSync, statSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@mariozechner/pi-coding-agent";
import { HISTORY_FORMAT_VERSION, type HistoryEvent, type HistoryStore } from "../conversation-history.ts";
import { parseObject } from "../lib/json.ts";
import { type Author, ENTRY_PREFIX, eventIn, mailOf } from "./entries.ts";

const LINE_FEED = 10;
/** In every entry that holds mail. Other lines are not parsed. */
const MAIL_MARK = '"from":';

/** The message IDs in one stretch of the session file. */
interface Stretch {
  readonly from: number;
  to: number;
  readonly ids: Set<string>;
}

/** A Pi session as the store of a conversation's history. */
export class PiHistory implements HistoryStore {
  /** It starts where the file ended when the session opened, since new mail will be after that. */
  private searched: Stretch;

  constructor(
    private readonly pi: Pick<ExtensionAPI, "appendEntry">,
    private readonly sessions: ExtensionContext["sessionManager"],
    private readonly author: () => Author,
  ) {
    const end = this.fileSize();
    this.searched = { from: end, to: end, ids: new Set() };
  }

  *past(): Iterable<{ event: HistoryEvent; self?: string }> {
    for (const entry of this.sessions.getEntries()) {
      const found = eventIn(entry);
      if (found) yield found;
    }
  }

  /** Pi's own entries hold the text of what was received and sent, so neither is stored a second time. */
  append(event: HistoryEvent): void {
    if (event.type !== "received")
      this.write(event.type === "sent" ? { type: "sent", messages: event.messages } : event);
  }

  write(event: HistoryEvent): void {
    this.pi.appendEntry(ENTRY_PREFIX + event.type, { version: HISTORY_FORMAT_VERSION, ...this.author(), ...event });
  }

  /** Pi keeps an entry in memory before it has a file, and when a write fails, so only the file is believed. */
  keeps(messageId: string): boolean {
    const file = this.sessions.getSessionFile();
    if (file === undefined) return true;
    if (this.searched.ids.has(messageId)) return true;
    try {
      extend(this.searched, file, this.fileSize());
      if (!this.searched.ids.has(messageId) && this.searched.from > 0) {
        // Mail that was stored before this session opened is further back.
        this.searched = { from: 0, to: 0, ids: new Set() };
        extend(this.searched, file, this.fileSize());
      }
      return this.searched.ids.has(messageId);
    } catch {
      return false;
    }
  }

  fileSize(): number {
    const file = this.sessions.getSessionFile();
    return (file && statSync(file, { throwIfNoEntry: false })?.size) || 0;
  }
}

/** Reads on to the last whole line of a file that has `size` bytes. */
function extend(stretch: Stretch, file: string, size: number): void {
  if (size <= stretch.to) return;
  // One byte back shows whether the stretch starts a line. What follows a torn line is lost with it.
  const offset = Math.max(0, stretch.to - 1);
  const buffer = Buffer.allocUnsafe(size - offset);
  const descriptor = openSync(file, "r");
  try {
    const bytes = buffer.subarray(0, readSync(descriptor, buffer, 0, buffer.length, offset));
    let start = stretch.to === 0 ? 0 : bytes.indexOf(LINE_FEED) + 1;
    for (let end = bytes.indexOf(LINE_FEED, start); end >= 0; end = bytes.indexOf(LINE_FEED, start)) {
      const line = bytes.subarray(start, end);
      const entry = line.includes(MAIL_MARK) ? (parseObject(line.toString()) as SessionEntry | undefined) : undefined;
      for (const { message } of entry ? mailOf(entry) : []) stretch.ids.add(message.id);
      start = end + 1;
    }
    if (start > 0) stretch.to = offset + start;
  } finally {
    closeSync(descriptor);
  }
}
