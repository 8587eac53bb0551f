import { appendFileSync, existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { createLocalBrokerAccess, inspectBroker } from "../../federation/index.ts";
import { buildCommand, Shell } from "../cli/shell.ts";
import { CHECKOUT } from "../support/cache.ts";
import { useSandbox } from "../support/index.ts";
import { run } from "../support/processes.ts";

test("the bundled broker runs, links included, until a source file changes", async () => {
  const { dir, bin, remove } = await buildCommand();
  onTestFinished(remove);
  const shell = new Shell(await useSandbox(), bin);
  const bundler = JSON.stringify(pathToFileURL(join(CHECKOUT, "scripts/bundle-broker.mjs")));
  await run(process.execPath, ["-e", `import(${bundler}).then(({ bundleBroker }) => bundleBroker())`], { cwd: dir });
  const [bundle] = readdirSync(join(dir, "dist")).filter((name) => name.startsWith("broker-") && name.endsWith(".cjs"));
  const mark = join(shell.sandbox.root, "the bundle ran");
  appendFileSync(join(dir, "dist", bundle), `require("node:fs").writeFileSync(${JSON.stringify(mark)}, "");`);

  shell.start("inbox --as ci --wait");
  await shell.sees(({ online }) => online);
  expect((await inspectBroker(createLocalBrokerAccess({ agentDir: shell.sandbox.agentDir }))).origin.id).toMatch(
    /^install:/,
  );
  expect(existsSync(mark)).toBe(true);

  rmSync(mark);
  appendFileSync(join(dir, "lib/clock.ts"), "\n");
  expect(await shell.json("broker restart")).toMatchObject({ upToDate: true });
  expect(existsSync(mark)).toBe(false);
});
