import type { Clock } from "../../lib/clock.ts";
import { ParleyError } from "../../types.ts";
import type { Frame, Presence, Results } from "../protocol/types.ts";
import type { Dispatcher } from "./dispatcher.ts";
import type { Inheritance } from "./inheritance.ts";
import { checkName, type JoinMode, replaced } from "./joining.ts";
import type { MailJournal } from "./mail-journal.ts";
import type { LeaveCause, Member, MemberRecord } from "./member.ts";
import type { Departure, MemberConnection } from "./member-connection.ts";
import type { MessageStore } from "./message-store.ts";
import type { Questions } from "./questions.ts";
import type { Roster } from "./roster.ts";
import { isHiddenChild } from "./visibility.ts";
import type { Waits } from "./waits.ts";
import type { Withdrawal } from "./withdrawal.ts";

/** How long sends wait for a session that is reloading, or that was connected to the last broker. */
const RETURN_MS = 3000;
/** How long a member may be missing before its askers are told. The promise to them is 10 s. */
const MISSING_MS = 8000;

const CAUSES: Record<Departure, LeaveCause> = { quit: "quit", returning: "replaced", dropped: "killed" };

const REDIAL = new ParleyError("E_NOT_CONNECTED", "The session's ID has changed hands. Register again.");

export interface MembershipParts {
  clock: Clock;
  messages: MessageStore;
  journal: MailJournal;
  roster: Roster;
  dispatcher: Dispatcher;
  questions: Questions;
  waits: Waits;
  withdrawal: Withdrawal;
  inheritance: Inheritance;
}

/** Takes members through their states as they arrive, change their names and leave. */
export class Membership {
  /** For each absent member, the functions that cancel its timers. */
  private readonly timers = new Map<Member, (() => void)[]>();

  constructor(private readonly parts: MembershipParts) {}

  /** Call at start-up. Those that the last broker left connected are probably dialling this one. */
  restore(): void {
    for (const member of [...this.parts.messages.registry.all()]) {
      if (member.record.leftAt === undefined) this.absent(member, "returning", "killed");
      else if (!member.rules.keepsMail) this.absent(member, "dropped", member.record.leftBecause ?? "killed");
    }
  }

  /** `mode` comes from `joinMode`. */
  join(connection: MemberConnection, { identity, presence }: Frame<"register">, mode: JoinMode): Member {
    const { clock, messages, roster, dispatcher, questions, inheritance } = this.parts;
    const before = messages.registry.get(identity.id);
    if (before && mode === "guest") {
      before.attach(connection);
      return before;
    }
    const earlier = before?.record;
    const isSameRuntime = earlier?.identity.endpointEpoch === identity.endpointEpoch;
    const isContinuous = (isSameRuntime || before?.expected) && earlier?.name === presence.name;
    if (before && mode === "take") this.displace(before, isSameRuntime);

    const now = clock.now();
    const since = isContinuous ? earlier.since : now;
    const firstSeen = earlier ? (earlier.firstSeen ?? earlier.since) : now;
    this.store({ identity, ...named(presence), since, firstSeen, ranBeside: earlier?.ranBeside });
    const member = messages.registry.get(identity.id) as Member;
    this.cancelTimers(member);
    member.attach(connection);
    member.setPresence(presence, now);
    dispatcher.reroute(member, connection);
    if (!isSameRuntime && mode === "take") questions.forgetProgressOf(member);

    this.succeed(member);
    inheritance.named(member);
    questions.reportOwedBy(member);
    roster.changed(member);
    dispatcher.offer(member);
    return member;
  }

  update(member: Member, presence: Presence): void {
    const { clock, roster, dispatcher, questions, inheritance } = this.parts;
    const before = member.presence;
    if (JSON.stringify(before) === JSON.stringify(presence)) return;
    checkName(presence.name);
    member.setPresence(presence, clock.now());
    const { name, cwd, runtimeFallbackAlias } = member.record;
    if (name !== presence.name || cwd !== presence.cwd || runtimeFallbackAlias !== presence.runtimeFallbackAlias) {
      this.store({ ...member.record, ...named(presence), since: member.lastActivity });
      inheritance.named(member);
      dispatcher.offer(member);
    }
    if (before?.waitingFor !== presence.waitingFor) questions.reportOwedBy(member);
    roster.changed(member);
  }

  advertise(member: Member, requested: string): void {
    const { registry } = this.parts.messages;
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
    this.parts.roster.changed(member);
  }

  leave(member: Member, connection: MemberConnection, departure: Departure): void {
    const { messages, roster, dispatcher, waits } = this.parts;
    // A mailbox that has been forgotten has no connections.
    if (!member.connections.includes(connection)) return;
    const isAbsent = member.detach(connection);
    if (isAbsent) {
      // An advertised name ends with the connection.
      messages.registry.put(member);
      this.absent(member, departure, CAUSES[departure]);
    }
    for (const [key, wait] of member.waits) if (wait.connection === connection) waits.end(member, key);
    dispatcher.reroute(member, connection);
    dispatcher.offer(member);
    if (!member.online) roster.changed(member);
  }

