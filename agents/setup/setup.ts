/** `pi-parley setup`. */
import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import type { RuntimePaths } from "../../broker/process/paths.ts";
import { readBuild } from "../../broker/process/source-snapshot.ts";
import { findOnPath } from "../../lib/command.ts";
import { ParleyError } from "../../types.ts";
import { readRecord, setupDir, setupRecordPath, writeRecord } from "../records.ts";
import { type Job, runAgent } from "./installer.ts";
import { INSTALLERS } from "./installers.ts";

export interface SetupReport {
  json: unknown;
  text: string;
}

/** With no `agent`, it only says what it finds, and runs nothing. */
export async function setup(paths: RuntimePaths, agent: string | undefined, remove = false): Promise<SetupReport> {
  if (agent === undefined && !remove) return survey(paths);
  const installer = INSTALLERS.get(agent ?? "");
  if (!agent || !installer)
    throw new ParleyError("E_INVALID_REQUEST", `Name one of these agents: ${[...INSTALLERS.keys()].join(", ")}.`);
  const { title, needs } = installer;
  const isPresent = findOnPath(agent, process.env) !== undefined;
  const recordPath = setupRecordPath(paths, agent);
  const changes: string[] = [];
  const job: Job = {
    dir: setupDir(paths, agent),
    agentDir: paths.agentDir,
    version: readBuild().version,
    record: readRecord(recordPath) ?? {},
    say: (line) => changes.push(line),
    async run(...args) {
      await runAgent(agent, args);
      changes.push(`Ran: ${agent} ${args.join(" ")}`);
    },
  };

  if (remove) {
    if (isPresent) await installer.remove(job);
    else job.say(`"${agent}" is not on the PATH, so its own settings were left as they are.`);
    if (existsSync(job.dir)) job.say(`Deleted ${job.dir}.`);
    await rm(job.dir, { recursive: true, force: true });
    if (changes.length === 0) job.say(`${title} was not set up.`);
  } else {
    if (!isPresent) throw new Error(`${title} was not found: there is no "${agent}" on the PATH.`);
    job.say(`Wrote the plugin to ${job.dir}.`);
    await installer.install(job).finally(() => writeRecord(recordPath, { ...job.record, needs }));
    job.say(`New ${title} sessions will join. To undo this, run "pi-parley setup ${agent} --remove".`);
  }
  return { json: { agent, setUp: !remove, changes }, text: changes.join("\n") };
}

function survey(paths: RuntimePaths): SetupReport {
  const found = [...INSTALLERS].map(([agent, { title }]) => ({
    agent,
    title,
    path: findOnPath(agent, process.env),
    setUp: readRecord(setupRecordPath(paths, agent)) !== undefined,
  }));
  const lines = found.map(({ agent, title, path, setUp }) => {
    if (!path) return `${title}: not found.`;
    return `${title}: ${path}, ${setUp ? "set up" : `not set up. Run "pi-parley setup ${agent}"`}.`;
  });
  return { json: found, text: lines.join("\n") };
}
