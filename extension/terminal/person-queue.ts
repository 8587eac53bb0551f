import type { ParleyClient } from "../../broker/client.ts";
import type { Attention } from "../../broker/protocol/types.ts";
import { Emitter } from "../../lib/emitter.ts";

export type PersonMail = Attention["mail"][number];

/** What needs the person, as the broker last reported it. Every terminal in the scope has the same queue. */
export class PersonQueue {
  current: Attention = { mail: [], stalled: [], paused: [], dialogs: [] };
  readonly onChange = new Emitter<void>();
  /** Questions that have just been asked. Those that were waiting when this terminal joined are not among them. */
  readonly onQuestions = new Emitter<PersonMail[]>();
  private hasReport = false;

  constructor(private readonly client: Pick<ParleyClient, "id" | "watchAttention">) {
    client.watchAttention((attention) => this.update(attention));
  }

  get count(): number {
    return countOf(this.current);
  }

  private update(attention: Attention): void {
    const known = new Set(this.current.mail.map(({ messageId }) => messageId));
    const asked = attention.mail.filter(({ kind, messageId }) => kind === "ask" && !known.has(messageId));
    // A dialog in this terminal is already in front of the person.
    this.current = { ...attention, dialogs: attention.dialogs.filter(({ session }) => session.id !== this.client.id) };
    if (this.hasReport && asked.length > 0) this.onQuestions.emit(asked);
    this.hasReport = true;
    this.onChange.emit();
  }
}

export function countOf({ mail, stalled, paused, dialogs }: Attention): number {
  return mail.length + stalled.length + paused.length + dialogs.length;
}
