import { hostname } from "node:os";
import { LIMITS } from "../../broker/protocol/limits.ts";
import { oneLine } from "../../lib/text.ts";
import { expandPath } from "../../lib/user-path.ts";
import { usageError } from "../exit.ts";
import type { Options } from "../options.ts";

const MAX_SCOPES = 16;
export const MAX_LABEL = 80;
/** No shell metacharacters, because ssh passes the host to a shell when the config has a ProxyCommand. */
const DESTINATION = /^(?!-)(?!.*[@/]-)[\p{L}\p{N}_.@:%+/[\]-]+$/u;

export interface LinkPlan {
  host: string;
  /** What the other machine's sessions see this one called. */
  label: string;
  /** Null is the scope of sessions that name none. */
  scopes: { here: string | null; there: string | null }[];
  sshConfig?: string;
  remote: { command: string; path: string; agentDir: string };
}

/** Throws a usage error. */
export function planLink(destination: string, options: Options): LinkPlan {
  const host = destination.trim();
  if (!DESTINATION.test(host))
    throw usageError(`"${host}" is not an SSH host. Give host, user@host, ssh://user@host:port or a config's alias.`);
  const label = oneLine(options.label ?? hostname(), MAX_LABEL);
  if (label === "") throw usageError("--label is blank.");
  const remotePath = (option: "remote-command" | "remote-path" | "remote-agent-dir"): string => {
    const path = options[option] ?? "";
    if (/\p{Cc}/u.test(path)) throw usageError(`--${option} cannot hold line breaks or control characters.`);
    // An SSH command starts in the home directory.
    return path.replace(option === "remote-path" ? /(?<=^|:)~(?=[/:]|$)/g : /^~(?=\/|$)/, ".").replace(/^-/, "./-");
  };
  const sshConfig = options["ssh-config"];
  return {
    host,
    label,
    scopes: scopePairs(options.scope ?? ["="]),
    sshConfig: sshConfig && expandPath(sshConfig, process.cwd()),
    remote: {
      command: remotePath("remote-command") || "pi-parley",
      path: remotePath("remote-path"),
      agentDir: remotePath("remote-agent-dir"),
    },
  };
}

function scopePairs(written: string[]): LinkPlan["scopes"] {
  if (written.length > MAX_SCOPES) throw usageError(`A link joins at most ${MAX_SCOPES} pairs of scopes.`);
  const pairs = written.map((text) => {
    const sides = text.split("=").map((side) => side.trim());
    // An unset shell variable must not expose the unscoped sessions.
    if (text.trim() === "" || sides.length > 2)
      throw usageError(`--scope takes NAME, HERE=THERE, or = for the unscoped sessions, not "${text}".`);
    if (sides.some((side) => side.length > LIMITS.labelLength || /\p{Cc}/u.test(side)))
      throw usageError(`A scope is one line of at most ${LIMITS.labelLength} characters.`);
    const [here, there = here] = sides;
    return { here: here || null, there: there || null };
  });
  for (const side of ["here", "there"] as const) {
    if (new Set(pairs.map((pair) => pair[side])).size < pairs.length)
      throw usageError("A scope can be linked to only one other. One is named twice in --scope.");
  }
  return pairs;
}
