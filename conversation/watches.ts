import type { ParleyClient } from "../broker/client.ts";
import type { WatchUpdate } from "../broker/protocol/types.ts";
import type { ConversationHistory, Watch } from "../conversation-history.ts";
import type { Clock } from "../lib/clock.ts";
import type { Party } from "../types.ts";
import type { Inbox } from "./inbox.ts";
import { watchNotice } from "./text/notices.ts";
import type { WaitEnd, WaitOptions, Waits } from "./waits.ts";

export interface WatchesParts {
  clock: Clock;
  client: Pick<ParleyClient, "post">;
  history: Pick<ConversationHistory, "watches" | "record">;
  inbox: Pick<Inbox, "post" | "has">;
  waits: Waits;
  newId(): string;
}

/** Waits for another session to be idle or gone. */
export class Watches {
  /** The watched session of each blocked call. The others are in the history, so that they outlive a restart. */
  private readonly blocking = new Map<string, string>();
  private readonly timers = new Map<string, () => void>();

  constructor(private readonly parts: WatchesParts) {}

  /** Whether a notice is still to come. */
  get any(): boolean {
    return this.parts.history.watches.size > 0;
  }

  async wait({ id }: Party, options: WaitOptions): Promise<WaitEnd> {
    const { client, waits, newId } = this.parts;
    const watchId = newId();
    this.blocking.set(watchId, id);
    client.post({ type: "watch", watchId, id, blocking: true });
    const end = await waits.begin(watchId, options);
    this.blocking.delete(watchId);
    client.post({ type: "unwatch", watchId });
    return end;
  }

  /** Posts a notice when the session is idle or gone, or after `timeoutMs`. */
  notifyOf({ id, name, cwd }: Party, timeoutMs: number): void {
    const { history, clock, newId } = this.parts;
    const watch: Watch = { watchId: newId(), party: { id, name, cwd }, deadline: clock.now() + timeoutMs };
    history.record({ type: "watch", ...watch });
    this.arm(watch);
  }

  restateAll(): void {
    const { client, history } = this.parts;
    for (const [watchId, id] of this.blocking) client.post({ type: "watch", watchId, id, blocking: true });
    for (const watch of history.watches.values()) this.arm(watch);
  }

  update({ watchId, state, owed }: WatchUpdate): void {
    if (state === "deadlock") this.parts.waits.endAll({ end: "ring", owed });
    else if (this.blocking.has(watchId)) this.parts.waits.end(watchId, { end: state });
    else this.finish(watchId, state);
  }

  close(): void {
    for (const cancel of this.timers.values()) cancel();
  }

  private arm({ watchId, party, deadline }: Watch): void {
    const { client, clock } = this.parts;
    client.post({ type: "watch", watchId, id: party.id, blocking: false });
    this.timers.get(watchId)?.();
    this.timers.set(
      watchId,
      clock.after(Math.max(0, deadline - clock.now()), () => this.finish(watchId, "timeout")),
    );
  }

  private finish(watchId: string, end: "idle" | "gone" | "timeout"): void {
    const { client, clock, history, inbox } = this.parts;
    const watch = history.watches.get(watchId);
    this.timers.get(watchId)?.();
    this.timers.delete(watchId);
    client.post({ type: "unwatch", watchId });
    if (watch) inbox.post(watchNotice(watch, end, clock.now()), { wake: true });
  }
}