  /** Removes a mailbox. The senders of its unread mail and open questions are told. */
  forget(member: Member, connection: MemberConnection): Results["forget"] {
    const { messages, journal, roster, questions, withdrawal } = this.parts;
    if (!member.rules.sharesId) throw new ParleyError("E_NOT_ELIGIBLE", "Only a script's mailbox can be forgotten.");
    if (!member.connections.includes(connection)) return { removed: false, returned: 0 };
    if (member.connections.length > 1)
      throw new ParleyError("E_NOT_ELIGIBLE", "Another command is using this mailbox. Stop it, then try again.");
    const pending = new Set([...member.mailbox.held, ...messages.owedBy(member.id)]);
    const returned = [...pending].filter(({ record }) => record.kind !== "expiry" && record.kind !== "withdrawal");
    withdrawal.withdrawQuestionsOf(member);
    for (const message of pending) {
      if (message.record.open) questions.close(message, { state: "away", cause: "quit" });
      else withdrawal.expire(message, "before its recipient's mailbox was removed");
    }
    if (member.mailbox.held.size > 0)
      throw new ParleyError("E_STORAGE", "The broker could not return the mailbox's mail. The cause is in broker.log.");
    journal.commit({ op: "forget", id: member.id });
    member.detach(connection);
    member.giveUp();
    roster.changed(member);
    return { removed: !connection.options.isFirst, returned: returned.length };
  }

  /** Call when a link has stopped listing a member. A one-time command that stays away loses its questions. */
  remoteLeft(member: Member): void {
    const { clock, messages, withdrawal } = this.parts;
    if (member.rules.keepsMail || messages.askedBy(member.id).size === 0) return;
    const gone = (): void => {
      this.timers.delete(member);
      if (!messages.registry.get(member.id)) withdrawal.withdrawQuestionsOf(member);
    };
    this.timers.set(member, [clock.after(MISSING_MS, gone)]);
  }

  close(): void {
    for (const member of this.timers.keys()) this.cancelTimers(member);
  }

  /** Ends the connections that speak for a member. A one-shot run that held the ID dials again, as a guest. */
  private displace(member: Member, isSameRuntime: boolean): void {
    for (const { isGuest, options } of member.connections)
      if (!isGuest) options.evict(isSameRuntime || options.identity.guest ? REDIAL : replaced(member.id));
  }

  /** Takes over from the session that this one's terminal has just left. */
  private succeed(member: Member): void {
    const { messages, inheritance, clock } = this.parts;
    const { succeeds = member.id, pid, startedAt } = member.record.identity;
    const predecessor = succeeds === member.id ? undefined : messages.registry.get(succeeds);
    if (predecessor?.role !== "session" || predecessor.record.succeededBy) return;
    // `succeeds` comes with every registration. It no longer applies once the predecessor has been resumed.
    const { identity } = predecessor.record;
    if (identity.pid !== pid || identity.startedAt > startedAt) return;
    // Its `leave` may still be on its way, on the other connection.
    this.displace(predecessor, false);
    inheritance.handOver(predecessor, member);
    this.cancelTimers(predecessor);
    const leftAt = Math.min(clock.now(), member.record.firstSeen ?? 0);
    this.store({ ...predecessor.record, leftAt, leftBecause: "replaced", succeededBy: member.id });
    this.gone(predecessor);
  }

  private absent(member: Member, departure: Departure, leftBecause: LeaveCause): void {
    const { clock, inheritance } = this.parts;
    const leftAt = member.record.leftAt ?? clock.now();
    const missing = (): void => {
      member.stopExpecting();
      if (member.record.leftAt === undefined) this.store({ ...member.record, leftAt, leftBecause });
      inheritance.departed(member);
    };
    const timers: (() => void)[] = [];
    this.timers.set(member, timers);
    if (departure === "returning") {
      member.expectReturn();
      timers.push(clock.after(RETURN_MS, missing));
    } else missing();
    if (departure === "quit") this.gone(member);
    else timers.push(clock.after(MISSING_MS, () => this.gone(member)));
  }

  private gone(member: Member): void {
    const { roster, questions, withdrawal } = this.parts;
    member.giveUp();
    this.timers.delete(member);
    questions.reportOwedBy(member);
    roster.changed(member);
    // The ID is free, so a guest registers again and takes it.
    if (!member.record.succeededBy) member.connections[0]?.options.evict(REDIAL);
    if (member.rules.keepsMail) return;
    withdrawal.withdrawQuestionsOf(member);
    for (const message of [...member.mailbox.held])
      withdrawal.expire(message, "before the command that it was for exited");
  }

  private cancelTimers(member: Member): void {
    for (const cancel of this.timers.get(member) ?? []) cancel();
    this.timers.delete(member);
  }

  private store(member: MemberRecord): void {
    this.parts.journal.commitOrDefer({ op: "member", member });
  }
}

function named({
  name,
  cwd,
  runtimeFallbackAlias,
}: Presence): Pick<MemberRecord, "name" | "cwd" | "runtimeFallbackAlias"> {
  return { name, cwd, runtimeFallbackAlias };
}
