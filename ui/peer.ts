/** How the screens describe another participant. */
import { homedir } from "node:os";
import { sep } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { remoteLabel } from "../conversation/text/overview-text.ts";
import type { Party, SessionInfo } from "../types.ts";
import { clip, dotted, label, widthOf } from "./lines.ts";

const MIN_DIRECTORY = 16;
const MAX_BRANCH = 28;
const MAX_NAMED = 3;

/** A session of the roster, or a participant that is known only from its mail. */
export type Peer = Party & Partial<SessionInfo>;

/** Where a session is and what it runs. If that is too wide, the start of the directory goes first, then the model. */
export function factsOf(peer: Peer, width: number): string {
  const { federation, isSubagent, agent = "", model = "", contextPct } = peer;
  const branch = peer.branch ? ` (${shortened(label(peer.branch), MAX_BRANCH)})` : "";
  const context = contextPct !== undefined && `${Math.round(contextPct)}% context`;
  const line = (directory: string, withModel: boolean): string =>
    dotted([
      federation && remoteLabel(federation),
      isSubagent && "subagent",
      directory + branch,
      label(agent),
      withModel && label(model),
      context,
    ]);
  const room = Math.max(MIN_DIRECTORY, width - widthOf(line(" ", true)) + 1);
  const parts = directoryOf(peer).split(/(?=[/\\])/);
  let directory = parts.join("");
  for (let from = 1; widthOf(directory) > room && from < parts.length; from++)
    directory = `…${parts.slice(from).join("")}`;
  directory = shortened(directory, room);
  return shortened(line(directory, widthOf(line(directory, true)) <= width), width);
}

/** Without the style reset that `clip` adds, which would end the colour of the line around it. */
function shortened(text: string, width: number): string {
  return stripVTControlCharacters(clip(text, width));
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
