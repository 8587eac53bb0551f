import { join } from "node:path";
import { valueAt } from "../json-lines.ts";
import { writeFile } from "../records.ts";
import { COMMAND_FILE, type Installer, MARKETPLACE, mcpServer, PLUGIN, runAgent } from "../setup/installer.ts";

/** The entry with this value in one of Claude Code's lists. */
async function listed(list: string[], key: string, value: string): Promise<unknown> {
  const entries: unknown[] = JSON.parse(await runAgent("claude", ["plugin", ...list, "--json"]));
  return entries.find((entry) => valueAt(entry, key) === value);
}

export const claudeInstaller: Installer = {
  title: "Claude Code",
  needs: [process.execPath, COMMAND_FILE],

  async install(job) {
    const { dir, version } = job;
    const plugins = [{ name: "parley", source: "./parley" }];
    writeFile(join(dir, ".claude-plugin/marketplace.json"), {
      name: MARKETPLACE,
      owner: { name: MARKETPLACE },
      plugins,
    });
    writeFile(join(dir, "parley/.claude-plugin/plugin.json"), { name: "parley", version });
    // Without alwaysLoad, the model would have to search for the tool before it could reply.
    const parley = { ...mcpServer("claude", job), alwaysLoad: true };
    writeFile(join(dir, "parley/.mcp.json"), { mcpServers: { parley } });
    await job.run("plugin", "install", "parley", "--marketplace", dir);
    job.say("Claude Code will ask before it uses the tool, unless you allow mcp__plugin_parley_parley__parley.");
  },

  async remove(job) {
    if (await listed(["list"], "id", PLUGIN)) await job.run("plugin", "uninstall", PLUGIN);
    if (await listed(["marketplace", "list"], "name", MARKETPLACE))
      await job.run("plugin", "marketplace", "remove", MARKETPLACE);
  },

  isInstalled: async () => valueAt(await listed(["list"], "id", PLUGIN), "enabled") === true,
};
