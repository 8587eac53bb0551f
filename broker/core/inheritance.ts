import type { Dispatcher } from "./dispatcher.ts";
import type { MailJournal } from "./mail-journal.ts";
import type { Member } from "./member.ts";
import type { MessageStore } from "./message-store.ts";
import type { Questions } from "./questions.ts";
import type { StoredMessage } from "./stored-message.ts";
import { MAX_RAN_BESIDE, sameNameAndCwd, successorOf } from "./succession.ts";
import { canSee, isHiddenChild } from "./visibility.ts";
import type { Waits } from "./waits.ts";

/** Moves a departed member's mail to its successor. */
export class Inheritance {
  constructor(
    private readonly messages: MessageStore,
    private readonly journal: Pick<MailJournal, "commitOrDefer">,
    private readonly dispatcher: Pick<Dispatcher, "offer">,
    private readonly questions: Pick<Questions, "report">,
    private readonly waits: Pick<Waits, "breakDeadlocks">,
  ) {}

  /** Call when a member has connected or changed its name. The caller offers it the mail that it gains. */
  named(member: Member): void {
    const namesakes = [...this.messages.registry.named(member.record.name)].filter((other) => other !== member);
    for (const other of namesakes) {
      if (!other.online || !sameNameAndCwd(member, other)) continue;
      this.ranBeside(member, other);
      this.ranBeside(other, member);
    }
    const departed = namesakes.filter((other) => !other.online && other.mailbox.held.size > 0);
    departed.sort((a, b) => (a.record.leftAt ?? 0) - (b.record.leftAt ?? 0));
    for (const other of departed) this.passOnByName(other);
  }

  /** Call when a member has left. Its successor may be connected already. */
  departed(member: Member): void {
    const successor = this.passOnByName(member);
    if (successor) this.dispatcher.offer(successor);
  }

  /** After /new or /fork: moves the unread mail, and also the open questions that have been read. */
  handOver(predecessor: Member, successor: Member): void {
    // A thread across a link cannot move, so such a question stays behind once it has been read.
    const owed = [...this.messages.owedBy(predecessor.id)].filter(({ record }) => !record.remote);
    this.move(new Set([...predecessor.mailbox.held, ...owed]), successor);
  }

  private passOnByName(departed: Member): Member | undefined {
    const { registry } = this.messages;
    const successor = departed.mailbox.held.size > 0 ? successorOf(registry, departed, "name") : undefined;
    if (!successor) return undefined;
    const takesAll = successorOf(registry, departed, "id") === successor;
    this.move(
      [...departed.mailbox.held].filter(({ record }) => takesAll || record.byName),
      successor,
    );
    return successor;
  }

  /** Mail never goes back to its own sender, or to a session that its sender could not have written to. */
  private move(candidates: Iterable<StoredMessage>, successor: Member): void {
    const moving = [...candidates].filter(({ record }) => {
      const sender = this.messages.registry.get(record.from);
      if (record.remote) return !isHiddenChild(successor);
      return record.from !== successor.id && (!sender || canSee(sender, successor));
    });
    if (moving.length === 0) return;
    // Move it even on a full disk. Nothing would try again, and later mail would overtake it.
    this.journal.commitOrDefer({ op: "inherit", ids: moving.map(({ record }) => record.id), heir: successor.id });
    this.waits.breakDeadlocks(successor);
    for (const message of moving) this.questions.report(message);
  }

  private ranBeside({ record }: Member, { id }: Member): void {
    const { ranBeside = [] } = record;
    if (ranBeside.length < MAX_RAN_BESIDE && !ranBeside.includes(id))
      this.journal.commitOrDefer({ op: "member", member: { ...record, ranBeside: [...ranBeside, id] } });
  }
}
