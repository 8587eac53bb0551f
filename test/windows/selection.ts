/**
 * The test files that `npm run test:windows` runs by default: those that lean most on the operating system.
 * The whole suite takes too long under Wine for CI.
 */
export const SELECTION = [
  "test/windows/packed.test.ts",
  "test/demo.test.ts",
  "test/cli/upkeep.test.ts",
  "test/process/bundle.test.ts",
  "test/process/deletion.test.ts",
  "test/process/launch.test.ts",
  "test/process/portability.test.ts",
  "test/process/trust.test.ts",
  "test/process/wire.test.ts",
  "test/federation/attach.test.ts",
  "test/federation/inspect.test.ts",
  "test/federation/process.test.ts",
];
