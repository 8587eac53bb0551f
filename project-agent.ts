import { spawn } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { isAbsolute } from "node:path";
import type { ParleyClient } from "./broker/client.ts";
import { quoteName } from "./broker/protocol/names.ts";
import { unlessAborted, within } from "./lib/async.ts";
import type { Clock } from "./lib/clock.ts";
import { findOnPath, systemShell, withoutWorkingDirectorySearch } from "./lib/command.ts";
import { errorText, oneLine } from "./lib/text.ts";
import type { Receipt, SessionInfo } from "./types.ts";

export const PROJECT_LAUNCH_NAMESPACE = "pi-parley/project-launch-v1";
const CONFIGURED_COMMAND = "configured-command";
const ROOT_VARIABLE = "PI_PARLEY_PROJECT_ROOT";
/** Commands of cmd.exe for which Git for Windows can put a program of the same name on PATH. */
const CMD_BUILTIN = /^(start|echo|dir|mkdir|rmdir|date|time)$/i;
const WATCH_COMMAND_MS = 1000;
const REGISTER_WITHIN_MS = 20_000;

/** What a launch uses of the participant that asks for it. */
export interface LaunchContext {
  client: Pick<ParleyClient, "id" | "connected" | "onConnection" | "request" | "watchRoster">;
  clock: Clock;
  config: { projectLauncher?: string; piCommand: string };
  /** Aborted when the participant closes. */
  signal: AbortSignal;
  /** Sends the launch request to a provider session. */
  deliver(note: {
    kind: "note";
    to: { id: string; liveOnly: true };
    text: string;
    signal?: AbortSignal;
  }): Promise<{ outcomes: Pick<Receipt, "delivery" | "reason">[] }>;
}

export interface LaunchRequest {
  root: string;
  focus: boolean;
  signal?: AbortSignal;
}

/** Whether the launcher started, and whether a session then joined. The message's delivery is reported separately. */
export interface LaunchReport {
  root: string;
  outcome: "request-accepted" | "command-started" | "not-started" | "unknown";
  /** The provider's name, or `configured-command`. */
  launcher?: string;
  /** The one new session in the directory. Nothing proves that this launch made it. */
  session?: SessionInfo;
  /** Why there is no `session`. */
  problem?: string;
}

/** Asks a provider session, or else the configured command, to start Pi in `root`, and waits for it to join. */
export async function launchProject(context: LaunchContext, request: LaunchRequest): Promise<LaunchReport> {
  const { client, config } = context;
  const { root, signal } = request;
  const notStarted = (problem: string): LaunchReport => ({ root, outcome: "not-started", problem });
  if (!existsSync(root) || !statSync(root).isDirectory()) return notStarted(`${oneLine(root)} is not a directory.`);
  const before = await client.request("list", {});
  if (signal?.aborted) return notStarted("The call was interrupted first.");
  const [provider] = before
    .filter(
      ({ id, federation, extensions }) =>
        id !== client.id && !federation && extensions?.some(({ namespace }) => namespace === PROJECT_LAUNCH_NAMESPACE),
    )
    .sort((a, b) => a.startedAt - b.startedAt || a.id.localeCompare(b.id));

  let report: LaunchReport;
  if (provider) report = await askProvider(context, provider, request);
  else if (config.projectLauncher) report = await runCommand(context.clock, config.projectLauncher, root);
  else
    return notStarted(
      "No session is there, and no launcher is set up. The user can start Pi there, or set projectLauncher in parley's config.",
    );
  if (report.outcome === "not-started") return report;
  return { ...report, ...(await awaitNewcomer(context, request, new Set(before.map(({ id }) => id)))) };
}

async function askProvider(
  context: LaunchContext,
  provider: SessionInfo,
  { root, focus, signal }: LaunchRequest,
): Promise<LaunchReport> {
  const text = JSON.stringify({
    type: "pi-parley/project-launch-request",
    root,
    command: context.config.piCommand,
    focus,
  });
  const {
    outcomes: [sent],
  } = await context.deliver({ kind: "note", to: { id: provider.id, liveOnly: true }, text, signal });
  const launcher = provider.name ?? provider.id;
  if (sent?.delivery !== "failed")
    return { root, launcher, outcome: sent && sent.delivery !== "unknown" ? "request-accepted" : "unknown" };
  return {
    root,
    launcher,
    outcome: "not-started",
    problem: `The launcher ${quoteName(provider)} did not get the request. ${sent.reason}`,
  };
}

/**
 * Replaces `{root}` with a quoted variable, so that a directory's name is never parsed as a command. Throws when it is
 * inside a quoted command, as in `sh -c "cd {root}"`, because the inner shell would parse the name.
 */
