import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { PACKAGE_DIR } from "../../lib/package-dir.ts";
import { writeFile } from "../records.ts";
import type { Installer } from "../setup/installer.ts";

const PLUGIN_FILE = join(PACKAGE_DIR, "dist", "opencode.js");

export const openCodeInstaller: Installer = {
  title: "OpenCode",
  needs: [PLUGIN_FILE],

  async install(job) {
    const { dir, version, agentDir } = job;
    const exports = { "./server": "./server.js", "./tui": "./tui.js" };
    writeFile(join(dir, "package.json"), { name: "pi-parley-opencode", version, type: "module", exports });
    for (const half of ["server", "tui"]) writeFile(join(dir, `${half}.js`), loader(half, agentDir));
    await job.run("plugin", "--global", dir);
  },

  /** OpenCode has no command for this. The entry is cut out as text, which keeps the file's comments and layout. */
  async remove({ dir, say }) {
    const entry = RegExp.escape(JSON.stringify(dir));
    for (const path of filesNaming(dir)) {
      const pattern = new RegExp(`${entry}\\s*,\\s*|(,\\s*)?${entry}`, "g");
      writeFileSync(path, readFileSync(path, "utf8").replace(pattern, ""));
      say(`Took the plugin out of ${path}.`);
    }
  },

  // Its server half is named in one file, and its terminal half in another.
  isInstalled: async (dir) => filesNaming(dir).length >= 2,
};

function filesNaming(dir: string): string[] {
  const configDir = join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "opencode");
  return ["opencode.json", "opencode.jsonc", "tui.json", "tui.jsonc"]
    .map((name) => join(configDir, name))
    .filter((path) => existsSync(path) && readFileSync(path, "utf8").includes(JSON.stringify(dir)));
}

function loader(half: string, agentDir: string): string {
  return `// Made by "pi-parley setup opencode". If parley is broken or gone, OpenCode starts without it.
export default {
  id: "pi-parley",
  ${half}: (api) =>
    import(${JSON.stringify(pathToFileURL(PLUGIN_FILE).href)})
      .then((plugin) => plugin.${half}(api, ${JSON.stringify(agentDir)}))
      .catch(() => ({})),
};
`;
}
