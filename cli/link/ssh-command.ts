/** The arguments for ssh. The person's config says how to reach the host, but not what the session does there. */
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { promisify } from "node:util";

/** No terminal, forwarding, new master or other command. Below INFO, ssh hides the login banner. */
const SESSION_OPTIONS = [
  ...["-T", "-a", "-x", "-oClearAllForwardings=yes", "-oTunnel=no", "-oControlMaster=no"],
  ...["-oRemoteCommand=none", "-oPermitLocalCommand=no", "-oLogLevel=INFO"],
];

/**
 * OpenSSH before 8.7 refuses these, so each is passed only if ssh lists it. `IgnoreUnknown` would not
 * do: on the command line, it replaces the person's own list.
 */
const NEWER_OPTIONS = { sessiontype: "default", stdinnull: "no", forkafterauthentication: "no" };

/**
 * The same text on every call. Paths come on standard input, so no login shell ever parses them.
 * The `echo` shows at once that the connection is alive.
 */
const REMOTE_COMMAND = `sh -c '${[
  "echo",
  "IFS= read -r program; IFS= read -r first; IFS= read -r dir",
  '[ -z "$dir" ] || export PI_CODING_AGENT_DIR="$dir"',
  '[ -z "$first" ] || PATH="$first:$PATH"',
  'agent="$PI_CODING_AGENT_DIR"; [ -n "$agent" ] || agent="$HOME/.pi/agent"',
  'PATH="$PATH:$agent/npm/node_modules/.bin" exec "$program" bridge',
].join("; ")}'`;

export interface SshArguments {
  /** Uses the person's shared master, and never prompts. Present only if the master's socket exists. */
  shared?: string[];
  /** Makes a connection of its own. */
  own: string[];
}

export async function sshArguments(
  program: string,
  host: string,
  configFile: string | undefined,
  signal: AbortSignal,
): Promise<SshArguments> {
  const options = [...(configFile === undefined ? [] : ["-F", configFile]), ...SESSION_OPTIONS];
  const target = ["--", host, REMOTE_COMMAND];
  const settings = await effectiveSettings(program, [...options, ...target], signal);
  for (const [name, value] of Object.entries(NEWER_OPTIONS)) {
    if (settings.has(name)) options.push(`-o${name}=${value}`);
  }
  const master = settings.get("controlpath");
  return {
    shared: master && existsSync(master) ? [...options, "-oBatchMode=yes", ...target] : undefined,
    own: [...options, "-oControlPath=none", ...target],
  };
}

/** What `ssh -G` prints. It is empty if ssh fails: the login then fails in the same way, and reports why. */
async function effectiveSettings(program: string, args: string[], signal: AbortSignal): Promise<Map<string, string>> {
  const { stdout } = await promisify(execFile)(program, ["-G", ...args], { signal }).catch(() => ({
    stdout: "",
  }));
  return new Map([...stdout.matchAll(/^(\S+) (.*)$/gm)].map(([, name, value]) => [name as string, value as string]));
}
