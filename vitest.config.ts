import { availableParallelism } from "node:os";
import { defineConfig, type ViteUserConfig } from "vitest/config";

export function suite(include: string, exclude: string[] = []): ViteUserConfig {
  return defineConfig({
    test: {
      include: [include],
      exclude,
      globalSetup: "test/support/global-setup.ts",
      // Vitest's default leaves one core free, but these tests mostly wait for other processes.
      maxWorkers: availableParallelism(),
      // Many tests start several real Pi processes. These limits catch hangs; they do not measure speed.
      testTimeout: 120_000,
      hookTimeout: 120_000,
      expect: { poll: { timeout: 30_000 } },
    },
  });
}

export default suite("test/**/*.test.ts", [
  "test/install/**",
  "test/hosts/**",
  "test/agents/hosts/**",
  "test/windows/**",
]);
