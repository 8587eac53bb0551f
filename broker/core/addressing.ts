import { oneLine } from "../../lib/text.ts";
import type { Refusal } from "../../types.ts";
import { matchAddress } from "../protocol/address.ts";
import { nameKey, quoteName, REMOTE_ALIAS_PREFIX, REMOTE_SESSION_PREFIX } from "../protocol/names.ts";
import type { Target } from "../protocol/types.ts";
import { HOLD, type Hold } from "./hold.ts";
import { Member } from "./member.ts";
import type { Registry } from "./registry.ts";
import { sameNameAndCwd, successorOf } from "./succession.ts";
import { canDiscover, canSee, supervises } from "./visibility.ts";

export type Addressed = Member | Refusal | Hold;

export const SELF_TARGET: Refusal = {
  code: "E_SELF_TARGET",
  reason: "That is this session. Choose another from the list.",
};
const MAX_CANDIDATES_SHOWN = 8;

/** Turns a target into the one member that the sender meant, or a refusal. It never guesses. */
export class Addressing {
  constructor(private readonly registry: Registry) {}

  resolve(sender: Member, target: Target): Addressed {
    const found =
      target.id === undefined ? this.search(sender, target) : this.exact(sender, target.id, target.endpoint);
    return found === sender ? SELF_TARGET : found;
  }

  /** Whether a target reached its recipient by that member's name. */
  isByName({ to, id }: Target, recipient: Member): boolean {
    return (
      id === undefined &&
      to !== undefined &&
      !this.registry.get(to) &&
      (to === recipient.name || nameKey(to) === nameKey(recipient.name))
    );
  }

  /** The member itself or, when it has left, its successor. */
  current(sender: Member, member: Member, sentTo: "name" | "id"): Member | Hold {
    if (member.online) return member;
    if (member.expected) return HOLD;
    const successor = successorOf(this.registry, member, sentTo);
    return successor && successor !== sender && canSee(sender, successor) ? successor : member;
  }

  private exact(sender: Member, id: string, endpoint: string | undefined): Addressed {
    const member = this.registry.get(id);
    if (!member || !canSee(sender, member)) return this.notFound(sender, { to: id });
    if (member.expected) return HOLD;
    if (endpoint === undefined || endpoint === member.record.identity.endpointEpoch) return member;
    return {
      code: "E_TARGET_REBOUND",
      reason: `${quoteName(member)} was restarted or replaced after it was chosen, so nothing was sent. Send again to reach the new one.`,
    };
  }

  private byAddress(sender: Member, to: string, target: Target): Addressed {
    const { registry } = this;
    const { by, matches } = matchAddress<Member>(to, {
      withId(id) {
        const member = registry.get(id);
        return member && canSee(sender, member) ? [member] : [];
      },
      withName: (name) => [...registry.named(name)].filter((member) => fits(sender, member, target)),
      withIdPrefix: (prefix) => registry.withPrefix(prefix).filter((member) => fits(sender, member, target)),
    });
    const [first] = matches;
    if (!first) return this.notFound(sender, target);
    if (by === "id") {
      const isElsewhere = target.cwd !== undefined && first !== registry.person && !fits(sender, first, target);
      return isElsewhere ? this.notFound(sender, target) : this.current(sender, first, "id");
    }
    // A connected match does not win here. A prefix may have been printed for a session that has since left, and
    // another machine could choose a name to draw mail away from an absent session.
    if (matches.length > 1 && (by === "prefix" || matches.some((member) => member.remote)))
      return this.ambiguous(matches, target);
    return by === "prefix" ? this.current(sender, first, "id") : this.pick(sender, matches, target);
  }

  private search(sender: Member, target: Target): Addressed {
    if (target.to !== undefined) return this.byAddress(sender, target.to, target);
    if (!target.supervisor && target.cwd === undefined) {
      return { code: "E_INVALID_TARGET", reason: "No recipient was given. Name a session from the list." };
    }
    const wanted = (member: Member): boolean =>
      target.supervisor
        ? supervises(member, sender)
        : member !== sender && (member.online || member.expected) && fits(sender, member, target);
    return this.pick(sender, [...this.registry.all()].filter(wanted), target);
  }

