import type { SessionInfo } from "../../types.ts";
import type { OverviewRow } from "../protocol/types.ts";
import type { Member } from "./member.ts";
import type { Scope } from "./scope.ts";
import { canDiscover, canSee } from "./visibility.ts";

/** Who is here, as each observer may see it, and news of that for those who subscribed. */
export class Roster {
  /** Called for every change to any member. Federation exports from here. */
  readonly watchers = new Set<(member: Member) => void>();
  /** Each subscriber, with the members that it has been shown. */
  private readonly subscribers = new Map<Member, Set<Member>>();

  constructor(private readonly scope: Scope) {}

  row(observer: Member, member: Member): SessionInfo {
    const info = member.info();
    info.shortId = this.scope.registry.shortId(member);
    info.waitingOn = this.scope.waits.waitingOn(member, (other) => canSee(observer, other));
    return info;
  }

  /** Whether nobody that `observer` could find is about to reconnect. */
  isSettled(observer: Member): boolean {
    for (const member of this.scope.registry.all()) if (member.expected && canDiscover(observer, member)) return false;
    return true;
  }

  list(observer: Member): SessionInfo[] {
    return this.listed(observer).map((member) => this.row(observer, member));
  }

  /** The list, and also whoever is absent from it but has mail or is waiting. */
  overview(observer: Member): OverviewRow[] {
    const matters = (member: Member): boolean =>
      isListed(observer, member) || member.role === "mailbox" || member.waits.size + member.mailbox.held.size > 0;
    return [...this.scope.registry.all()]
      .filter((member) => canSee(observer, member) && matters(member))
      .map((member) => {
        const { held } = member.mailbox;
        const oldest = held.values().next().value;
        const mail = oldest && { count: held.size, oldestAt: oldest.record.acceptedAt };
        return { ...this.row(observer, member), online: member.online, role: member.role, mail };
      });
  }

  subscribe(observer: Member, on: boolean): void {
    if (on) this.subscribers.set(observer, new Set(this.listed(observer)));
    else this.subscribers.delete(observer);
  }

  /** Call after a member has joined, left, or changed what it shows. */
  changed(member: Member): void {
    for (const watcher of this.watchers) watcher(member);
    const current = this.scope.registry.get(member.id) === member;
    for (const [observer, shown] of this.subscribers) {
      if (current && isListed(observer, member)) {
        const type = shown.has(member) ? "presence_update" : "session_joined";
        shown.add(member);
        observer.connection?.send({ type, session: this.row(observer, member) });
      } else if (shown.delete(member)) observer.connection?.send({ type: "session_left", sessionId: member.id });
    }
  }

  private listed(observer: Member): Member[] {
    return [...this.scope.registry.all()].filter((member) => isListed(observer, member));
  }
}

function isListed(observer: Member, member: Member): boolean {
  return member.online && canDiscover(observer, member);
}
