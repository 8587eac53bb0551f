import { type HistoryStore, NO_STORE } from "../conversation-history.ts";
import type { Incoming } from "../types.ts";
import type { Host, HostDetails, HostState } from "./host.ts";

/**
 * The host of a participant that has no model. It takes mail with `Conversation.takeMail`, and calls `markRead`
 * once it has used it. It never rests, so it gets no reminders.
 */
export class ScriptHost implements Host {
  private readonly read = new Set<string>();

  constructor(
    readonly cwd: string,
    private readonly self: HostDetails,
    readonly store: HistoryStore = NO_STORE,
  ) {}

  state(): HostState {
    return { phase: "running", activity: "idle" };
  }

  details(): HostDetails {
    return this.self;
  }

  inContext(messageId: string): boolean {
    return this.hasRead(messageId);
  }

  hasRead(messageId: string): boolean {
    return this.read.has(messageId);
  }

  freeContext(): number {
    return Number.POSITIVE_INFINITY;
  }

  markRead(mail: Incoming[]): void {
    for (const { message } of mail) this.read.add(message.id);
  }
}