  /** Connected members come first. Of departed ones that share a name and directory, the last to leave is meant. */
  private pick(sender: Member, candidates: Member[], target: Target): Addressed {
    if (candidates.some((member) => member.expected)) return HOLD;
    const online = candidates.filter((member) => member.online);
    if (online.length > 0) return online.length === 1 ? (online[0] as Member) : this.ambiguous(online, target);
    const [latest, ...earlier] = candidates.sort((a, b) => (b.record.leftAt ?? 0) - (a.record.leftAt ?? 0));
    if (!latest) return this.notFound(sender, target);
    return earlier.every((member) => sameNameAndCwd(member, latest))
      ? this.current(sender, latest, this.isByName(target, latest) ? "name" : "id")
      : this.ambiguous(candidates, target);
  }

  private ambiguous(candidates: Member[], target: Target): Refusal {
    const shown = candidates.slice(0, MAX_CANDIDATES_SHOWN).map((member) => {
      const where = `${oneLine(member.record.cwd, 200)}${member.online ? "" : ", offline"}`;
      return `${this.registry.shortId(member)} (${quoteName(member)} in ${where})`;
    });
    if (candidates.length > shown.length) shown.push(`${candidates.length - shown.length} more`);
    return {
      code: "E_AMBIGUOUS_TARGET",
      reason: `${candidates.length} sessions match ${describe(target)}. Use one ID: ${shown.join(", ")}.`,
    };
  }

  private notFound(sender: Member, target: Target): Refusal {
    const wanted = target.to === undefined ? undefined : nameKey(target.to);
    if (wanted?.startsWith(REMOTE_SESSION_PREFIX) || wanted?.startsWith(REMOTE_ALIAS_PREFIX)) {
      const reason =
        "No link of this machine leads to that remote session. Messages are not queued for it, and never take a second hop.";
      return { code: "E_TARGET_NOT_FOUND", reason };
    }
    const near = this.registry
      .all()
      .find(
        (member) =>
          wanted !== undefined &&
          member.online &&
          member !== sender &&
          canDiscover(sender, member) &&
          looksLike(wanted, nameKey(member.name)),
      );
    const where = near && target.cwd !== undefined ? ` in ${oneLine(near.record.cwd, 200)}` : "";
    const next = near ? `Did you mean ${quoteName(near)}${where}?` : "List the sessions to see who is here.";
    return { code: "E_TARGET_NOT_FOUND", reason: `No session matches ${describe(target)}. ${next}` };
  }
}

export function isRefusal(addressed: Addressed): addressed is Refusal {
  return addressed !== HOLD && !(addressed instanceof Member);
}

function fits(sender: Member, member: Member, { cwd }: Target): boolean {
  return canDiscover(sender, member) && (cwd === undefined || (!member.remote && member.record.cwd === cwd));
}

function describe({ to, cwd, supervisor }: Target): string {
  if (supervisor) return "this session's supervisor";
  const name = to === undefined ? [] : [JSON.stringify(oneLine(to, 200))];
  const directory = cwd === undefined ? [] : [`the directory ${oneLine(cwd, 200)}`];
  return [...name, ...directory].join(" in ");
}

/** True when the two differ in one place by at most two characters, or one is the start of the other. */
function looksLike(typed: string, name: string): boolean {
  const shorter = Math.min(typed.length, name.length);
  let start = 0;
  while (start < shorter && typed[start] === name[start]) start++;
  let end = 0;
  while (start + end < shorter && typed.at(-1 - end) === name.at(-1 - end)) end++;
  const differing = Math.max(typed.length, name.length) - start - end;
  return start + end >= 3 && (differing <= 2 || start === shorter);
}
