import { oneLine } from "../../lib/text.ts";
import { ParleyError } from "../../types.ts";
import { nameProblem } from "../protocol/names.ts";
import type { Frame, Presence } from "../protocol/types.ts";
import type { Connection } from "./connection.ts";
import type { Member, MemberRecord } from "./member.ts";
import type { Scope } from "./scope.ts";
import { successorOf } from "./succession.ts";
import { canSee, isHiddenChild } from "./visibility.ts";
import { expireLetter } from "./withdrawal.ts";

/** How long sends wait for a session that is reloading, or that was connected to the last broker. */
const RETURN_MS = 3000;
/** How long an absence that nobody announced may last before askers hear that the session has quit. */
const AWAY_MS = 8000;

export type Departure = "quit" | "returning" | "dropped";

/** Sessions arriving, changing their names and leaving, and what that does to their mail. */
export class Membership {
  private readonly timers = new Map<Member, (() => void)[]>();

  constructor(private readonly scope: Scope) {}

  /** Those that the last broker left connected are probably dialling this one. */
  expectSurvivors(): void {
    for (const member of this.scope.registry.all()) {
      if (member.record.leftAt === undefined) this.absent(member, "returning");
    }
  }

  /** Throws a refusal, before anything has changed. */
  checkJoin({ identity, presence, rejoining }: Frame<"register">): void {
    checkName(presence.name);
    const holder = this.scope.registry.get(identity.id);
    const held = holder?.record.identity;
    if (!holder?.connection || !held || held.endpointEpoch === identity.endpointEpoch) return;
    // An older runtime must not take the ID back, whether it was frozen or its registration was overtaken.
    if (held.startedAt > identity.startedAt || (rejoining && held.startedAt === identity.startedAt))
      throw replaced(identity.id);
  }

  join(connection: Connection, { identity, presence }: Frame<"register">): Member {
    const { scope } = this;
    const before = scope.registry.get(identity.id);
    const earlier = before?.record;
    const sameRuntime = earlier?.identity.endpointEpoch === identity.endpointEpoch;
    const continuous = sameRuntime || before?.expected;
    const redialled = new ParleyError("E_NOT_CONNECTED", "The same session registered on another connection.");
    // Commands under one name share its mailbox. Each is offered all that it holds.
    if (identity.role === "mailbox" && before?.role === "mailbox") before.mailbox.rewind();
    else {
      for (const holder of [...(before?.calls.all ?? []), before?.connection])
        holder?.refuse(sameRuntime ? redialled : replaced(identity.id), "returning");
    }

    const since = continuous && earlier?.name === presence.name ? earlier.since : scope.clock.now();
    this.store({ identity, ...named(presence), since });
    const member = scope.registry.get(identity.id) as Member;
    this.cancelTimers(member);
    member.connection = connection;
    if (identity.role === "mailbox") member.calls.add(connection);
    member.presence = presence;
    member.expected = false;
    member.lastActivity = scope.clock.now();

    if (earlier) scope.waits.reportOwedBy(member);
    this.inheritByName(member);
    return member;
  }

  update(member: Member, presence: Presence): void {
    const before = member.presence;
    if (JSON.stringify(before) === JSON.stringify(presence)) return;
    checkName(presence.name);
    member.presence = presence;
    member.lastActivity = this.scope.clock.now();
    const { name, cwd, runtimeFallbackAlias } = member.record;
    if (name !== presence.name || cwd !== presence.cwd || runtimeFallbackAlias !== presence.runtimeFallbackAlias) {
      this.store({ identity: member.record.identity, ...named(presence), since: member.lastActivity });
      this.inheritByName(member);
      this.scope.dispatcher.offer(member);
    }
    this.scope.roster.changed(member);
    if (before?.extensions || presence.extensions) this.scope.channels.sync(member);
  }

