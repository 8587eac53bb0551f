import { mergeConfig } from "vitest/config";
import { suite } from "../../vitest.config.ts";

// One test starts four agents twice over.
export default mergeConfig(suite("test/agents/hosts/*.test.ts"), { test: { testTimeout: 300_000 } });
