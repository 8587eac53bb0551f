import { Emitter } from "../../lib/emitter.ts";
import type { SessionInfo } from "../../types.ts";
import type { OverviewRow } from "../protocol/types.ts";
import type { Member } from "./member.ts";
import type { MemberConnection } from "./member-connection.ts";
import type { Registry } from "./registry.ts";
import { canDiscover, canSee } from "./visibility.ts";
import { targetOf } from "./waits.ts";

/** The members as each observer may see them, and events for the connections that subscribed. */
export class Roster {
  /** A member has joined, left, or changed what it shows. */
  readonly onChange = new Emitter<Member>();
  /** Each subscriber, with the members that it has been shown. */
  private readonly subscribers = new Map<MemberConnection, { observer: Member; shown: Set<Member> }>();

  constructor(private readonly registry: Registry) {}

  row(observer: Member, member: Member): SessionInfo {
    const info = member.info();
    info.shortId = this.registry.shortId(member);
    if (member.waits.size === 0) return info;
    info.waitingOn = [...member.waits.values()].flatMap((wait) => {
      const target = this.registry.get(targetOf(wait));
      return target && canSee(observer, target) ? { id: target.id, name: target.name, since: wait.since } : [];
    });
    return info;
  }

  /** Whether nobody that `observer` could find is about to reconnect. */
  isSettled(observer: Member): boolean {
    for (const member of this.registry.all()) if (member.expected && canDiscover(observer, member)) return false;
    return true;
  }

  list(observer: Member): SessionInfo[] {
    return this.listed(observer).map((member) => this.row(observer, member));
  }

  /** The list, and also mailboxes and the unlisted members that have mail or are waiting. */
  overview(observer: Member): OverviewRow[] {
    const matters = (member: Member): boolean =>
      isListed(observer, member) || member.rules.askableOffline || member.waits.size + member.mailbox.held.size > 0;
    return [...this.registry.all()]
      .filter((member) => canSee(observer, member) && matters(member))
      .map((member) => {
        const { held } = member.mailbox;
        const oldest = held.values().next().value;
        const mail = oldest && { count: held.size, oldestAt: oldest.record.acceptedAt };
        return { ...this.row(observer, member), online: member.online, role: member.role, mail };
      });
  }

  subscribe(observer: Member, connection: MemberConnection): void {
    this.subscribers.set(connection, { observer, shown: new Set(this.listed(observer)) });
  }

  unsubscribe(connection: MemberConnection): void {
    this.subscribers.delete(connection);
  }

  changed(member: Member): void {
    this.onChange.emit(member);
    const isCurrent = this.registry.get(member.id) === member;
    for (const [connection, { observer, shown }] of this.subscribers) {
      if (isCurrent && isListed(observer, member)) {
        const type = shown.has(member) ? "presence_update" : "session_joined";
        shown.add(member);
        connection.send({ type, session: this.row(observer, member) });
      } else if (shown.delete(member)) connection.send({ type: "session_left", sessionId: member.id });
    }
  }

  private listed(observer: Member): Member[] {
    return [...this.registry.all()].filter((member) => isListed(observer, member));
  }
}

function isListed(observer: Member, member: Member): boolean {
  return member.online && canDiscover(observer, member);
}
