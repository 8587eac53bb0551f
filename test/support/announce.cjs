// Windows cannot list other processes' environments, so every Node that the tests start loads this and announces itself.
// The system deletes the file when the process ends, however it ends, so a listed process ID is never a reused one.
const { constants, openSync, writeSync } = require("node:fs");
const { join } = require("node:path");

const DELETE_ON_CLOSE = 0x40;
const { PARLEY_TEST_PROCESSES: dir, ...env } = process.env;

if (dir && require("node:worker_threads").isMainThread) {
  const marks = Object.entries(env).filter(([name]) => name.startsWith("PARLEY_TEST_"));
  const record = { pid: process.pid, command: process.argv.join(" "), env: Object.fromEntries(marks) };
  const file = join(dir, `${process.pid}-${Date.now()}`);
  writeSync(openSync(file, constants.O_CREAT | constants.O_WRONLY | DELETE_ON_CLOSE), JSON.stringify(record));
}
