/** The long soak. A kill would hide a leak, so as many messages again follow with no fault. */
import { Sandbox } from "../support/sandbox.ts";
import { type Sample, Soak } from "./soak.ts";

const MESSAGES = 100_000;
const CLIENTS = 20;
const KILLS = 100;
/** How far the peak of a phase's second half may lie above that of its first. */
const FLAT = 1.3;

function isFlat(phase: string, samples: Sample[]): boolean {
  const measures = (["brokerMb", "clientMb", "journalMb"] as const).map((measure) => {
    const quarter = samples.length / 4;
    const peaks = [0, 1, 2, 3].map((index) =>
      Math.max(...samples.slice(index * quarter, (index + 1) * quarter).map((sample) => sample[measure])),
    );
    const flat = Math.max(...peaks.slice(2)) <= FLAT * Math.max(...peaks.slice(0, 2));
    console.log(`${phase}, peak ${measure} by quarter: ${peaks.map(Math.round).join(", ")}${flat ? "" : " GROWS"}`);
    return flat;
  });
  return measures.every(Boolean);
}

const sandbox = await Sandbox.create();
process.once("SIGINT", () => sandbox.close().then(() => process.exit(130)));
try {
  const began = performance.now();
  const soak = new Soak(sandbox, CLIENTS);
  const flatUnderFaults = isFlat("With faults", await soak.send(MESSAGES, { rounds: KILLS, kills: true }));
  const flatWhenCalm = isFlat("With none", await soak.send(MESSAGES, { rounds: KILLS, kills: false }));
  const result = await soak.finish();
  console.log({ seconds: Math.round((performance.now() - began) / 1000), ...soak.signals, ...result });
  const isSound = Object.values(result.faults).every((count) => count === 0) && result.brokerLog === "";
  process.exitCode = isSound && flatUnderFaults && flatWhenCalm ? 0 : 1;
} finally {
  await sandbox.close();
}
