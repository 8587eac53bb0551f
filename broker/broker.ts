/** The broker process. It tells its starter that it is ready on standard output, or why not on standard error. */

// This comes first, because an old Node must be refused before the lock addon loads and crashes it.
import "./process/starter.ts";
import { agentDirFor, runtimePaths } from "./process/paths.ts";
import { CHECK_FLAG } from "./process/platform.ts";
import { log, startServer } from "./process/server.ts";
import { exitWithCause, reportReady } from "./process/starter.ts";

const paths = runtimePaths(agentDirFor(process.env));

// Exit on a bug. Everything accepted is in the journal, and the sessions start a new broker.
process.on("uncaughtException", (error) => {
  log(paths, `The broker crashed: ${error.stack}`);
  process.exit(1);
});

async function main(): Promise<void> {
  if (process.argv.includes(CHECK_FLAG)) return;
  const stop = await startServer(paths, process.env, () => process.exit(0));
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, stop);
}

main().then(reportReady, exitWithCause);
