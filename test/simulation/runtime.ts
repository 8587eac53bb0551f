import { loadConfig } from "../../config.ts";
import { Conversation, type ConversationOptions } from "../../conversation/conversation.ts";
import type { Intent, Report } from "../../conversation/intent.ts";
import type { Incoming } from "../../types.ts";
import type { Participant } from "./history.ts";
import type { Process } from "./process.ts";
import type { Referee } from "./referee.ts";
import type { Stage } from "./stage.ts";

const CONFIG = loadConfig({ PI_CODING_AGENT_DIR: "/no/such/agent" });

export type Draft = Omit<Intent, "text">;

export interface RuntimeOptions extends Pick<ConversationOptions, "host" | "predecessor"> {
  identity: Pick<ConversationOptions["identity"], "role" | "consumes" | "piSessionId" | "endpointEpoch">;
}

/** The real engine in one simulated process. All that it sends is made known to the referee. */
export class Runtime {
  readonly conversation: Conversation;

  constructor(
    stage: Stage,
    private readonly referee: Referee,
    readonly owner: Participant,
    readonly process: Process,
    { identity, ...options }: RuntimeOptions,
  ) {
    const { seat, label } = owner;
    this.conversation = new Conversation({
      ...options,
      config: { ...CONFIG, scope: seat.scope },
      clock: process,
      dial: seat.machine.dialer(process),
      identity: { ...identity, id: seat.id, pid: 1, startedAt: process.now() },
      newId: stage.newId,
    });
    const { client } = this.conversation;
    client.onConnection.listen(() => {
      const { code = "E_NOT_CONNECTED", reason } = client.refusal ?? {};
      if (process.alive && code !== "E_NOT_CONNECTED") stage.violated("exception", `${label}: ${reason}`);
    });
  }

  get isOpen(): boolean {
    return this.process.alive && !this.conversation.isClosed;
  }

  /** `meant` is the names of those whom the sender has in mind. */
  async send(draft: Draft, meant: string[]): Promise<Report> {
    const { referee, owner } = this;
    const text = referee.intended(owner, draft, meant);
    const withdrawing = (): void => referee.withdrawing(text);
    draft.signal?.addEventListener("abort", withdrawing);
    const report = await this.conversation.deliver({ ...draft, text });
    draft.signal?.removeEventListener("abort", withdrawing);
    if (!this.isOpen) return report;
    referee.reported(owner, report);
    this.conversation.surfaced(report.outcomes);
    return report;
  }

  async cancel(messageId: string): Promise<void> {
    this.referee.cancelling(messageId);
    const report = await this.conversation.cancel(messageId);
    if (this.process.alive) this.referee.cancelled(messageId, report.cancellation);
  }

  async reply({ from, message }: Incoming): Promise<void> {
    if (this.conversation.pending.some((question) => question.message.id === message.id))
      await this.send(this.conversation.replyTo({ replyTo: message.id }), [from.name as string]);
  }
}
