import { Alarm } from "../../lib/clock.ts";
import { errorText } from "../../lib/text.ts";
import { Journal } from "../store/journal.ts";
import type { Environment } from "./environment.ts";
import type { MailRecord, MessageStore } from "./message-store.ts";
import type { StoredMessage } from "./stored-message.ts";

export const MAIL_FILE_SUFFIX = ".mail";
const FORMAT_VERSION = 1;
/** Rewriting this much costs about the same as erasing one body in place. */
const BYTES_PER_ERASURE = 4096;
/** A file with no more than this in use is always rewritten, which also drops old records. */
const SMALL_BYTES = 64 * 1024;

/** The file behind a scope's message store. Every change to the store goes through here. */
export class MailJournal {
  readonly file: Journal<MailRecord>;
  private readonly postponedWrite: Alarm;

  constructor(
    private readonly env: Environment,
    scopeKey: string,
    private readonly messages: MessageStore,
    private readonly onWrite: () => void,
  ) {
    this.file = new Journal(env.disk, scopeKey + MAIL_FILE_SUFFIX, FORMAT_VERSION, messages);
    this.postponedWrite = new Alarm(env.clock, () => this.file.writePostponed());
    this.file.load();
    // Only a body that had left its mailbox is ever erased, so the record that says so was lost to damage.
    const ids = [...messages.byId.values()].filter(({ body }) => body === "").map(({ record }) => record.id);
    if (ids.length > 0) this.commitOrDefer({ op: "release", ids, at: env.clock.now() });
  }

  /** Appends, then applies. Throws when the append fails, and then nothing has changed. */
  commit(record: MailRecord, body?: string): void {
    this.file.commit(record, body);
    this.onWrite();
  }

  /** For a release. If a kill in the next millisecond loses it, the mail is only offered again. */
  postpone(record: MailRecord): void {
    this.file.postpone(record);
    this.postponedWrite.set(0);
    this.onWrite();
  }

  /** For what has happened whether or not it can be stored. */
  commitOrDefer(record: MailRecord): void {
    this.file.commitOrDefer(record);
    this.onWrite();
  }

  /** Stores the preview of an open question that has no body here. Throws as `commit` does. */
  keepPreview({ record, body, preview, hasStoredPreview }: StoredMessage): void {
    if (preview && body === undefined && !hasStoredPreview) this.commit({ op: "preview", id: record.id }, preview);
  }

  /** Takes dead bodies off the disk: by a rewrite when that is cheap, and otherwise by erasing each in place. */
  dropDeadBodies(): void {
    const { messages } = this;
    if (messages.deadBodies.length === 0) return;
    try {
      for (const question of messages.openQuestions()) this.keepPreview(question);
      const dead = messages.deadBodies.reduce((sum, { bodyBytes }) => sum + bodyBytes + BYTES_PER_ERASURE, 0);
      if (messages.liveBytes <= Math.max(dead, SMALL_BYTES)) this.file.rewrite();
      else this.file.erase(messages.deadBodies);
      messages.deadBodies = [];
    } catch (error) {
      this.env.log(`Released mail is still on the disk: ${errorText(error)}`);
    }
  }

  close(): void {
    this.postponedWrite.clear();
    this.file.close();
  }
}
