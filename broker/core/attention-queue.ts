import { Alarm, type Clock } from "../../lib/clock.ts";
import { oneLine } from "../../lib/text.ts";
import { type Incoming, ParleyError } from "../../types.ts";
import { isStalled } from "../protocol/question-status.ts";
import type { Attention } from "../protocol/types.ts";
import type { MailJournal } from "./mail-journal.ts";
import type { Member } from "./member.ts";
import type { MemberConnection } from "./member-connection.ts";
import type { MessageStore } from "./message-store.ts";
import { statusOf } from "./question-status.ts";
import type { Questions } from "./questions.ts";
import { parseBody, type StoredMessage } from "./stored-message.ts";
import { canSee, isHiddenChild } from "./visibility.ts";

/** Changes within this time share one update. */
const COALESCE_MS = 50;

/** Everything that needs the person, before it is cut down to what one observer may see. */
interface Items {
  mail: StoredMessage[];
  stalled: StoredMessage[];
  /** Those with a paused loop or an open dialog. */
  sessions: Member[];
}

/** What needs the person: their mail, stalled questions, paused loops and open dialogs. */
export class AttentionQueue {
  /** Each subscriber, with the last frame that it was sent. */
  private readonly subscribers = new Map<MemberConnection, { member: Member; sent: string }>();
  /** The stalled questions and the sessions that subscribers were last told of. */
  private listed = new Set<StoredMessage | Member>();
  private readonly due: Alarm;

  constructor(
    private readonly clock: Clock,
    private readonly messages: MessageStore,
    private readonly journal: Pick<MailJournal, "commit">,
    private readonly questions: Pick<Questions, "describe" | "onChange">,
  ) {
    this.due = new Alarm(clock, () => this.publish());
    questions.onChange.listen((question) => {
      if (this.subscribers.size > 0 && (this.listed.has(question) || this.isStalled(question))) this.changed();
    });
  }

  /** Without `subscribe`, a subscription stays as it is. */
  request(member: Member, connection: MemberConnection, subscribe: boolean | undefined): Attention {
    const items = this.items();
    const attention = this.view(items, member);
    if (subscribe === false) this.unsubscribe(connection);
    if (subscribe) {
      this.subscribers.set(connection, { member, sent: frameOf(attention) });
      for (const item of [...items.stalled, ...items.sessions]) this.listed.add(item);
    }
    return attention;
  }

  unsubscribe(connection: MemberConnection): void {
    this.subscribers.delete(connection);
  }

  /** Call when a member's presence or state has changed, or the person's mailbox. */
  memberChanged(member: Member): void {
    if (member.role === "person" || this.listed.has(member) || needsPerson(member)) this.changed();
  }

  read(observer: Member, messageId: string): Incoming {
    return parseBody(this.held(observer, messageId).body as string);
  }

  /** Releases a note. Doing so twice is harmless. Throws when the journal refuses. */
  dismiss(observer: Member, messageId: string): void {
    const earlier = this.messages.byId.get(messageId)?.record;
    if (earlier?.to === this.messages.registry.person.id && earlier.end) return;
    if (this.held(observer, messageId).record.open)
      throw new ParleyError("E_INVALID_REQUEST", "A question cannot be dismissed. Answer it, even if only to decline.");
    this.journal.commit({ op: "release", ids: [messageId], at: this.clock.now() });
    this.changed();
  }

  close(): void {
    this.due.clear();
  }

  private changed(): void {
    if (this.subscribers.size > 0) this.due.set(COALESCE_MS);
  }

  private held(observer: Member, messageId: string): StoredMessage {
    const message = this.messages.byId.get(messageId);
    if (message && this.messages.registry.person.mailbox.held.has(message) && this.mayRead(observer, message))
      return message;
    throw new ParleyError(
      "E_MESSAGE_NOT_FOUND",
      `Message ${oneLine(messageId, 200)} is not waiting for you. It may have been answered, dismissed or withdrawn.`,
    );
  }

  /** Any terminal shows the person's mail, whoever sent it. A hidden subagent is not such a terminal. */
  private mayRead(observer: Member, { record }: StoredMessage): boolean {
    return !isHiddenChild(observer) || record.from === observer.id;
  }

  private isStalled(question: StoredMessage): boolean {
    return question.record.open === true && isStalled(statusOf(this.messages, question, this.messages.registry.person));
  }

  private items(): Items {
    const { registry } = this.messages;
    return {
      mail: [...registry.person.mailbox.held],
      stalled: this.messages.openQuestions().filter((question) => this.isStalled(question)),
      sessions: [...registry.all()].filter(needsPerson),
    };
  }

  private view({ mail, stalled, sessions }: Items, observer: Member): Attention {
    const visible = sessions.filter((member) => canSee(observer, member));
    return {
      mail: mail
        .filter((message) => this.mayRead(observer, message))
        .map((message) => {
          const { id: messageId, kind, from, acceptedAt: at } = message.record;
          const sender = this.messages.registry.get(from)?.party() ?? parseBody(message.body as string).from;
          return { messageId, kind, from: sender, at, preview: message.readPreview() ?? "" };
        }),
      stalled: stalled.flatMap((question) => this.questions.describe(question, observer) ?? []),
      paused: visible.flatMap((member) => {
        const peers = member.presence?.pausedFor;
        return peers?.length ? { session: member.party(), peers } : [];
      }),
      dialogs: visible.flatMap((member) =>
        member.dialogSince === undefined ? [] : { session: member.party(), since: member.dialogSince },
      ),
    };
  }

  private publish(): void {
    const items = this.items();
    this.listed = new Set([...items.stalled, ...items.sessions]);
    const parties = items.stalled
      .flatMap(({ record }) => [record.from, record.to])
      .map((id) => this.messages.registry.get(id));
    const hidden = [...new Set([...parties, ...items.sessions])].filter((member) => member && isHiddenChild(member));
    // All observers that are not subagents, and see none of the hidden ones, share one frame.
    let common: string | undefined;
    for (const [connection, subscriber] of this.subscribers) {
      const { member } = subscriber;
      const isCommon = !member.record.identity.isSubagent && !hidden.some((child) => canSee(member, child as Member));
      const frame = (isCommon ? common : undefined) ?? frameOf(this.view(items, member));
      if (isCommon) common = frame;
      if (frame !== subscriber.sent) connection.sendText(frame);
      subscriber.sent = frame;
    }
  }
}

function needsPerson({ presence, dialogSince }: Member): boolean {
  return dialogSince !== undefined || (presence?.pausedFor?.length ?? 0) > 0;
}

function frameOf(attention: Attention): string {
  return JSON.stringify({ type: "attention", attention });
}
