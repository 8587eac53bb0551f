/** `npm run test:agents [-- VITEST ARGUMENTS]`: tests parley in the real agents, inside the sandbox. */
import { CHECKOUT } from "../support/cache.ts";
import { run } from "../support/processes.ts";
import { runIsolated } from "./isolation.ts";

await run(process.execPath, ["scripts/build.mjs"], { cwd: CHECKOUT });
// The checkout is read-only inside, so Vitest may write neither a compiled config nor a cache.
const vitest = ["node_modules/vitest/vitest.mjs", "run", "--configLoader", "runner", "--no-cache"];
const { CI, NO_COLOR, PARLEY_TEST_PATIENCE_MS } = process.env;
process.exitCode = await runIsolated(
  [...vitest, "--config", "test/agents/vitest.config.ts", ...process.argv.slice(2)],
  {
    CI,
    NO_COLOR,
    PARLEY_TEST_PATIENCE_MS,
  },
);
