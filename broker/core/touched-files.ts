import { putBounded } from "../../lib/bounded-map.ts";
import type { Clock } from "../../lib/clock.ts";
import { digest } from "../../lib/ids.ts";
import type { Frame, Results } from "../protocol/types.ts";
import type { Member } from "./member.ts";
import type { Registry } from "./registry.ts";
import { canDiscover } from "./visibility.ts";

const REMEMBERED_MS = 30 * 60_000;
const MAX_FILES = 16_384;
const MAX_SESSIONS_PER_FILE = 8;

/** Which sessions changed which files in the last half hour. It is kept only in memory. */
export class TouchedFiles {
  /** By a digest of the repository and path, least recently changed first. */
  private readonly files = new Map<string, { memberId: string; at: number }[]>();

  constructor(
    private readonly clock: Clock,
    private readonly registry: Registry,
  ) {}

  /** Records a change, and returns the other sessions that changed the file lately, latest first. */
  touch(member: Member, { repo, path }: Frame<"touched">): Results["touched"] {
    const key = digest(JSON.stringify([repo, path]));
    const now = this.clock.now();
    const others = (this.files.get(key) ?? []).filter(
      ({ memberId, at }) =>
        now - at < REMEMBERED_MS && !member.continues(memberId) && memberId !== member.record.identity.succeeds,
    );
    const changes = [{ memberId: member.id, at: now }, ...others].slice(0, MAX_SESSIONS_PER_FILE);
    putBounded(this.files, key, changes, MAX_FILES);
    return others.flatMap(({ memberId, at }) => {
      const other = this.registry.get(memberId);
      return other && canDiscover(member, other) ? { by: other.party(), at } : [];
    });
  }

  forgetOld(): void {
    for (const [key, [latest]] of this.files) {
      if (latest && this.clock.now() - latest.at < REMEMBERED_MS) return;
      this.files.delete(key);
    }
  }
}
