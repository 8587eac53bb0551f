import type { Role } from "../../types.ts";
import { LIFETIMES } from "../protocol/limits.ts";

export interface RoleRules {
  /** Others can find it by name, and see it in lists. */
  discoverable: boolean;
  /** Any number of connections use its ID side by side. Otherwise the newest process holds the ID. */
  sharesId: boolean;
  /** Mail waits for it while no connection takes that mail. */
  keepsMail: boolean;
  /** It can be asked with no connection, and its absence ends no wait. */
  askableOffline: boolean;
  /** It takes part in compaction notices. */
  tracksCompaction: boolean;
  /** How long it stays addressable after it has left with no mail. */
  rememberedMs: number;
}

/** What each kind of member may do. */
export const ROLES: Record<Role, RoleRules> = {
  /** A coding agent's session. */
  session: {
    discoverable: true,
    sharesId: false,
    keepsMail: true,
    askableOffline: false,
    tracksCompaction: true,
    rememberedMs: LIFETIMES.mailMs,
  },
  /** The name that scripts use with `--as`. */
  mailbox: {
    discoverable: true,
    sharesId: true,
    keepsMail: true,
    askableOffline: true,
    tracksCompaction: true,
    rememberedMs: LIFETIMES.mailMs,
  },
  /** A one-time command. */
  transient: {
    discoverable: false,
    sharesId: false,
    keepsMail: false,
    askableOffline: false,
    tracksCompaction: false,
    rememberedMs: 60_000,
  },
  /** The person. Any terminal reads and answers this mail, and nobody registers under this role. */
  person: {
    discoverable: false,
    sharesId: false,
    keepsMail: true,
    askableOffline: true,
    tracksCompaction: false,
    rememberedMs: Number.POSITIVE_INFINITY,
  },
};
