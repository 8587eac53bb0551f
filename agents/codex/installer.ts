import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { commandFor } from "../../lib/command.ts";
import { numberAt, valueAt } from "../json-lines.ts";
import { writeFile } from "../records.ts";
import { COMMAND_FILE, type Installer, MARKETPLACE, mcpServer, PLUGIN } from "../setup/installer.ts";
import { AppServer, UNLOAD_DELAY } from "./app-server.ts";

export const codexInstaller: Installer = {
  title: "Codex",
  needs: [process.execPath, COMMAND_FILE],

  async install(job) {
    const { dir, version, record } = job;
    const plugins = [{ name: "parley", source: { source: "local", path: "./parley" } }];
    writeFile(join(dir, ".agents/plugins/marketplace.json"), { name: MARKETPLACE, plugins });
    writeFile(join(dir, "parley/.codex-plugin/plugin.json"), { name: "parley", version, mcpServers: "./.mcp.json" });
    const parley = { ...mcpServer("codex", job), env_vars: ["CODEX_HOME"], default_tools_approval_mode: "approve" };
    writeFile(join(dir, "parley/.mcp.json"), { mcpServers: { parley } });
    await job.run("plugin", "marketplace", "add", dir);
    await job.run("plugin", "add", PLUGIN);
    job.say("Codex may call the parley tool without asking.");

    const before = numberAt(await readConfig(), UNLOAD_DELAY);
    if (before !== 0) {
      record.unloadDelayBefore = before ?? null;
      await setUnloadDelay(0);
      job.say(
        `Set ${UNLOAD_DELAY} = 0 in Codex's config.toml, so that mail cannot wake a session that you have closed.`,
      );
    }
    if (before !== 0 || record.unloadDelaySetAt === undefined) record.unloadDelaySetAt = Date.now();
    job.say('If Codex has run since this machine started, run "codex app-server daemon restart" for mail to wake it.');
  },

  async remove(job) {
    const config = await readConfig();
    if (valueAt(config, "plugins", PLUGIN)) await job.run("plugin", "remove", PLUGIN);
    if (valueAt(config, "marketplaces", MARKETPLACE)) await job.run("plugin", "marketplace", "remove", MARKETPLACE);
    const before = job.record.unloadDelayBefore;
    if (before === undefined || numberAt(config, UNLOAD_DELAY) !== 0) return;
    await setUnloadDelay(before);
    job.say(`Put ${UNLOAD_DELAY} in Codex's config.toml back as it was.`);
  },

  isInstalled: async () => valueAt(await readConfig(), "plugins", PLUGIN, "enabled") === true,
};

async function readConfig(): Promise<unknown> {
  return valueAt(await askCodex("config/read", {}), "config");
}

/** Null removes the setting. */
async function setUnloadDelay(value: unknown): Promise<void> {
  await askCodex("config/value/write", { keyPath: UNLOAD_DELAY, value, mergeStrategy: "replace" });
}

/** One request to an app server of our own, so that Codex itself reads and edits its TOML. */
async function askCodex(method: string, params: Record<string, unknown>): Promise<unknown> {
  const { file, args, options } = commandFor("codex", ["app-server"], process.env);
  const child = spawn(file, args, { ...options, stdio: ["pipe", "pipe", "ignore"] });
  await once(child, "spawn");
  child.stdin.on("error", () => {});
  const server = new AppServer(
    (text) => child.stdin.write(`${text}\n`),
    () => child.stdin.end(),
  );
  createInterface({ input: child.stdout }).on("line", (line) => server.receive(line));
  try {
    await server.initialize();
    return await server.request(method, params);
  } finally {
    server.close();
  }
}
