/** `npm run bench [-- SUITE...]`. A suite is a file beside this one whose default export takes a Bench. */
import { readdirSync } from "node:fs";
import { availableParallelism, cpus, loadavg } from "node:os";
import { Bench, type Suite } from "./support/bench.ts";

const all = readdirSync(new URL(".", import.meta.url))
  .filter((file) => file.endsWith(".ts") && file !== "run.ts")
  .map((file) => file.slice(0, -".ts".length));
const chosen = process.argv.length > 2 ? process.argv.slice(2) : all;
const unknown = chosen.find((name) => !all.includes(name));
if (unknown) {
  console.error(`There is no suite "${unknown}". Choose from ${all.join(", ")}.`);
  process.exit(2);
}

console.log(
  `Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}, load ${loadavg()[0]?.toFixed(1)}`,
);
for (const name of chosen) {
  console.log(`\n### ${name}\n\n| Measure | Parley | Beside | Ratio | Target |\n|---|---|---|---|---|`);
  const { default: suite }: { default: Suite } = await import(`./${name}.ts`);
  const bench = new Bench();
  try {
    await suite(bench);
  } finally {
    await bench.close();
  }
}
