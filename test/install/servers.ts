import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { type AddressInfo, createServer as createTcpServer, type Server } from "node:net";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { CHECKOUT } from "../support/cache.ts";
import { tarball } from "../support/package.ts";
import { run } from "../support/processes.ts";
import type { Sandbox } from "../support/sandbox.ts";

async function listen(server: Server): Promise<string> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/**
 * An npm registry that has the packed package, and refers npm to its usual registry for any other.
 * `releases` maps versions to tarballs, and may grow. The last is the latest.
 */
export async function serveRegistry(releases = new Map<string, string>()): Promise<string> {
  const usual = (await run("npm", ["config", "get", "registry"])).trim().replace(/\/$/, "");
  const manifest = JSON.parse(readFileSync(join(CHECKOUT, "package.json"), "utf8"));
  const { name } = manifest;
  releases.set(manifest.version, await tarball());

  const server = createServer(({ url, headers }, response) => {
    response.setHeader("cache-control", "no-store");
    const file = releases.get(/^\/pi-parley-(.*)\.tgz$/.exec(url as string)?.[1] as string);
    if (url === `/${name}`) {
      const versions = [...releases].map(([version, packed]) => {
        const integrity = `sha512-${createHash("sha512").update(readFileSync(packed)).digest("base64")}`;
        const dist = { tarball: `http://${headers.host}/${name}-${version}.tgz`, integrity };
        return [version, { ...manifest, version, dist }];
      });
      const latest = [...releases.keys()].at(-1);
      response.setHeader("content-type", "application/json");
      response.end(JSON.stringify({ name, "dist-tags": { latest }, versions: Object.fromEntries(versions) }));
    } else if (file) {
      response.end(readFileSync(file));
    } else {
      response.writeHead(302, { location: usual + url }).end();
    }
  });
  return `http://${await listen(server)}/`;
}

/** Commits the working tree to a new repository, and serves it with `git daemon`. */
export async function serveGit(sandbox: Sandbox): Promise<string> {
  const { env } = sandbox;
  const base = sandbox.dir("served");
  const repository = join(base, "owner/pi-parley.git");
  await run("git", ["init", "--bare", repository], { env });
  const git = ["--git-dir", repository, "--work-tree", ".", "-c", "user.name=test", "-c", "user.email=test@localhost"];
  await run("git", [...git, "add", "--all"], { cwd: CHECKOUT, env });
  await run("git", [...git, "commit", "--message", "Snapshot"], { cwd: CHECKOUT, env });

  // The daemon cannot pick a free port and report it, so it is handed each connection instead.
  const server = createTcpServer({ pauseOnConnect: true }, (socket) => {
    const args = ["daemon", "--inetd", "--export-all", `--base-path=${base}`];
    spawn("git", args, { env, stdio: [socket, socket, "ignore"] }).on("exit", () => socket.destroy());
  });
  return `git://${await listen(server)}/owner/pi-parley.git`;
}