export function launcherCommandLine(template: string, platform = process.platform): string {
  const variable = platform === "win32" ? `%${ROOT_VARIABLE}%` : `\${${ROOT_VARIABLE}}`;
  const tokens = platform === "win32" ? /"[^"]*"|\{root\}/g : /\\.|"(?:\\.|[^"\\])*"|'[^']*'|\{root\}/g;
  return template.replace(tokens, (token) => {
    if (token === "{root}") return `"${variable}"`;
    if (token.includes("{root}") && /\s/.test(token)) {
      throw new Error(
        `{root} is inside a quoted command, where a directory's name could run. The command starts in that directory, and has it in ${ROOT_VARIABLE}`,
      );
    }
    return token.replaceAll("{root}", () => (token.startsWith("'") ? `'"${variable}"'` : variable));
  });
}

/**
 * Replaces the command's first word with its full path. The command starts in the project, where Windows looks first.
 * A relative path is refused, because it can only name a file of the project.
 */
function withProgramPath(commandLine: string, env: NodeJS.ProcessEnv): string {
  return commandLine.replace(/^"([^"$%]+)"(?=\s|$)|^[\w./\\-]+(?=\s|$)/, (word, quoted?: string) => {
    const name = quoted ?? word;
    if (/[/\\]/.test(name) && !isAbsolute(name))
      throw new Error(`${name} would be a file of the project. Give a full path, or a name that is on PATH`);
    const found = process.platform === "win32" && !CMD_BUILTIN.test(name) && findOnPath(name, env);
    return found ? `"${found}"` : word;
  });
}

async function runCommand(clock: Clock, template: string, root: string): Promise<LaunchReport> {
  const running = new Promise<void>((resolve, reject) => {
    const env = withoutWorkingDirectorySearch({
      ...process.env,
      // A stable ID that the new Pi inherited would evict this session.
      PI_PARLEY_STABLE_ID: undefined,
      // In "C:\", the backslash would escape the quote that follows it.
      [ROOT_VARIABLE]: process.platform === "win32" ? root.replace(/\\$/, "\\.") : root,
    });
    const child = spawn(withProgramPath(launcherCommandLine(template), env), {
      shell: systemShell(),
      cwd: root,
      env,
      detached: true,
      stdio: "ignore",
    });
    child.on("error", reject).unref();
    child.on("exit", (code, signal) =>
      code === 0 ? resolve() : reject(new Error(`it ended with ${signal ?? `code ${code}`}`)),
    );
  });
  const launch = { root, launcher: CONFIGURED_COMMAND };
  try {
    await within(clock, WATCH_COMMAND_MS, running);
    return { ...launch, outcome: "command-started" };
  } catch (error) {
    return { ...launch, outcome: "not-started", problem: `The projectLauncher command failed: ${errorText(error)}.` };
  }
}

async function awaitNewcomer(
  context: LaunchContext,
  { root, signal }: LaunchRequest,
  known: Set<string>,
): Promise<Pick<LaunchReport, "session" | "problem">> {
  const { client, clock } = context;
  const isNewcomer = ({ id, cwd, federation }: SessionInfo): boolean => cwd === root && !federation && !known.has(id);
  const stops: (() => void)[] = [];
  const arriving = new Promise<SessionInfo[]>((resolve, reject) => {
    const look = (): void => {
      client
        .request("list", {})
        .then((sessions) => sessions.some(isNewcomer) && resolve(sessions.filter(isNewcomer)), reject);
    };
    stops.push(
      client.watchRoster((event) => event.type !== "session_left" && isNewcomer(event.session) && look()),
      client.onConnection.listen(() => client.connected && look()),
      clock.after(REGISTER_WITHIN_MS, () => resolve([])),
    );
    look();
  });
  const mayYetStart =
    "It may still be starting. Check with list-cwd before launching again, which could open a second one.";
  try {
    const arrivals = await unlessAborted(context.signal, unlessAborted(signal, arriving));
    if (arrivals?.length === 1) return { session: arrivals[0] };
    if (!arrivals?.length)
      return {
        problem: `No new session joined ${arrivals ? "within 20 s" : "before the call was interrupted"}. ${mayYetStart}`,
      };
    return {
      problem: `${arrivals.length} new sessions joined there. Send to one: ${arrivals.map(({ shortId, id }) => shortId ?? id).join(", ")}.`,
    };
  } catch (error) {
    return { problem: `${errorText(error)} ${mayYetStart}` };
  } finally {
    for (const stop of stops) stop();
  }
}
