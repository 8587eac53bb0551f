import { appendFileSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { systemClock } from "../../lib/clock.ts";
import { randomId } from "../../lib/ids.ts";
import { errorText } from "../../lib/text.ts";
import { Broker } from "../core/broker.ts";
import type { Federation } from "../core/remote.ts";
import { LIMITS } from "../protocol/limits.ts";
import { Wire } from "../protocol/wire.ts";
import { NodeDisk } from "../store/disk.ts";
import { listen, transportSecret } from "./listener.ts";
import type { RuntimePaths } from "./paths.ts";
import { claimRuntime } from "./runtime-claim.ts";
import { readBuild } from "./source-snapshot.ts";

const MAX_LOG_BYTES = 1024 * 1024;

/** Gives the core its clock, files and sockets. Resolves, once it is listening, with the function that stops it. */
export async function startServer(
  paths: RuntimePaths,
  env: NodeJS.ProcessEnv,
  onStopped: () => void,
): Promise<() => void> {
  const cleanUp = await claimRuntime(paths);
  const secret = transportSecret(env);
  const board = new Broker(
    { clock: systemClock, disk: new NodeDisk(paths.state), newId: randomId, log: (text) => log(paths, text) },
    { about: { pid: process.pid, ...readBuild() }, secret, onStop: () => stop(), loadFederation },
  );
  const server = await listen(paths, secret, (socket) => {
    const wire = new Wire(socket);
    wire.listen(board.accept(wire), LIMITS.frameBytes);
  });
  server.on("error", (error) => log(paths, `A connection could not be accepted: ${errorText(error)}`));

  function stop(): void {
    if (!server.listening) return;
    server.close();
    board.close();
    cleanUp();
    onStopped();
  }
  return stop;
}

function loadFederation(board: Broker): Federation {
  if (readBuild().sourceSnapshot !== board.options.about.sourceSnapshot) {
    throw new Error('Parley has been updated since this broker started. Run "pi-parley broker restart" to link it.');
  }
  // With a cold cache, tsx's compiler writes to standard error, whose reader went once the broker was ready.
  process.stderr.on("error", () => {});
  // `import()` would not go through tsx's require hook.
  const { Links }: typeof import("../links/links.ts") = createRequire(import.meta.url)("../links/links.ts");
  return new Links(board);
}

/** The log starts again when it is full. It never holds a message's text. */
export function log(paths: RuntimePaths, text: string): void {
  try {
    const full = (statSync(paths.log, { throwIfNoEntry: false })?.size ?? 0) > MAX_LOG_BYTES;
    appendFileSync(paths.log, `${new Date().toISOString()} ${text}\n`, { mode: 0o600, flag: full ? "w" : "a" });
  } catch {
    // A full disk is the usual thing to log, and senders are told of that directly.
  }
}
