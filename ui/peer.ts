/** How the screens describe another participant. */
import { homedir } from "node:os";
import { sep } from "node:path";
import { remoteLabel } from "../conversation/text/overview-text.ts";
import type { Party, SessionInfo } from "../types.ts";
import { clip, dotted, label, widthOf } from "./lines.ts";

const MAX_BRANCH = 28;
const MAX_NAMED = 3;

/** A session of the roster, or a participant that is known only from its mail. */
export type Peer = Party & Partial<SessionInfo>;

/** Where a session is and what it runs. If that is too wide, the start of the directory is left out first. */
export function factsOf(peer: Peer, width: number): string {
  const { federation, isSubagent, agent = "", model = "", contextPct } = peer;
  const before = dotted([federation && remoteLabel(federation), isSubagent && "subagent"]);
  const branch = peer.branch ? ` (${clip(label(peer.branch), MAX_BRANCH)})` : "";
  const after = dotted([label(agent), label(model), contextPct !== undefined && `${Math.round(contextPct)}% context`]);
  const room = Math.max(12, width - widthOf(dotted([before, after]) + branch) - 3);
  const parts = directoryOf(peer).split(/(?=[/\\])/);
  let directory = parts.join("");
  for (let from = 1; widthOf(directory) > room && from < parts.length; from++)
    directory = `…${parts.slice(from).join("")}`;
  return clip(dotted([before, clip(directory, room) + branch, after]), width);
}

export function directoryOf({ cwd, federation }: Party): string {
  const home = homedir();
  const isAtHome = !federation && `${cwd}${sep}`.startsWith(`${home}${sep}`);
  return label((isAtHome ? `~${cwd.slice(home.length)}` : cwd).slice(-200));
}

/** The first few names, and a count of the rest. */
export function someOf(names: string[]): string {
  const more = names.length - MAX_NAMED;
  const named = names.slice(0, MAX_NAMED).map((name) => label(name));
  return named.join(", ") + (more > 0 ? ` and ${more} more` : "");
}
