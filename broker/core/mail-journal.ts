import { Alarm } from "../../lib/clock.ts";
import { errorText } from "../../lib/text.ts";
import { Journal } from "../store/journal.ts";
import type { Environment } from "./environment.ts";
import type { MailRecord, MessageStore } from "./message-store.ts";
import type { StoredMessage } from "./stored-message.ts";

export const MAIL_FILE_SUFFIX = ".mail";
const FORMAT_VERSION = 1;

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
    if (messages.deadBodies.isEmpty) return;
    try {
      for (const question of messages.openQuestions()) this.keepPreview(question);
      const places = messages.deadBodies.toErase;
      if (places) this.file.erase(places);
      else this.file.rewrite();
      messages.deadBodies.clear();
    } catch (error) {
      this.env.log(`Released mail is still on the disk: ${errorText(error)}`);
    }
  }

  close(): void {
    this.postponedWrite.clear();
    this.file.close();
  }
}
