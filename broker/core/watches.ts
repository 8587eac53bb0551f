import type { Clock } from "../../lib/clock.ts";
import { ParleyError } from "../../types.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Frame, WatchUpdate } from "../protocol/types.ts";
import type { Member } from "./member.ts";
import type { MemberConnection } from "./member-connection.ts";
import type { Registry } from "./registry.ts";
import { canSee } from "./visibility.ts";
import type { Waits } from "./waits.ts";

interface Watch {
  watchId: string;
  targetId: string;
  watcher: Member;
  connection: MemberConnection;
}

/** Tells a connection, once, when the session that it watches is idle or gone. */
export class Watches {
  private readonly byTarget = new Map<string, Set<Watch>>();
  private readonly byConnection = new Map<MemberConnection, Map<string, Watch>>();

  constructor(
    private readonly clock: Clock,
    private readonly registry: Registry,
    private readonly waits: Waits,
  ) {
    waits.onDeadlock.listen(({ edge: { wait }, owed }) => {
      const watch = wait?.watch && this.byConnection.get(wait.connection)?.get(wait.watch.watchId);
      if (watch) this.finish(watch, { state: "deadlock", owed });
    });
  }

  /** A second watch under the same ID replaces the first. */
  add(watcher: Member, connection: MemberConnection, { watchId, id: targetId, blocking }: Frame<"watch">): void {
    this.remove(connection, watchId);
    const own = this.byConnection.get(connection) ?? new Map<string, Watch>();
    if (own.size >= LIMITS.watchesPerConnection)
      throw new ParleyError("E_PROTOCOL", `A connection can have at most ${LIMITS.watchesPerConnection} watches.`);
    const watch: Watch = { watchId, targetId, watcher, connection };
    this.byConnection.set(connection, own.set(watchId, watch));
    this.byTarget.set(targetId, (this.byTarget.get(targetId) ?? new Set<Watch>()).add(watch));
    this.check(targetId);
    if (blocking && own.has(watchId)) this.waits.begin(watcher, { connection, since: this.clock.now(), watch });
  }

  remove(connection: MemberConnection, watchId: string): void {
    const own = this.byConnection.get(connection);
    const watch = own?.get(watchId);
    if (!own || !watch) return;
    own.delete(watchId);
    if (own.size === 0) this.byConnection.delete(connection);
    const others = this.byTarget.get(watch.targetId);
    if (others?.delete(watch) && others.size === 0) this.byTarget.delete(watch.targetId);
    this.waits.end(watch.watcher, watch);
  }

  removeAll(connection: MemberConnection): void {
    for (const watchId of this.byConnection.get(connection)?.keys() ?? []) this.remove(connection, watchId);
  }

  /** Call when a member's state, status or mailbox has changed. */
  check(targetId: string): void {
    const watches = this.byTarget.get(targetId);
    if (!watches) return;
    const target = this.registry.get(targetId);
    const isIdle = target?.online && target.isIdle && !hasMailToActOn(target);
    for (const watch of watches) {
      if (!target || target.state === "gone" || !canSee(watch.watcher, target)) this.finish(watch, { state: "gone" });
      else if (isIdle) this.finish(watch, { state: "idle" });
    }
  }

  private finish({ connection, watchId }: Watch, update: Pick<WatchUpdate, "state" | "owed">): void {
    connection.send({ type: "watch_update", watchId, ...update });
    this.remove(connection, watchId);
  }
}

/** Mail that may be about to start a turn. */
function hasMailToActOn({ mailbox }: Member): boolean {
  for (const { state, reception } of mailbox.held)
    if (state === "queued" || (state === "received" && reception !== "quiet" && reception !== "resting")) return true;
  return false;
}
