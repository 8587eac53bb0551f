import { appendFileSync, statSync } from "node:fs";
import { systemClock } from "../../lib/clock.ts";
import { randomId } from "../../lib/ids.ts";
import { errorText } from "../../lib/text.ts";
import { Broker } from "../core/broker.ts";
import type { Federation } from "../core/remote.ts";
import { LIMITS } from "../protocol/limits.ts";
import { Wire } from "../protocol/wire.ts";
import { DeletionWatch } from "./deletion-watch.ts";
import { GuardedDisk } from "./guarded-disk.ts";
import { Listener, transportFor } from "./listener.ts";
import { loadLinks } from "./load-links.ts";
import type { RuntimePaths } from "./paths.ts";
import { RuntimeClaim } from "./runtime-claim.ts";
import { readBuild } from "./source-snapshot.ts";

const MAX_LOG_BYTES = 1024 * 1024;

/** Gives the core its clock, files and sockets. Resolves, once it is listening, with the function that stops it. */
export async function startServer(paths: RuntimePaths, env: NodeJS.ProcessEnv, exit: () => never): Promise<() => void> {
  const report = (what: string) => (error: unknown) => log(paths, `${what}: ${errorText(error)}`);
  const claim = await RuntimeClaim.take(paths);
  const disk = new GuardedDisk(paths.state, mend);
  const watch = new DeletionWatch(paths.dir, tryToMend, report("Deleted files will be noticed only at the next write"));
  let listener: Listener | undefined;

  const broker = new Broker(
    { clock: systemClock, disk, newId: randomId, log: (text) => log(paths, text) },
    { about: { pid: process.pid, ...readBuild() }, onStop: stop, loadFederation },
  );
  listener = await Listener.open(paths, transportFor(env), {
    accept(socket) {
      const wire = new Wire(socket);
      wire.listen(broker.accept(wire), LIMITS.frameBytes);
    },
    error: report("A connection could not be accepted"),
  });
  watch.start();
  tryToMend(); // For a deletion that came before the watch.
  return stop;

  /** Puts back what has been deleted from the runtime directory: the lock, the socket and the journals. */
  function mend(): void {
    const state = claim.keep();
    if (state === "lost") {
      log(paths, `Broker ${process.pid} exits, because its directory was deleted. The mail that was there is lost.`);
      // It closes nothing first, since closing the server would unlink the socket of the broker that took over.
      exit();
    }
    if (state === "renewed") watch.start();
    listener?.restore();
    if (state === "intact") return;
    log(paths, `${paths.dir} was deleted, wholly or in part. The running broker is writing its files again.`);
    disk.restoreAll();
  }

  function tryToMend(): void {
    try {
      mend();
    } catch (error) {
      report(`${paths.dir} could not be mended`)(error);
    }
  }

  function stop(): void {
    tryToMend();
    listener?.close();
    listener = undefined;
    broker.close();
    claim.release();
    exit();
  }
}

function loadFederation(broker: Broker): Federation {
  if (readBuild().sourceSnapshot !== broker.options.about.sourceSnapshot) {
    throw new Error('Parley has been updated since this broker started. Run "pi-parley broker restart" to link it.');
  }
  // With a cold cache, tsx's compiler writes to standard error. Nobody reads that any more, so the write fails.
  process.stderr.on("error", () => {});
  const { Links } = loadLinks();
  return new Links(broker);
}

/** The log starts again when it is full. It never holds a message's text. */
export function log(paths: RuntimePaths, text: string): void {
  try {
    const full = (statSync(paths.log, { throwIfNoEntry: false })?.size ?? 0) > MAX_LOG_BYTES;
    appendFileSync(paths.log, `${new Date().toISOString()} ${text}\n`, { mode: 0o600, flag: full ? "w" : "a" });
  } catch {
    // The usual cause is a full disk, which senders are told of directly.
  }
}
