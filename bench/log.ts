import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { buildCommand } from "../test/cli/shell.ts";
import { SessionFile } from "../test/log/sessions.ts";
import { CHECKOUT } from "../test/support/cache.ts";
import { run } from "../test/support/processes.ts";
import { type Bench, textOf, timeEach } from "./support/bench.ts";

const FILES = 1000;
const DAY = 86_400_000;
/** Each file is 50 stretches of about 21 kB of other work, with a message after every fifth. */
const STRETCHES = 50;

/** The whole command, from its start to its last line, over 1,000 session files and 1 GB that are in the page cache. */
export default async function log(bench: Bench): Promise<void> {
  const sandbox = await bench.sandbox();
  const built = await buildCommand();
  bench.defer(built.remove);
  const end = Date.now();
  const files = fill(sandbox.agentDir, end);
  const probe = sandbox.write(
    "peak.cjs",
    `process.on("exit", () => require("node:fs").writeFileSync(__filename + ".kib", String(process.resourceUsage().maxRSS)));`,
  );
  const command = async (args: string[], messages: number): Promise<void> => {
    const options = { cwd: CHECKOUT, env: sandbox.env };
    const printed = await run(process.execPath, ["-r", probe, built.bin, "log", "--json", ...args], options);
    const count = printed.split("\n").length - 1;
    if (count !== messages) throw new Error(`The log has ${count} messages, not ${messages}`);
  };
  const measure = async (name: string, args: string[], messages: number, atMost?: number): Promise<void> => {
    const title = `${name}, ${messages.toLocaleString("en")} messages`;
    bench.report(title, await timeEach(5, () => command(args, messages)), "ms", atMost);
    bench.report(`${title}: peak memory`, Number(readFileSync(`${probe}.kib`, "utf8")) / 1024, "MiB");
  };

  await measure("Last day, with every file written to that day", ["--since", "1d"], FILES, 1000);
  await measure("All of it", [], (FILES * STRETCHES) / 5);
  await bench.compare({
    name: "All of it, against reading the files",
    unit: "ms",
    ours: () => timeEach(1, () => command([], (FILES * STRETCHES) / 5)),
    baseline: () => timeEach(1, () => files.map((path) => readFileSync(path).length)),
    baselineName: "readFileSync",
  });
}

/** Every session has run for 25 days, so that no file can be skipped by its date. */
function fill(agentDir: string, end: number): string[] {
  const sessions = Array.from({ length: FILES }, (_, index) => {
    return new SessionFile(agentDir, `s${index}`, { dir: join(agentDir, "sessions", `--project-${index % 40}--`) });
  });
  const work = { type: "message", message: { role: "toolResult", toolName: "read", content: textOf(2000) } };
  for (let stretch = STRETCHES - 1; stretch >= 0; stretch--) {
    for (const session of sessions) {
      session.now = end - (stretch * DAY) / 2 - 60_000;
      appendFileSync(session.path, session.line(work).repeat(9));
    }
    if (stretch % 5 > 0) continue;
    for (const [index, session] of sessions.entries())
      session.tell(sessions[(index + 1) % FILES] as SessionFile, `m${stretch}-${index}`, textOf(400));
  }
  return sessions.map(({ path }) => path);
}
