/** The broker process. It tells its starter that it is ready on standard output, or why not on standard error. */
import { writeSync } from "node:fs";
import { errorText } from "../lib/text.ts";
import { agentDirFor, runtimePaths } from "./process/paths.ts";
import { CHECK_FLAG, checkNode } from "./process/platform.ts";
import { log, startServer } from "./process/server.ts";
import { READY_LINE } from "./protocol/types.ts";

const paths = runtimePaths(agentDirFor(process.env));

function tellStarter(descriptor: number, text: string): void {
  try {
    writeSync(descriptor, `${text}\n`);
  } catch {
    // The starter has gone. Others may still want this broker.
  }
}

// Exit on a bug. Everything accepted is in the journal, and the sessions start a new broker.
process.on("uncaughtException", (error) => {
  log(paths, `The broker crashed: ${error.stack}`);
  process.exit(1);
});

async function main(): Promise<void> {
  checkNode();
  if (process.argv.includes(CHECK_FLAG)) return;
  const stop = await startServer(paths, process.env, () => process.exit(0));
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, stop);
}

main().then(
  () => tellStarter(1, READY_LINE),
  (error) => {
    tellStarter(2, errorText(error));
    process.exit(1);
  },
);
