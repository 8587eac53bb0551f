/**
 * Pi's entry point. Pi's loader is slow on every file, so an installed package hands Pi's modules to one
 * prebuilt bundle, which Node loads. A checkout loads its working tree.
 */
import { existsSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import * as codingAgent from "@mariozechner/pi-coding-agent";
import type * as Embedding from "./extension/api/embedding.d.ts";

export type { ParleyExtensionOptions, ParleyPresenceNameContext } from "./extension/api/embedding.d.ts";

// oh-my-pi follows every import whose name is a literal, and refuses an extension if one leads to pi-tui.
const TUI = "@mariozechner/pi-tui";
const SOURCES = "./extension/register.ts";
const BUNDLER = "./scripts/bundle.mjs";

const BUNDLE = new URL("./dist/extension.cjs", import.meta.url);

async function load(): Promise<typeof Embedding> {
  // npm never packs .gitignore. Beside one, the bundle may be older than the sources.
  const isCheckout = existsSync(new URL("./.gitignore", import.meta.url)) || !existsSync(BUNDLE);
  const hostHasTui = "getMarkdownTheme" in codingAgent;
  if (isCheckout && hostHasTui) return import(SOURCES);
  // The sources cannot load without pi-tui. A bundle can, because it looks up each import only when it uses it.
  if (isCheckout) await (await import(BUNDLER)).bundleExtension();
  return loadBundle({ "@mariozechner/pi-coding-agent": codingAgent, [TUI]: hostHasTui ? await import(TUI) : {} });
}

function loadBundle(hostModules: Record<string, object>): typeof Embedding {
  // pnpm puts the dependencies beside the real path.
  const file = realpathSync(BUNDLE);
  const nodeRequire = createRequire(file);
  const instantiate = nodeRequire(file);
  // Uncached, so that /reload finds an updated package.
  delete nodeRequire.cache[file];
  // A standalone Pi cannot resolve packages by itself. The `require` from its extension loader can.
  const requirePackage = process.versions.bun ? require : nodeRequire;
  return instantiate((name: string) => hostModules[name] ?? requirePackage(name), pathToFileURL(file).href);
}

export const { registerParleyExtension } = await load();
export default registerParleyExtension;
