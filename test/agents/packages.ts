/** The makers' npm packages that the tests run. They are pinned, because their history formats carry no promise. */
import { installOnce } from "../support/cache.ts";

const PLATFORM = `linux-${process.arch}`;

interface AgentPackage {
  version: string;
  dependencies: Record<string, string>;
  /** The command that starts the agent, given the `node_modules` that holds it. */
  command(nodeModules: string): string[];
}

export const PACKAGES = {
  claude: {
    version: "2.1.358",
    dependencies: { "@anthropic-ai/claude-code": "2.1.358" },
    command: (dir) => [`${dir}/@anthropic-ai/claude-code-${PLATFORM}/claude`],
  },
  codex: {
    version: "0.177.4",
    dependencies: { "@openai/codex": "0.177.4" },
    command: (dir) => ["node", `${dir}/@openai/codex/bin/codex.js`],
  },
  opencode: {
    version: "1.19.5",
    dependencies: { "opencode-ai": "1.19.5", "@opencode-ai/plugin": "1.19.6" },
    command: (dir) => [`${dir}/opencode-${PLATFORM}/bin/opencode`],
  },
  omp: {
    version: "19.9.4",
    dependencies: { "@oh-my-pi/pi-coding-agent": "19.9.4", bun: "1.5.0" },
    command: (dir) => [
      `${dir}/@oven/bun-${PLATFORM.replace("arm64", "aarch64")}/bin/bun`,
      `${dir}/@oh-my-pi/pi-coding-agent/dist/cli.js`,
    ],
  },
} satisfies Record<string, AgentPackage>;

export type AgentName = keyof typeof PACKAGES;

/** Installs an agent into the test cache without running any of its code, and returns its `node_modules`. */
export function installAgent(name: AgentName): Promise<string> {
  const { version, dependencies } = PACKAGES[name];
  return installOnce(`${name}-${version}`, { dependencies });
}