  advertise(member: Member, requested: string): void {
    const { registry, roster } = this.scope;
    if (!isHiddenChild(member)) {
      throw new ParleyError(
        "E_NOT_ELIGIBLE",
        "Only a subagent that is not yet advertised can advertise. Use rename to change a name.",
      );
    }
    const name = requested.trim();
    checkName(name);
    if ([registry.get(name), ...registry.named(name)].some((other) => other?.online && other !== member)) {
      throw new ParleyError("E_NAME_TAKEN", `A connected session already goes by "${name}". Choose another name.`);
    }
    member.advertisedName = name;
    registry.put(member);
    roster.changed(member);
  }

  leave(member: Member, connection: Connection, departure: Departure): void {
    const { scope } = this;
    const asks = member.calls.remove(connection);
    [member.connection] = member.calls.all;
    if (member.connection) {
      for (const askId of asks) scope.waits.set(member, askId, false);
      // An answer that it left unreleased is now mail for the others.
      member.mailbox.rewind();
      scope.dispatcher.offer(member);
      return;
    }
    member.presence = undefined;
    member.advertisedName = undefined;
    member.waits.clear();
    scope.registry.put(member);
    this.absent(member, departure);
    scope.roster.subscribe(member, false);
    scope.dispatcher.disconnected(member);
    scope.channels.sync(member);
    scope.roster.changed(member);
  }

  close(): void {
    for (const member of this.timers.keys()) this.cancelTimers(member);
  }

  private absent(member: Member, departure: Departure): void {
    const { clock } = this.scope;
    const leftAt = clock.now();
    const departed = (): void => {
      member.expected = false;
      this.store({ ...member.record, leftAt });
      const heir = successorOf(this.scope.registry, member);
      if (!heir) return;
      this.inherit(member, heir);
      this.scope.dispatcher.offer(heir);
    };
    const gone = (): void => {
      member.mayReturn = false;
      this.timers.delete(member);
      this.scope.waits.reportOwedBy(member);
      if (member.role !== "transient") return;
      for (const letter of [...member.mailbox.held])
        expireLetter(this.scope, letter, "before the command that it was for exited");
    };

    const timers: (() => void)[] = [];
    this.timers.set(member, timers);
    if (departure === "returning") {
      member.expected = true;
      timers.push(clock.after(RETURN_MS, departed));
    } else departed();
    if (departure === "quit") gone();
    else {
      member.mayReturn = true;
      timers.push(clock.after(AWAY_MS, gone));
    }
  }

  private cancelTimers(member: Member): void {
    for (const cancel of this.timers.get(member) ?? []) cancel();
    this.timers.delete(member);
  }

  private inheritByName(heir: Member): void {
    const { registry } = this.scope;
    const departed = [...registry.named(heir.record.name)].filter(
      (member) => member.mailbox.held.size > 0 && successorOf(registry, member) === heir,
    );
    departed.sort((a, b) => (a.record.leftAt ?? 0) - (b.record.leftAt ?? 0));
    for (const member of departed) this.inherit(member, heir);
  }

  /** Mail never goes back to its own sender, or to a session that its sender could not have written to. */
  private inherit(departed: Member, heir: Member): void {
    const ids = [...departed.mailbox.held]
      .filter(({ record }) => {
        const sender = this.scope.registry.get(record.from);
        if (record.remote) return !isHiddenChild(heir);
        return record.from !== heir.id && (!sender || canSee(sender, heir));
      })
      .map(({ record }) => record.id);
    // Even on a full disk: nothing would try again, and later mail would overtake this.
    if (ids.length > 0) this.scope.commitOrDefer({ op: "inherit", ids, heir: heir.id });
    this.scope.waits.breakRings(heir);
  }

  private store(member: MemberRecord): void {
    this.scope.commitOrDefer({ op: "member", member });
  }
}

function named({
  name,
  cwd,
  runtimeFallbackAlias,
}: Presence): Pick<MemberRecord, "name" | "cwd" | "runtimeFallbackAlias"> {
  return { name, cwd, runtimeFallbackAlias };
}

function checkName(name: string): void {
  const problem = nameProblem(name);
  if (problem) throw new ParleyError("E_INVALID_NAME", problem);
}

function replaced(id: string): ParleyError {
  return new ParleyError(
    "E_REPLACED",
    `A newer process took over the parley ID "${oneLine(id)}". Give each process its own stable ID, or /reload to take it back.`,
  );
}
