import { Alarm } from "../../lib/clock.ts";
import { digest } from "../../lib/ids.ts";
import { errorText } from "../../lib/text.ts";
import type { Journal } from "../store/journal.ts";
import { Addressing } from "./addressing.ts";
import { Admission } from "./admission.ts";
import { AttentionQueue } from "./attention-queue.ts";
import { Channels } from "./channels.ts";
import { CompactionNotices } from "./compaction-notices.ts";
import { Dispatcher } from "./dispatcher.ts";
import type { Environment } from "./environment.ts";
import { Inheritance } from "./inheritance.ts";
import { Lookups } from "./lookups.ts";
import { MailJournal } from "./mail-journal.ts";
import type { Member } from "./member.ts";
import type { Departure, MemberConnection } from "./member-connection.ts";
import { Membership } from "./membership.ts";
import { MessageStore } from "./message-store.ts";
import { Questions } from "./questions.ts";
import type { Registry } from "./registry.ts";
import type { Federation } from "./remote.ts";
import { Responsiveness } from "./responsiveness.ts";
import { Roster } from "./roster.ts";
import { TouchedFiles } from "./touched-files.ts";
import { Waits } from "./waits.ts";
import { Watches } from "./watches.ts";
import { Withdrawal } from "./withdrawal.ts";

const SYNC_DELAY_MS = 1000;

/** What all scopes of a broker share. */
export interface ScopeHost {
  readonly env: Environment;
  readonly allMail: { bytes: number };
  /** Undefined until it is needed. */
  readonly federation: Federation | undefined;
}

/** What a scope's files are called. Null is the scope of sessions that set none. */
export function scopeKey(id: string | null): string {
  return digest(JSON.stringify(id));
}

/** Builds and connects the parts of one routing scope. Scopes share no member, file or timer. */
export class Scope {
  /** Known once somebody has named it, because the files keep only `key`. */
  id: string | null | undefined;
  /** How many links serve it. */
  links = 0;
  readonly messages: MessageStore;
  readonly registry: Registry;
  readonly journal: MailJournal;
  readonly addressing: Addressing;
  readonly roster: Roster;
  readonly compactions: CompactionNotices;
  readonly channels: Channels;
  readonly dispatcher: Dispatcher;
  readonly lookups: Lookups;
  readonly withdrawal: Withdrawal;
  readonly waits: Waits;
  readonly questions: Questions;
  readonly admission: Admission;
  readonly membership: Membership;
  readonly responsiveness: Responsiveness;
  readonly watches: Watches;
  readonly touched: TouchedFiles;
  readonly attention: AttentionQueue;
  private readonly env: Environment;
  private readonly sync: Alarm;

  constructor(
    readonly key: string,
    host: ScopeHost,
  ) {
    const { env } = host;
    const { clock } = env;
    this.env = env;
    this.sync = new Alarm(clock, () => {
      for (const file of this.files) file.syncInBackground();
    });
    const syncSoon = (): void => this.sync.set(SYNC_DELAY_MS);
    const messages = new MessageStore(host.allMail);
    const { registry } = messages;
    const journal = new MailJournal(env, key, messages, syncSoon);
    this.messages = messages;
    this.registry = registry;
    this.journal = journal;
    this.addressing = new Addressing(registry);
    this.roster = new Roster(registry);
    this.compactions = new CompactionNotices(env, key, registry);
    this.channels = new Channels(env, key, registry, syncSoon);
    this.dispatcher = new Dispatcher(env, messages, journal, this.compactions);
    this.lookups = new Lookups(clock, messages, this.dispatcher, {
      isDamaged: () => journal.file.problem !== undefined,
      isUncertain: (messageId) => host.federation?.isUncertain(key, messageId) ?? false,
      mayHaveLost: (sentAt) => host.federation?.mayHaveLost(sentAt) ?? false,
    });
    this.waits = new Waits(messages);
    const { addressing, roster, compactions, dispatcher, lookups, waits } = this;
    this.withdrawal = new Withdrawal(env, messages, dispatcher, lookups);
    this.questions = new Questions(messages, dispatcher, waits, this.withdrawal, lookups);
    const { withdrawal, questions } = this;
    const inheritance = new Inheritance(messages, journal, dispatcher, questions, waits);
    this.admission = new Admission(clock, messages, addressing, lookups, dispatcher, questions, compactions);
    this.membership = new Membership({
      clock,
      messages,
      journal,
      roster,
      dispatcher,
      questions,
      waits,
      withdrawal,
      inheritance,
    });
    this.responsiveness = new Responsiveness(clock, messages, questions);
    this.watches = new Watches(clock, registry, waits);
    this.touched = new TouchedFiles(clock, registry);
    this.attention = new AttentionQueue(clock, messages, journal, questions);

    waits.onChange.listen((member) => roster.changed(member));
    roster.onChange.listen((member) => {
      this.channels.sync(member);
      this.watches.check(member.id);
      this.attention.memberChanged(member);
    });
    dispatcher.onMailboxChanged.listen((member) => {
      this.watches.check(member.id);
      this.responsiveness.consider(member);
      if (member === registry.person) this.attention.memberChanged(member);
    });
    this.membership.restore();
    this.expireOld();
  }

  get problems(): string[] {
    return this.files.flatMap((file) => file.problem ?? []);
  }

  /** It has no member, message or link, and no fault that somebody should hear of. */
  get isUnused(): boolean {
    return this.registry.size + this.messages.byId.size + this.links === 0 && this.problems.length === 0;
  }

  /** Ends all that one connection had here. */
  disconnect(member: Member, connection: MemberConnection, departure: Departure): void {
    this.roster.unsubscribe(connection);
    this.attention.unsubscribe(connection);
    this.watches.removeAll(connection);
    this.membership.leave(member, connection, departure);
  }

  /** Expires what is old, and takes released bodies off the disk. */
  sweep(): void {
    this.expireOld();
    this.touched.forgetOld();
    this.journal.dropDeadBodies();
  }

  /** An unused scope's files are removed, except for the extensions' channel state. */
  close(): void {
    this.membership.close();
    this.dispatcher.close();
    this.attention.close();
    this.responsiveness.close();
    this.sync.clear();
    this.journal.close();
    this.compactions.state.journal.close();
    this.channels.journal.close();
    if (!this.isUnused) return;
    try {
      this.journal.file.remove();
      // Sessions come back to the default scope after days, and their compaction notices should too.
      if (this.key !== scopeKey(null)) this.compactions.state.journal.remove();
    } catch (error) {
      this.env.log(`An unused scope is still on the disk: ${errorText(error)}`);
    }
  }

  private expireOld(): void {
    this.withdrawal.expireOld();
    this.messages.forgetOld(this.env.clock.now());
  }

  private get files(): Pick<Journal<never>, "problem" | "syncInBackground">[] {
    return [this.journal.file, this.compactions.state.journal, this.channels.journal];
  }
}
