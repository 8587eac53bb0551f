/**
 * The only place where another coding agent may run: an empty environment, its own home, loopback only and private
 * processes. The agents call their makers and leave daemons behind, and a developer's own copies must stay untouched.
 */
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, realpathSync } from "node:fs";
import { hostname, networkInterfaces } from "node:os";
import { dirname, join } from "node:path";
import { CHECKOUT } from "../support/cache.ts";
import { type AgentName, installAgent, PACKAGES } from "./packages.ts";

const HOSTNAME = "parley-sandbox";
const NOBODY = "65534";
const SYSTEM_FILES = ["/etc/passwd", "/etc/group", "/etc/hosts", "/etc/alternatives", "/etc/ld.so.cache"];
/** Where programs that were installed by hand or by npm live. */
const HIDDEN = ["/usr/local", "/usr/lib/node_modules"];

/** Where an agent's `node_modules` is, inside. */
export function modulesOf(name: AgentName): string {
  return `/agents/${name}/node_modules`;
}

export function isIsolated(): boolean {
  return hostname() === HOSTNAME && Object.keys(networkInterfaces()).every((name) => name === "lo");
}

export function assertIsolated(): void {
  if (!isIsolated()) throw new Error('Other coding agents run only inside the sandbox. Use "npm run test:agents".');
}

/** Runs Node on a read-only view of the checkout. Everything that it starts ends with it. Returns the exit code. */
export async function runIsolated(nodeArgs: string[], env: Record<string, string | undefined> = {}): Promise<number> {
  const agents: string[] = [];
  for (const name of Object.keys(PACKAGES) as AgentName[])
    agents.push(...readOnly(await installAgent(name), modulesOf(name)));
  const variables = {
    PATH: "/node/bin:/usr/bin",
    HOME: "/tmp",
    LANG: "C.UTF-8",
    PARLEY_TEST_CACHE: "/tmp/cache",
    ...env,
  };
  const args = [
    ...["--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--hostname", HOSTNAME],
    ...["--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--tmpfs", "/tmp"],
    ...readOnly("/usr"),
    ...["bin", "sbin", "lib", "lib64"].flatMap((dir) => ["--symlink", `usr/${dir}`, `/${dir}`]),
    ...HIDDEN.filter(existsSync).flatMap((dir) => ["--tmpfs", dir]),
    ...SYSTEM_FILES.filter(existsSync).flatMap((file) => readOnly(file)),
    ...nodeMounts(),
    ...agents,
    // Entry by entry, because the checkout's own directory may be closed to other users.
    ...readdirSync(CHECKOUT)
      .filter((name) => !name.startsWith("."))
      .flatMap((name) => readOnly(join(CHECKOUT, name), `/parley/${name}`)),
    ...["--chdir", "/parley"],
    ...Object.entries(variables).flatMap(([name, value]) => (value === undefined ? [] : ["--setenv", name, value])),
    ...withoutPrivileges(),
    ...["/node/bin/node", ...nodeArgs],
  ];
  const { status, error } = spawnSync("bwrap", args, { env: { PATH: "/usr/bin:/bin" }, stdio: "inherit" });
  if (error) throw new Error(`The sandbox needs Linux and bubblewrap: ${error.message}`);
  return status ?? 1;
}

function readOnly(source: string, target = source): string[] {
  return ["--dir", dirname(target), "--ro-bind", source, target];
}

/** This Node and its shared libraries, without the packages that were installed beside it. */
function nodeMounts(): string[] {
  const node = realpathSync(process.execPath);
  const lib = join(node, "../../lib");
  return [
    ...readOnly(node, "/node/bin/node"),
    ...(existsSync(lib) ? readOnly(lib, "/node/lib") : []),
    ...(existsSync(join(lib, "node_modules")) ? ["--tmpfs", "/node/lib/node_modules"] : []),
  ];
}

/** Root makes the mounts, since only it may reach its own files, and then becomes nobody. */
function withoutPrivileges(): string[] {
  if (process.getuid?.() !== 0) return ["--unshare-user"];
  return [
    ...["--cap-drop", "ALL", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"],
    ...["setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups", "--inh-caps", "-all"],
  ];
}
