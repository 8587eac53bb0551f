import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { CHECKOUT, cacheDir, installOnce } from "./cache.ts";
import { run } from "./processes.ts";
import type { Sandbox } from "./sandbox.ts";
import { until } from "./wait.ts";

const PNPM_VERSION = "12.31.0";
const NEEDED_BY_NPM = /^(npm_config_(userconfig|registry|cache)|NODE_EXTRA_CA_CERTS|SSL_CERT_\w+|https?_proxy)$/i;

/** The package as `npm pack` makes it. The first test of a run to ask packs it, and the others wait. */
export async function tarball(): Promise<string> {
  const dir = join(process.env.PARLEY_TEST_RUN as string, "packed"); // The global setup makes that directory.
  const file = join(dir, "package.tgz");
  const failure = join(dir, "failure");
  if (mkdirSync(dir, { recursive: true })) {
    await run("npm", ["pack", "--pack-destination", dir], { cwd: CHECKOUT }).then(
      () => renameSync(join(dir, readdirSync(dir)[0] as string), file),
      (error) => writeFileSync(failure, String(error)),
    );
  }
  await until(() => existsSync(file) || existsSync(failure), "npm pack");
  if (existsSync(failure)) throw new Error(readFileSync(failure, "utf8"));
  return file;
}

/** The sandbox's environment, plus what npm needs to reach its registry. Global installs stay in the sandbox. */
export function npmEnv(sandbox: Sandbox): NodeJS.ProcessEnv {
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => NEEDED_BY_NPM.test(name))),
    ...sandbox.env,
    no_proxy: "127.0.0.1",
    npm_config_prefix: sandbox.dir("global"),
    npm_config_prefer_offline: "true",
    npm_config_audit: "false",
  };
}

/** pnpm's command, with the option that Pi 1.12.0 gives it. Without that, pnpm fails for esbuild's skipped script. */
export async function pnpm(): Promise<[string, ...string[]]> {
  const installed = await installOnce(`pnpm-${PNPM_VERSION}`, { dependencies: { pnpm: PNPM_VERSION } });
  return [join(installed, ".bin/pnpm"), "--store-dir", cacheDir("pnpm"), "--config.strict-dep-builds=false"];
}

/** Installs the tarball as the only dependency of a new project, with npm or another `installer` command. */
export async function installPacked(
  sandbox: Sandbox,
  installer: [string, ...string[]] = ["npm", "install"],
): Promise<{ project: string; packageDir: string; extension: string }> {
  const project = sandbox.dir("my project"); // The space catches a path that is left unquoted.
  sandbox.write(join(project, "package.json"), { private: true, type: "module" });
  const [command, ...args] = installer;
  await run(command, [...args, await tarball()], { cwd: project, env: npmEnv(sandbox) });
  const packageDir = join(project, "node_modules/pi-parley");
  return { project, packageDir, extension: join(packageDir, "extension.ts") };
}

/** Every package installed anywhere under `dir`, as `name@version`. */
export function installedPackages(dir: string): string[] {
  return readdirSync(dir, { recursive: true, encoding: "utf8" })
    .map((path) => join(dir, path))
    .filter((path) => basename(path) === "package.json" && /node_modules\/(@[^/]+\/)?[^/]+\/package\.json$/.test(path))
    .map((path) => JSON.parse(readFileSync(path, "utf8")))
    .map(({ name, version }) => `${name}@${version}`);
}

/** The packages under `dir` that only the host may supply. */
export function hostLibraries(dir: string): string[] {
  return installedPackages(dir).filter((name) =>
    /^(@mariozechner\/|@earendil-works\/|(@sinclair\/)?typebox@)/.test(name),
  );
}
