import { Alarm, type Clock } from "../../lib/clock.ts";
import { errorText } from "../../lib/text.ts";
import { Journal } from "../store/journal.ts";
import { Addressing } from "./addressing.ts";
import { Channels } from "./channels.ts";
import { CompactionNotices } from "./compaction-notices.ts";
import { Dispatcher } from "./dispatcher.ts";
import type { Environment } from "./environment.ts";
import type { Member } from "./member.ts";
import { Membership } from "./membership.ts";
import { MAIL_FORMAT_VERSION, type MailRecord, MessageStore } from "./message-store.ts";
import type { Registry } from "./registry.ts";
import type { Federation } from "./remote.ts";
import { Roster } from "./roster.ts";
import type { StoredMessage } from "./stored-message.ts";
import { Waits } from "./waits.ts";
import { expire } from "./withdrawal.ts";

export const MAIL_FILE_SUFFIX = ".mail";
const SYNC_DELAY_MS = 1000;

export interface ScopeHost {
  /** Whether the mail of all scopes together leaves room for this much more. */
  hasRoomFor(bytes: number): boolean;
  /** Undefined until it is needed. */
  readonly federation: Federation | undefined;
}

/** One routing scope. It has its own members, files and timers, so nothing can cross to another. */
export class Scope {
  /** Known once somebody has named it: the files keep only `key`, its digest. Null is the unscoped scope. */
  id: string | null | undefined;
  readonly clock: Clock;
  readonly messages = new MessageStore();
  readonly registry: Registry = this.messages.registry;
  readonly addressing = new Addressing(this.registry);
  readonly membership = new Membership(this);
  readonly roster = new Roster(this);
  readonly waits = new Waits(this);
  readonly dispatcher: Dispatcher;
  readonly contacts: CompactionNotices;
  readonly channels: Channels;
  private readonly journal: Journal<MailRecord>;
  private readonly sync: Alarm;
  private readonly postponedWrite: Alarm;

  constructor(
    readonly key: string,
    readonly env: Environment,
    readonly host: ScopeHost,
  ) {
    this.clock = env.clock;
    this.dispatcher = new Dispatcher(this);
    this.contacts = new CompactionNotices(this);
    this.channels = new Channels(this);
    this.journal = new Journal(env.disk, key + MAIL_FILE_SUFFIX, MAIL_FORMAT_VERSION, this.messages);
    this.sync = new Alarm(env.clock, () => {
      for (const journal of this.journals) journal.syncInBackground();
    });
    this.postponedWrite = new Alarm(env.clock, () => this.journal.writePostponed());
    this.journal.load();
    this.membership.expectSurvivors();
    this.expireOld();
  }

  get problems(): string[] {
    return this.journals.flatMap((journal) => journal.problem ?? []);
  }

  /** Appends, then applies. Throws when the append fails, and then nothing has changed. */
  commit(record: MailRecord, body?: string): void {
    this.journal.commit(record, body);
    this.syncSoon();
  }

  /** For a release. Losing it to a kill in the next millisecond is no worse than losing its acknowledgement. */
  postpone(record: MailRecord): void {
    this.journal.postpone(record);
    this.postponedWrite.set(0);
    this.syncSoon();
  }

  /** For what has happened whether or not it can be stored. */
  commitOrDefer(record: MailRecord): void {
    this.journal.commitOrDefer(record);
    this.syncSoon();
  }

  syncSoon(): void {
    this.sync.set(SYNC_DELAY_MS);
  }

  letter(id: string): StoredMessage {
    return this.messages.letters.get(id) as StoredMessage;
  }

  /** Whether a message with this ID was, or may have been, taken on. */
  hasAccepted(messageId: string): boolean {
    const letter = this.messages.find(messageId);
    if (letter) return letter.record.remote?.outcome?.delivery !== "failed";
    return this.host.federation?.isUncertain(this, messageId) ?? false;
  }

  absenceIsProof(sender: Member, sentAt: number): boolean {
    const { ancestors = [] } = sender.record.identity;
    // The session that this one was forked from may yet send it.
    if (ancestors.some((id) => this.registry.get(id)?.online || this.registry.get(id)?.mayReturn)) return false;
    const senders = [sender.id, ...ancestors];
    return (
      !this.journal.problem && senders.every((id) => this.messages.remembersAllSince(id, sentAt, this.clock.now()))
    );
  }

  /** Expires what is old, and takes released bodies off the disk. */
  sweep(): void {
    this.expireOld();
    if (!this.messages.hasDeadBodies) return;
    try {
      this.journal.rewrite();
      this.messages.hasDeadBodies = false;
    } catch (error) {
      this.env.log(`Released mail is still on the disk: ${errorText(error)}`);
    }
  }

  close(): void {
    this.sweep();
    this.membership.close();
    this.dispatcher.close();
    this.sync.clear();
    this.postponedWrite.clear();
    for (const journal of this.journals) journal.close();
  }

  private expireOld(): void {
    expire(this);
    this.messages.forgetOld(this.clock.now());
  }

  private get journals(): Pick<Journal<never>, "problem" | "syncInBackground" | "close">[] {
    return [this.journal, this.contacts.state.journal, this.channels.journal];
  }
}
