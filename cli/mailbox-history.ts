import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { LIFETIMES } from "../broker/protocol/limits.ts";
import type { Config } from "../config.ts";
import { FileHistory, unlessMissing } from "../conversation/file-history.ts";
import type { HistoryEvent, HistoryStore } from "../conversation-history.ts";
import { randomId } from "../lib/ids.ts";
import { parseObject } from "../lib/json.ts";
import { removeFile } from "../lib/replace-file.ts";
import type { MessageKind, Party } from "../types.ts";
import { MAILBOX_CWD, type Mailbox, mailboxDir } from "./mailbox.ts";

/** What version 0.1 stored about a message that `inbox` had shown. */
interface ReleasedRecord {
  version: 1;
  id: string;
  kind: MessageKind;
  from: Party;
  shownAt: number;
  preview: string;
}

/** A mailbox's history, with marks that say what each `inbox` call printed. */
export class MailboxHistory implements HistoryStore {
  /** The IDs that the latest `inbox` call printed. Empty until `load`. */
  lastShown: string[] = [];
  private events: HistoryEvent[] = [];
  private readonly file: FileHistory;
  private readonly releasedDir: string;
  private readonly callId = randomId();

  constructor(config: Pick<Config, "paths" | "scope">, mailbox: Mailbox) {
    this.releasedDir = mailboxDir(config, mailbox);
    this.file = new FileHistory({
      paths: config.paths,
      scope: config.scope,
      id: mailbox.id,
      author: () => ({ name: mailbox.name, cwd: MAILBOX_CWD }),
      // The broker has forgotten every thread that is older.
      since: Date.now() - 2 * LIFETIMES.mailMs,
    });
  }

  /** Reads what earlier calls stored. A call that only starts a thread does not need to. */
  load(): void {
    this.migrate();
    let latestCall: unknown;
    for (const { event, mark } of this.file.records()) {
      if (event) this.events.push(event);
      if (typeof mark?.unshown === "string") this.dropReceived(mark.unshown);
      if (typeof mark?.shown !== "string") continue;
      if (mark.call !== latestCall) this.lastShown = [];
      latestCall = mark.call;
      this.lastShown.push(mark.shown);
    }
  }

  past(): { event: HistoryEvent }[] {
    return this.events.map((event) => ({ event }));
  }

  append(event: HistoryEvent): void {
    this.file.append(event);
  }

  keeps(messageId: string): boolean {
    return this.file.keeps(messageId);
  }

  markShown(messageId: string): void {
    this.file.mark({ shown: messageId, call: this.callId });
  }

  /** Takes back the record of a message that could not be printed, so that no reply can mean it. */
  markUnshown(messageId: string): void {
    this.file.mark({ unshown: messageId });
  }

  remove(): void {
    for (const path of this.releasedFiles()) removeFile(path);
    this.file.remove();
  }

  private dropReceived(messageId: string): void {
    this.events = this.events.map((event) =>
      event.type === "received"
        ? { ...event, mail: event.mail.filter(({ message }) => message.id !== messageId) }
        : event,
    );
  }

  /** Moves the files of version 0.1 into the history. If a kill makes it run twice, the repeats are ignored. */
  private migrate(): void {
    const found = this.releasedFiles().flatMap((path) => {
      const record = parseObject(unlessMissing(() => readFileSync(path, "utf8")) ?? "") as ReleasedRecord | undefined;
      return record?.version === 1 ? { path, ...record } : [];
    });
    for (const { path, id, kind, from, shownAt, preview } of found.sort((a, b) => a.shownAt - b.shownAt)) {
      if (Date.now() - shownAt <= LIFETIMES.mailMs) {
        const message = { id, kind, timestamp: shownAt, content: { text: preview } };
        this.file.append({ type: "inherited", mail: [{ from, message }] });
        this.file.mark({ shown: id, call: "0.1" });
      }
      removeFile(path);
    }
  }

  private releasedFiles(): string[] {
    const names = unlessMissing(() => readdirSync(this.releasedDir)) ?? [];
    return names.filter((name) => name.endsWith(".json")).map((name) => join(this.releasedDir, name));
  }
}
